"""Running inputs through a harness that is built with runtime/observer.h."""

import os
import re
import struct
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from stage_runner.contracts.base import ProblemError
from stage_runner.synthesis.traces import CallTrace, parse_trace
from stage_runner.toolchain.sanitizers import sanitizer_environment

UNINSPECTED = 1 << 30
BATCH = 400


@dataclass(frozen=True)
class Run:
    data: bytes
    inspect_from: int = UNINSPECTED  # the first call whose effect on the heap is wanted
    teardown: tuple[int, ...] = ()

    def encode(self) -> bytes:
        numbers = (len(self.data), self.inspect_from, len(self.teardown), *self.teardown)
        return struct.pack(f"<{len(numbers)}I", *numbers) + self.data + bytes(-len(self.data) % 4)


class Observer:
    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        assert process.stdin and process.stdout
        self._requests, self._answers = process.stdin, process.stdout

    def run(self, runs: Sequence[Run]) -> list[CallTrace]:
        return [trace for start in range(0, len(runs), BATCH) for trace in self._run_batch(runs[start : start + BATCH])]

    def _run_batch(self, runs: Sequence[Run]) -> list[CallTrace]:
        batch = b"".join(run.encode() for run in runs)
        self._requests.write(struct.pack("<II", len(runs), len(batch)) + batch)
        self._requests.flush()
        text = self._answers.read(int.from_bytes(self._answers.read(4), "little")).decode("latin-1")
        parts = re.split(r"(#end \w+\n)", text)
        if len(parts) != 2 * len(runs) + 1:
            raise ProblemError("probe_failed", "The process that observes the library's calls stopped answering.")
        return [parse_trace(body + ending) for body, ending in zip(parts[::2], parts[1::2], strict=False)]


@contextmanager
def observing(binary: Path) -> Iterator[Observer]:
    environment = sanitizer_environment(leaks=False, symbolize=False, malloc_context_size=0, quarantine_size_mb=8)
    environment["UBSAN_OPTIONS"] = "print_stacktrace=0:symbolize=0"
    with subprocess.Popen(
        [binary.absolute()],
        env=os.environ | environment,
        cwd=binary.parent,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    ) as process:
        try:
            yield Observer(process)
        finally:
            process.kill()
