"""A short run of a model's harness, and a measure of what it adds to the task's coverage."""

import re
import tempfile
import time
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np
import psutil

from stage_runner.contracts.crashes import Trace
from stage_runner.contracts.harnesses import Harness
from stage_runner.contracts.library import RuntimeFacts
from stage_runner.coverage.index import Flags
from stage_runner.coverage.replaying import link_replay_binary, replay, replay_binary
from stage_runner.coverage.trials import HANG_MILLISECONDS, Trials
from stage_runner.crashes.case import Bench
from stage_runner.documents import load
from stage_runner.seeds.corpus import add_inputs, input_names, read_input
from stage_runner.toolchain.process import run_bounded
from stage_runner.toolchain.sanitizers import sanitizer_environment

LONGEST_TRIAL = 3.0
TRIAL_SHARE = 0.4  # of the CPU that is left
SHORTEST_TRIAL = 0.3
POLL_SECONDS, OVERSHOOT = 0.02, 0.05
LONGEST_WALL_SECONDS = 30.0


@dataclass
class Audition:
    taken: Flags  # of the sides that the task's index has
    gained: int  # branches that no harness had
    entered: set[str]
    crash: Trace | None
    crashing_input: bytes = b""

    def reaches(self, target: str) -> bool:
        return not target or any(re.search(rf"(?<!\w){re.escape(target)}(?!\w)", name) for name in self.entered)


def audition(bench: Bench, trials: Trials, harness: Harness) -> Audition:
    """Its fuzz binary is built already. What it finds stays in its corpus."""
    crash, crashing_input = _fuzz(bench, trials, harness)
    measurement, corpus = trials.measurement, bench.folder.corpus(harness.name)
    binary = replay_binary(bench.folder, harness)
    link_replay_binary(bench.folder, bench.build, harness, binary, measurement.seconds_left)
    # Templates and inline functions may exist in this binary alone. The task's index gets them only if it is kept.
    index = trials.index.extended(binary, cache(measurement.is_library_file)) if binary.exists() else trials.index
    inputs = [read_input(corpus, name) or b"" for name in input_names(corpus)] if binary.exists() else []
    counts = np.zeros(index.counters, np.int64)
    for run in replay(binary, index, inputs, measurement.seconds_left, hang_milliseconds=HANG_MILLISECONDS).executions:
        np.add.at(counts, run.counters, run.values.astype(np.int64))
    own, before = index.sides_of(counts), np.pad(trials.taken, (0, index.sides - trials.index.sides))
    return Audition(
        taken=own[: trials.index.sides],
        gained=index.branches_covered(before | own) - index.branches_covered(before),
        entered={index.names[number] for number in np.flatnonzero(index.entered(counts))},
        crash=crash,
        crashing_input=crashing_input,
    )


def _fuzz(bench: Bench, trials: Trials, harness: Harness) -> tuple[Trace | None, bytes]:
    folder = bench.folder
    seconds = min(LONGEST_TRIAL, TRIAL_SHARE * (trials.most_cpu_seconds - trials.cpu_seconds))
    is_fuzzed = seconds >= SHORTEST_TRIAL  # otherwise its seeds are only checked, as `build` does with ours
    binary, dictionary = folder.binary(harness.name).absolute(), folder.dictionary(harness.name).absolute()
    command: list[str | Path] = [binary, "-seed=1", "-timeout=2", "-close_fd_mask=3", f"-max_len={harness.max_len}"]
    command += [f"-dict={dictionary}"] * dictionary.exists() + ["-runs=0"] * (not is_fuzzed)
    with tempfile.TemporaryDirectory() as name:
        scratch, corpus = Path(name), folder.corpus(harness.name).absolute()
        (scratch / "found").mkdir()
        environment = sanitizer_environment(
            leaks=load(folder.runtime_facts, RuntimeFacts).leak_detection, symbolize=False
        )
        watch = partial(_end_after, seconds - OVERSHOOT) if is_fuzzed else None
        wall = min(LONGEST_WALL_SECONDS, bench.seconds_left / 2)
        ran = run_bounded([*command, "found", corpus], cwd=scratch, seconds=wall, env=environment, watch=watch)
        trials.cpu_seconds += ran.cpu_seconds if is_fuzzed else 0
        trials.executions += max(map(int, re.findall(r"(?m)^#(\d{1,12})\t", ran.text)), default=0)
        add_inputs(corpus, (path.read_bytes() for path in (scratch / "found").iterdir()))
        if crashed := next((path for kind in ("crash", "leak") for path in scratch.glob(f"{kind}-*")), None):
            return bench.sources.read_trace(ran.text, binary), crashed.read_bytes()
    return None, b""


def _end_after(cpu_seconds: float, pid: int) -> None:
    """By its CPU and not by the clock, since the fuzzers have the first claim on the cores."""
    process = psutil.Process(pid)
    while process.status() != psutil.STATUS_ZOMBIE:
        if sum(process.cpu_times()[:2]) >= cpu_seconds:
            process.kill()
        time.sleep(POLL_SECONDS)
