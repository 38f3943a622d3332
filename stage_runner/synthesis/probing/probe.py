"""Probing a library: first who owns what, then what callers must not do."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from stage_runner.contracts.base import ProblemError
from stage_runner.contracts.folder import TaskFolder
from stage_runner.contracts.library import LibraryBuild
from stage_runner.contracts.ownership import Ownership
from stage_runner.contracts.plan import ExecutionPlan, PlannedCall, PlannedHarness
from stage_runner.documents import save
from stage_runner.seeds.corpus import sample_inputs
from stage_runner.seeds.seeder import first_seeds_folder
from stage_runner.synthesis.calls import Call
from stage_runner.synthesis.compiling import compile_pruning
from stage_runner.synthesis.constraints import Constraints, remember
from stage_runner.synthesis.knowledge import Knowledge
from stage_runner.synthesis.probing.observer import Observer, observing
from stage_runner.synthesis.probing.shakedown import Shakedown
from stage_runner.synthesis.probing.survey import Survey
from stage_runner.synthesis.program import MAGIC
from stage_runner.synthesis.rendering import RUNTIME, SUFFIXES, install_support, language_of_calls
from stage_runner.synthesis.steps import Step, write_step
from stage_runner.toolchain.linking import link_harness

log = logging.getLogger(__name__)

LONGEST_SURVEY = 120.0
LONGEST_SHAKEDOWN = 60.0
SURVEY_SAMPLES = 6
SHAKEDOWN_SAMPLES = 300
MAX_SAMPLE_BYTES = 3000
MAX_INPUTS_READ = 5000
ANY_INPUT = b"0123456789 abcdefghij " * 4


def probe_library(
    folder: TaskFolder, build: LibraryBuild, plan: ExecutionPlan, seconds: float, knowledge: Knowledge | None = None
) -> Ownership:
    """A given `knowledge` may have fewer usable calls than the library has."""
    deadline = time.monotonic() + seconds
    knowledge = knowledge or Knowledge.of(folder)
    knowledge.ownership = Ownership()
    catalog, calls = knowledge.catalog, knowledge.usable
    on_memory = Constraints(each for each in knowledge.constraints.all if each.kind == "frees_other_memory")
    with _observed(folder, build, knowledge, calls, lambda call: write_step(call, catalog, None, on_memory)) as found:
        observer, calls = found
        survey = Survey(knowledge, calls, observer, _samples(folder, plan, SURVEY_SAMPLES))
        survey.run(min(time.monotonic() + LONGEST_SURVEY, (time.monotonic() + deadline) / 2))
        essential = {each.call for harness in plan.harnesses for each in harness.calls if each.default}
        for constraint in remember(folder, survey.set_aside_spoilers(essential)):
            knowledge.constraints.add(constraint)
        ownership = survey.conclude(essential)
    log.info(
        "%d experiments describe %d of %d calls",
        sum(map(len, survey.experiments.values())),
        len(ownership.effects),
        len(calls),
    )

    knowledge = Knowledge(catalog, ownership, knowledge.constraints)
    if calls := [call for call in knowledge.usable if call.key in ownership.effects]:
        with _observed(folder, build, knowledge, calls, knowledge.step_of) as (observer, calls):
            shakedown = Shakedown(
                knowledge,
                plan,
                observer,
                {call: survey.experiments[call] for call in calls},
                _samples(folder, plan, SHAKEDOWN_SAMPLES),
            )
            learned = remember(folder, shakedown.run(min(time.monotonic() + LONGEST_SHAKEDOWN, deadline)))
        log.info("the shakedown taught %d constraints", len(learned))
    save(folder.ownership, ownership)
    return ownership


@contextmanager
def _observed(
    folder: TaskFolder, build: LibraryBuild, knowledge: Knowledge, calls: list[Call], step_of: Callable[[Call], Step]
) -> Iterator[tuple[Observer, list[Call]]]:
    """Also gives the calls that compiled."""
    directory, suffix = folder.work / "probe", SUFFIXES[language_of_calls(calls)]
    directory.mkdir(parents=True, exist_ok=True)
    install_support(directory)
    steps, main, binary = directory / f"steps{suffix}", directory / f"observed{suffix}", directory / "observed"
    exactly = "" if step_of == knowledge.step_of else "#define OBSERVED_EXACTLY\n"
    main.write_text(f'{exactly}#define OBSERVED_HARNESS "{steps.name}"\n#include "observer.h"\n')
    planned = PlannedHarness(
        name="probe", shape="sequence", calls=[PlannedCall(call=call.key) for call in calls], weight=0
    )
    flags = ["-O0", "-g0", "-ferror-limit=0", "-Wl,--error-limit=0", f"-I{RUNTIME}", f"-I{directory.absolute()}"]
    flags += [f"-Wl,--wrap={name}" for name in ("sleep", "usleep", "nanosleep")]
    rejected, error = compile_pruning(
        planned,
        knowledge,
        step_of,
        steps,
        lambda: link_harness(folder, build, main, binary, extra=flags, libfuzzer=False),
    )
    for constraint in remember(folder, rejected):
        knowledge.constraints.add(constraint)
    if error:
        raise ProblemError("probe_failed", f"The program that probes the library does not build: {error}")
    with observing(binary) as observer:
        yield observer, [knowledge.catalog.calls[each.call] for each in planned.calls]


def _samples(folder: TaskFolder, plan: ExecutionPlan, most: int) -> dict[str, list[bytes]]:
    """Seeds of a range of sizes, for the calls that read them."""
    samples = {"": [ANY_INPUT]}
    for harness in plan.harnesses:
        # A call that lacks its set-up crashes on good seeds only, so the fuzzer's finds must not crowd those out.
        seeds = _plain_inputs(first_seeds_folder(folder, harness.name))
        if len(seeds) < most:
            seeds |= _plain_inputs(folder.corpus(harness.name))
        if chosen := sorted(seeds, key=lambda data: (len(data), data))[:: -(len(seeds) // most + 1)]:
            step = next((each.step for each in harness.calls if each.call == harness.entry), None)
            samples |= {each.call: chosen for each in harness.calls if each.step == step}
            samples[""].insert(-1, chosen[len(chosen) // 2])
    return samples


def _plain_inputs(place: Path) -> set[bytes]:
    inputs = sample_inputs(place, MAX_INPUTS_READ)
    return {data for data in inputs if 0 < len(data) <= MAX_SAMPLE_BYTES and not data.endswith(MAGIC)}
