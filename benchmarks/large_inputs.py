"""Fuzz tasks on large inputs, through the CLI and the API. It needs an idle machine.

    python -m benchmarks.large_inputs library SOURCE   one task on a large library
    python -m benchmarks.large_inputs corpus SOURCE    tasks that inherit a corpus of 5,000 inputs, and of 50,000
    python -m benchmarks.large_inputs crashes          tasks whose seeds are 1,000 crashing inputs, and 10,000

The last two fail if ten times the inputs cost more than ten times the CPU, or twice the memory of Harrow's own code.
"""

import argparse
import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import psutil

from benchmarks.replay_speed import filled_up
from benchmarks.tasks import HARROW, first_input_at, harrow, served
from stage_runner.contracts.folder import TaskFolder
from stage_runner.contracts.harnesses import HarnessIndex
from stage_runner.documents import load
from stage_runner.seeds.corpus import add_inputs
from tests.support.planted import compare, copy_library

Job = dict[str, Any]

SAMPLE_SECONDS = 0.25
CORPUS_SIZES, CRASH_COUNTS = (5000, 50_000), (1000, 10_000)
# One for each bug of the planted library `framer`.
CRASHING_LINES = [b"ta\ntb\n", b"u[\n", b"s x\n", b"l9\n", b"q!\n"]


@dataclass
class Cost:
    started: float = field(default_factory=time.time)
    wall_seconds: float = 0
    cpu_seconds: float = 0  # of the control plane and every stage, fuzzing too
    peak_mb: Counter[str] = field(default_factory=Counter)

    @property
    def own_mb(self) -> int:
        """Of the largest process that runs Harrow's Python."""
        return max(size for name, size in self.peak_mb.items() if name != "all")

    def watch(self, control_plane: psutil.Process, is_running: Callable[[], bool]) -> None:
        while is_running():
            now = Counter[str]()
            for process in [control_plane, *control_plane.children(recursive=True)]:
                with suppress(psutil.Error):
                    memory, command = process.memory_full_info(), process.cmdline()
                    now["all"] += memory.pss >> 20  # which counts a page that forks share once
                    if process is control_plane:
                        now["control plane"], self.cpu_seconds = memory.rss >> 20, sum(process.cpu_times()[:2])
                    elif command[1:3] == ["-m", "stage_runner"]:
                        now[Path(command[3]).parent.name.rsplit("-", 2)[0]] = memory.rss >> 20
            self.peak_mb |= now
            time.sleep(SAMPLE_SECONDS)
        self.wall_seconds = time.time() - self.started


def through_cli(source: Path, home: Path, options: argparse.Namespace) -> tuple[Job, Cost]:
    command = [*HARROW, "fuzz", source, "--time", str(options.time), "--fuzz-cpu", str(options.fuzz_cpu), "--json"]
    cost, environment = Cost(), os.environ | {"HARROW_HOME": str(home)}
    with tempfile.TemporaryFile() as printed:
        task = psutil.Popen(command, env=environment, stdout=printed, stderr=subprocess.DEVNULL)
        cost.watch(task, lambda: task.poll() is None)
        printed.seek(0)
        return json.load(printed), cost


def through_api(source: Path, home: Path, options: argparse.Namespace) -> tuple[Job, Cost]:
    spec = {"code_url": str(source), "total_time_budget": options.time, "fuzz_cpu_budget": options.fuzz_cpu}
    with served(HARROW, HARROW_HOME=str(home), HARROW_ALLOWED_PATHS=json.dumps([str(source)])) as (client, server):
        cost, submitted = Cost(), client.post("/api/task", json={"jobs": [spec]}).raise_for_status()
        route = f"/api/task/{submitted.json()['job_id']}"
        cost.watch(server, lambda: client.get(route).json()["status"] in ("queued", "running"))
        view, listing = (client.get(each).raise_for_status() for each in (route, f"{route}/artifacts"))
    answers = {"submission": submitted, "job view": view, "first page of artifacts": listing}
    print("API:", ", ".join(f"{name} {each.elapsed.total_seconds():.2f} s" for name, each in answers.items()))
    return view.json(), cost


def measure(label: str, source: Path, home: Path, options: argparse.Namespace) -> tuple[Job, Cost]:
    job, cost = (through_api if options.api else through_cli)(source, home, options)
    if job["status"] != "success":
        sys.exit(f"{label}: {job['error']}")
    result, by_stage = job["result"], Counter[str]()
    for stage in job["stages"]:
        by_stage[stage["stage"]] += stage["cpu_seconds"]
    cost.cpu_seconds += sum(by_stage.values())
    first, branches = first_input_at(Path(job["output_dir"])), result["coverage"]["branches"]
    print(
        f"{label}: {cost.wall_seconds:.1f} s, first input at {(first or time.time()) - cost.started:.1f} s, "
        f"{cost.cpu_seconds:.1f} CPU s of which {result['fuzz_cpu_seconds']:.1f} fuzzing, "
        f"{branches['covered']} of {branches['total']} branches, load {os.getloadavg()[0]:.1f}",
        "CPU s: " + ", ".join(f"{name} {seconds:.1f}" for name, seconds in by_stage.most_common(8)),
        "Peak MB: " + ", ".join(f"{name} {size}" for name, size in cost.peak_mb.most_common(6)),
        f"Findings: {dict(Counter(finding['verdict'] for finding in result['findings']))}",
        *(f"{each['id']} {each['title']}" for each in result["findings"] if each["verdict"] == "real_bug"),
        *result["warnings"],
        sep="\n  ",
        flush=True,
    )
    return job, cost


def library(scratch: Path, options: argparse.Namespace) -> bool:
    job, _ = measure(options.source.name, options.source, scratch / "home", options)
    return not any(stage["error"] for stage in job["stages"])


def corpus(scratch: Path, options: argparse.Namespace) -> bool:
    """The inputs are one-byte variants of those that a first task found, shared evenly among its harnesses."""
    first = Path(harrow(scratch / "first", "fuzz", options.source, "--fuzz-cpu", 5)["output_dir"])
    costs = []
    for size in CORPUS_SIZES:
        home = shutil.copytree(scratch / "first", scratch / str(size), symlinks=True)
        folder = TaskFolder(home / first.relative_to(scratch / "first"))
        corpora = [folder.corpus(each.name) for each in load(folder.harness_index, HarnessIndex).ready]
        for each in corpora:
            add_inputs(each, filled_up([path.read_bytes() for path in sorted(each.iterdir())], size // len(corpora)))
        costs.append(measure(f"{size} inputs", options.source, home, options)[1])
    return grows_no_faster(*costs)


def crashes(scratch: Path, options: argparse.Namespace) -> bool:
    """Every input is distinct, and meets one of five bugs. Each bug must be reported once."""
    costs, chance, all_right = [], random.Random(0), True
    for count in CRASH_COUNTS:
        source = copy_library("framer", scratch / f"framer{count}", sound=False)
        inputs = (b"c%d\n%s" % (number, chance.choice(CRASHING_LINES)) for number in range(count))
        add_inputs(source / "regressions", inputs)
        (source / "harrow.toml").write_text('seeds = "regressions"\n')
        job, cost = measure(f"{count} crashing inputs", source, scratch / "home", options)
        shutil.rmtree(source / "regressions")
        planted, missed, unexpected = compare(source, job["result"]["findings"], sound=False)
        met = sum(path.stat().st_size for path in Path(job["output_dir"]).glob("crashes/*/hits"))
        print(f"  {met} crashes met; {planted - len(missed)} of {planted} bugs reported, and {len(unexpected)} others")
        all_right &= not missed and not unexpected
        costs.append(cost)
    return grows_no_faster(*costs) and all_right


def grows_no_faster(usual: Cost, large: Cost) -> bool:
    cpu, memory = large.cpu_seconds / usual.cpu_seconds, large.own_mb / usual.own_mb
    print(f"Ten times the inputs took {cpu:.1f}x the CPU, and {memory:.1f}x the memory of Harrow's own code")
    return cpu <= 10 and memory <= 2


def main() -> None:
    benchmarks = {"library": library, "corpus": corpus, "crashes": crashes}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("benchmark", choices=benchmarks)
    parser.add_argument("source", nargs="?", type=lambda typed: Path(typed).resolve(), default="examples/inifile")
    parser.add_argument("--api", action="store_true", help="through `harrow serve`, and not `harrow fuzz`")
    parser.add_argument("--time", type=int, default=3600, metavar="SECONDS")
    parser.add_argument("--fuzz-cpu", type=int, default=20, metavar="SECONDS")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="in which to leave the tasks")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        passed = benchmarks[options.benchmark]((options.keep or Path(scratch)).resolve(), options)
    sys.exit(not passed)


if __name__ == "__main__":
    main()
