"""How well Harrow turns a machine into executions.

    python -m benchmarks.fuzzing_efficiency cores SOURCE --time 10m
    python -m benchmarks.fuzzing_efficiency speed TASK_FOLDER

`cores` runs a task, and says where its cores' time went. `speed` takes a finished task, and fuzzes its harnesses on
from their corpora, once under the `run` stage and once under bare libFuzzer with its default options.
"""

import argparse
import os
import re
import resource
import shutil
import statistics
import sys
import tempfile
import time
from collections import Counter
from datetime import datetime
from pathlib import Path

import psutil

from benchmarks.tasks import harrow
from stage_runner.context import StageContext
from stage_runner.contracts.folder import TaskFolder
from stage_runner.contracts.fuzzing import RunParams
from stage_runner.contracts.harnesses import Harness, HarnessIndex
from stage_runner.contracts.library import LibraryBuild
from stage_runner.contracts.stage import StageRequest
from stage_runner.contracts.task import TaskSpec
from stage_runner.documents import load, save
from stage_runner.fuzzing.linking import link_fuzzer
from stage_runner.stages import run
from stage_runner.toolchain.linking import link_harness
from stage_runner.toolchain.process import run_bounded


def measure_cores(source: str, budget: str, home: Path) -> tuple[float, Path]:
    """The share of the cores' time, over the whole command, that executed inputs; and the task's folder."""
    began, cores = time.monotonic(), len(os.sched_getaffinity(0))
    job = harrow(home, "fuzz", source, "--time", budget, "--fresh")
    fuzzing, elapsed = job["result"]["fuzz_cpu_seconds"], time.monotonic() - began
    by_stage = Counter[str]()
    in_rounds = 0.0
    for stage in job["stages"]:
        by_stage[stage["stage"]] += stage["cpu_seconds"]
        if stage["stage"] == "run":
            started, finished = (datetime.fromisoformat(stage[key]) for key in ("started_at", "finished_at"))
            in_rounds += (finished - started).total_seconds()
    print(f"{cores} cores for {elapsed:.0f} s, load {os.getloadavg()[1]:.1f}. Task: {job['output_dir']}")
    print(f"Executing inputs: {fuzzing:.0f} CPU s, {fuzzing / (cores * elapsed):.1%} of the cores' time")
    print(f"A round was under way for {in_rounds / elapsed:.1%} of the time")
    print(f"Stages' CPU that was not fuzzing: {sum(by_stage.values()) - fuzzing:.0f} s")
    print("CPU s by stage:", ", ".join(f"{name} {seconds:.1f}" for name, seconds in by_stage.items()))
    return fuzzing / (cores * elapsed), Path(job["output_dir"])


def measure_speed(task: Path, cpu_seconds: int, most: int, scratch: Path) -> list[float]:
    original = TaskFolder(task)
    folder = TaskFolder(shutil.copytree(task, scratch / "task", symlinks=True))
    build = load(folder.build_strategy, LibraryBuild)
    kept = [each for each in load(folder.harness_index, HarnessIndex).harnesses if each.status != "dropped"]
    ratios = []
    print(f"{'Harness':40} {'Bare /s':>9} {'Harrow /s':>9} {'Ratio':>6} {'Bare edges':>10} {'Harrow edges':>12}")
    for harness in sorted(kept, key=lambda harness: -harness.weight)[:most]:
        bare = scratch / "bare"
        if not (link_harness(folder, build, harness, bare).ok and link_fuzzer(folder, build, harness).ok):
            sys.exit(f"{harness.name} does not build")
        corpus = shutil.copytree(original.corpus(harness.name), scratch / harness.name)
        theirs = under_libfuzzer(bare, harness, folder.dictionary(harness.name), corpus, cpu_seconds)
        ours = under_harrow(folder, harness, cpu_seconds)
        ratios.append(ours / theirs)
        edges = [edges_of(bare, inputs) for inputs in (corpus, folder.corpus(harness.name))]
        print(f"{harness.name[:40]:40} {theirs:9.0f} {ours:9.0f} {ratios[-1]:6.2f} {edges[0]:10} {edges[1]:12}")
    print(f"Executions per CPU second: geometric mean {statistics.geometric_mean(ratios):.2f}x")
    return ratios


def under_libfuzzer(binary: Path, harness: Harness, dictionary: Path, corpus: Path, cpu_seconds: int) -> float:
    """Interrupted by its CPU time, so that a busy machine does not weaken it, and started again after a crash."""
    flags = [f"-max_len={harness.max_len}", "-print_final_stats=1", "-verbosity=0"]
    flags += [f"-dict={dictionary.absolute()}"] if dictionary.exists() else []
    spent = executions = 0.0
    while spent < cpu_seconds:
        with tempfile.TemporaryFile() as log:
            process = psutil.Popen([binary, *flags, corpus], cwd=binary.parent, stdout=log, stderr=log)
            while (used := sum(process.cpu_times()[:4])) < cpu_seconds - spent and process.status() != "zombie":
                time.sleep(0.05)
            process.terminate()
            process.wait()
            log.seek(0)
            executions += sum(map(int, re.findall(rb"number_of_executed_units: (\d+)", log.read())))
        spent += max(used, 0.01)
    return executions / spent


def under_harrow(folder: TaskFolder, harness: Harness, cpu_seconds: int) -> float:
    harness.status = "ready"
    save(folder.harness_index, HarnessIndex(harnesses=[harness]))
    shutil.rmtree(folder.root / "stages", ignore_errors=True)
    shutil.rmtree(folder.work / "fuzzing" / "shard-0", ignore_errors=True)
    request = StageRequest(stage="run", seconds=3600, task_id="benchmark", spec=TaskSpec(code_url=str(folder.source)))
    params = RunParams(round=1, wall_seconds=3600, cpu_seconds=cpu_seconds, stop_at_plateau=False)
    before = own_cpu_seconds()
    output = run.run(StageContext(folder, request), params)
    return output.executions / (output.cpu_seconds + own_cpu_seconds() - before)


def own_cpu_seconds() -> float:
    return sum(resource.getrusage(resource.RUSAGE_SELF)[:2])


def edges_of(binary: Path, corpus: Path) -> int:
    with tempfile.TemporaryDirectory() as kept:
        done = run_bounded([binary, "-merge=1", "-detect_leaks=0", kept, corpus], seconds=600, cwd=binary.parent)
    return int(re.findall(r"(\d+) new coverage edges", done.text)[-1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    verbs = parser.add_subparsers(dest="verb", required=True)
    cores = verbs.add_parser("cores")
    cores.add_argument("source")
    cores.add_argument("--time", default="10m")
    cores.add_argument("--keep", type=Path, metavar="FOLDER", help="use this as HARROW_HOME, and keep it")
    speed = verbs.add_parser("speed")
    speed.add_argument("task", type=Path)
    speed.add_argument("--cpu-seconds", type=int, default=10, help="for each harness, on each side")
    speed.add_argument("--harnesses", type=int, default=3, help="how many, heaviest first")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if options.verb == "cores":
            measure_cores(options.source, options.time, options.keep or Path(scratch))
        else:
            measure_speed(options.task, options.cpu_seconds, options.harnesses, Path(scratch))


if __name__ == "__main__":
    main()
