"""One sample of one crash, with what it takes to experiment on it."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from stage_runner.context import StageContext
from stage_runner.contracts.api import Api, Function
from stage_runner.contracts.crashes import Frame, Judgement, Sample, Triage
from stage_runner.contracts.folder import TaskFolder
from stage_runner.contracts.harnesses import Harness, HarnessIndex
from stage_runner.contracts.library import LibraryBuild
from stage_runner.contracts.plan import ExecutionPlan
from stage_runner.contracts.source import InitOutput
from stage_runner.contracts.stage import StageResult
from stage_runner.crashes.signature import plain_name
from stage_runner.crashes.sources import Sources
from stage_runner.crashes.store import CrashFolder
from stage_runner.documents import load, load_or_empty
from stage_runner.synthesis.knowledge import Knowledge
from stage_runner.synthesis.program import Program, decode

WIND_UP_SECONDS = 0.5


class Bench:
    """What the crash stages read of their task, each part once."""

    def __init__(self, context: StageContext, share: float = 1) -> None:
        self.context = context
        self.folder: TaskFolder = context.folder
        self.deadline = time.monotonic() + context.seconds_left * share - WIND_UP_SECONDS

    @cached_property
    def build(self) -> LibraryBuild:
        return load(self.folder.build_strategy, LibraryBuild)

    @cached_property
    def sources(self) -> Sources:
        return Sources.of(self.folder, self.build)

    @cached_property
    def api(self) -> Api:
        return load_or_empty(self.folder.analysis_context, Api)

    @cached_property
    def harnesses(self) -> dict[str, Harness]:
        return {each.name: each for each in load_or_empty(self.folder.harness_index, HarnessIndex).harnesses}

    @cached_property
    def knowledge(self) -> Knowledge:
        return Knowledge.of(self.folder)

    @cached_property
    def plan(self) -> ExecutionPlan:
        return load_or_empty(self.folder.execution_plan, ExecutionPlan)

    @cached_property
    def commit(self) -> str | None:
        results = (load(path, StageResult) for path in sorted(self.folder.stages.glob("init-*/result.json")))
        return next((InitOutput.model_validate(result.output).commit for result in results if not result.error), None)

    def saved_in(self, directory: Path, harness: Harness) -> Harness:
        """The copy in `directory`. A harness that lives in the repository has none."""
        copy = directory / Path(harness.source).name
        is_copied = harness.source.startswith("fuzz/") and copy.exists()
        return harness.model_copy(update={"source": str(copy.relative_to(self.folder.root))}) if is_copied else harness

    @property
    def seconds_left(self) -> float:
        return self.deadline - time.monotonic()

    def declaration(self, frame: Frame) -> Function | None:
        name = plain_name(frame.function)
        return next((function for function in self.api.functions if function.short_name == name), None)


@dataclass(frozen=True)
class Case:
    bench: Bench
    crash: CrashFolder
    sample: Sample

    @property
    def binary(self) -> Path:
        return self.bench.folder.root / self.sample.binary

    @property
    def data(self) -> bytes:
        return (self.crash.sample(self.sample.name) / "input").read_bytes()

    @property
    def harness(self) -> Harness:
        return self.bench.harnesses[self.sample.harness]

    @property
    def kept_harness(self) -> Harness:
        """As it was when it crashed."""
        return self.bench.saved_in(self.binary.with_name("harness"), self.harness)

    @property
    def judgement(self) -> Judgement:
        return next(each for each in load(self.crash.triage, Triage).judgements if each.sample == self.sample.name)

    def payload_of(self, data: bytes) -> tuple[bytes, Callable[[bytes], bytes]]:
        """The bytes that the library reads, and how to make an input with others in their place."""
        program = decode(data) if self.is_generated else Program(data)
        return program.payload, lambda payload: payload + data[len(program.payload) :]

    @property
    def is_generated(self) -> bool:
        return self.harness.is_generated
