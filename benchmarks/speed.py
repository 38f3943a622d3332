"""Every speed target of a fuzz task, in one run that fails if any is missed. It needs an idle machine.

    python -m benchmarks.speed [LIBRARY...] [--only start help cores]

`start` times `harrow fuzz` from the command to its first input, twice, beside the library's own instrumented build.
`cores` runs one long task, and then fuzzes its harnesses under Harrow and under bare libFuzzer.
"""

import argparse
import os
import runpy
import subprocess
import sys
import tempfile
import time
import tomllib
from pathlib import Path
from typing import Any

from benchmarks.fuzzing_efficiency import measure_cores, measure_speed
from benchmarks.scheduling import help_seconds, percentiles
from benchmarks.tasks import HARROW, YARDSTICK, first_input_at, harrow

SECONDS_BEYOND_BUILD, SECONDS_THE_SECOND_TIME, HELP_SECONDS = 8, 5, 0.3
SHARE_OF_CORES, SHARE_OF_BARE_SPEED = 0.85, 0.95
PARTS = ["start", "help", "cores"]

Targets = dict[str, bool]  # whether each was met


def own_build_seconds(yardstick: dict[str, Any], library: Any, scratch: Path) -> float:
    """By the yardstick's recipe, in a fresh copy. A library that it has no recipe for is allowed no time."""
    if not library.build:
        return 0
    tree = scratch / "own"
    subprocess.run(["cp", "-a", yardstick["unpacked"](library), tree], check=True)
    flags = f"{yardstick['FLAGS']['fuzz']} -w"
    variables = {"CC": "clang-19", "CXX": "clang++-19", "CFLAGS": flags, "CXXFLAGS": flags}
    started = time.monotonic()
    yardstick["sh"](library.build, tree, variables | {"ASAN_OPTIONS": "detect_leaks=0"})
    return time.monotonic() - started


def seconds_to_first_input(source: Path, home: Path) -> float:
    """Of the command with no options, which is then interrupted."""
    earlier = set(home.glob("output/*"))

    def first_input() -> float | None:
        return next(filter(None, map(first_input_at, set(home.glob("output/*")) - earlier)), None)

    quiet: Any = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    started = time.time()
    with subprocess.Popen([*HARROW, "fuzz", source], env=os.environ | {"HARROW_HOME": str(home)}, **quiet) as task:
        while task.poll() is None and not first_input():
            time.sleep(0.25)
        task.terminate()  # a benchmark that runs in the background passes on its deafness to SIGINT
    return (first_input() or sys.exit(f"{source} was never fuzzed")) - started


def measure_start(yardstick: dict[str, Any], library: Any, scratch: Path) -> Targets:
    yardstick["write_source"](library, source := scratch / library.name)
    own = own_build_seconds(yardstick, library, scratch)
    first = seconds_to_first_input(source, scratch / "home")
    harrow(scratch / "home", "fuzz", source, "--fuzz-cpu", 3)  # to leave a corpus, constraints and findings
    second = seconds_to_first_input(source, scratch / "home")
    figures = f"own build {own:4.1f} s, first input {first:4.1f} s, second time {second:4.1f} s"
    print(f"{library.name:10} {figures}, load {os.getloadavg()[0]:.1f}", flush=True)
    return {
        f"{library.name}'s first input": first <= own + SECONDS_BEYOND_BUILD,
        f"{library.name}'s second time": second < SECONDS_THE_SECOND_TIME,
    }


def measure_help() -> Targets:
    print(f"harrow --help: {percentiles(times := help_seconds())}", flush=True)
    return {"--help": max(times) < HELP_SECONDS}


def measure_fuzzing(yardstick: dict[str, Any], library: Any, budget: str, scratch: Path) -> Targets:
    yardstick["write_source"](library, source := scratch / library.name)
    share, task = measure_cores(str(source), budget, scratch / "home")
    ratios = measure_speed(task, 10, 3, scratch)
    return {"the share of the cores": share >= SHARE_OF_CORES, "bare speed": min(ratios) >= SHARE_OF_BARE_SPEED}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="LIBRARY", help="default: all; `cores` takes the first")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--time", default="10m", help="of the long task")
    parser.add_argument("--libraries", type=Path, default=YARDSTICK.with_name("libraries.toml"))
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="in which to leave the tasks")
    options = parser.parse_args()
    yardstick, recipes = runpy.run_path(str(YARDSTICK)), tomllib.loads(options.libraries.read_text())
    libraries = [yardstick["Library"](name, **recipes[name]) for name in options.names or recipes]
    targets: Targets = {}
    with tempfile.TemporaryDirectory() as temporary:
        scratch = options.keep or Path(temporary)
        for library in libraries if "start" in options.only else ():
            targets |= measure_start(yardstick, library, scratch / library.name)
        if "help" in options.only:
            targets |= measure_help()
        if "cores" in options.only:
            targets |= measure_fuzzing(yardstick, libraries[0], options.time, scratch / "cores")
    if missed := [name for name, is_met in targets.items() if not is_met]:
        sys.exit(f"Missed: {', '.join(missed)}")
    print(f"All {len(targets)} targets were met")


if __name__ == "__main__":
    main()
