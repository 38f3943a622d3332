"""Every speed target of a fuzz task, in one run. It needs an idle machine.

    python -m benchmarks.speed [LIBRARY...] [--only start help cores]

`start` times `harrow fuzz` from the command to its first input, twice, beside the library's own instrumented build.
`cores` runs one long task, and then fuzzes its harnesses under Harrow and under bare libFuzzer.
"""

import argparse
import os
import runpy
import signal
import subprocess
import sys
import tempfile
import time
import tomllib
from pathlib import Path
from typing import Any

from benchmarks.fuzzing_efficiency import measure_cores, measure_speed
from benchmarks.tasks import YARDSTICK
from stage_runner.contracts.fuzzing import RunLedger
from stage_runner.documents import load

ALLOWANCE, SECOND_TIME = 8, 5
PARTS = ["start", "help", "cores"]


def own_build_seconds(yardstick: dict[str, Any], library: Any, scratch: Path) -> float | None:
    """By the yardstick's recipe, in a fresh copy. None for a library that it has no recipe for."""
    if not library.build:
        return None
    tree = scratch / "own"
    subprocess.run(["cp", "-a", yardstick["unpacked"](library), tree], check=True)
    flags = f"{yardstick['FLAGS']['fuzz']} -w"
    variables = {"CC": "clang-19", "CXX": "clang++-19", "CFLAGS": flags, "CXXFLAGS": flags}
    started = time.monotonic()
    yardstick["sh"](library.build, tree, variables | {"ASAN_OPTIONS": "detect_leaks=0"})
    return time.monotonic() - started


def seconds_to_first_input(source: Path, home: Path, *, finish: bool) -> float:
    def first_inputs() -> list[float]:
        ledgers = (load(path, RunLedger) for path in set(home.glob("output/*/stages/run-*/ledger.json")) - earlier)
        return [at for ledger in ledgers if (at := ledger.output.first_execution_at)]

    earlier = set(home.glob("output/*/stages/run-*/ledger.json"))
    command = [Path(sys.executable).with_name("harrow"), "fuzz", source, *(["--fuzz-cpu", "5s"] if finish else [])]
    started = time.time()
    quiet: Any = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, env=os.environ | {"HARROW_HOME": str(home)}, **quiet) as task:
        while task.poll() is None and (finish or not first_inputs()):
            time.sleep(0.5)
        task.send_signal(signal.SIGINT)
    if not first_inputs():
        sys.exit(f"{source} was never fuzzed")
    return min(first_inputs()) - started


def measure_start(yardstick: dict[str, Any], library: Any) -> None:
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        yardstick["write_source"](library, source := scratch / library.name)
        own = own_build_seconds(yardstick, library, scratch)
        first, second = (seconds_to_first_input(source, scratch / "home", finish=each) for each in (True, False))
    late = [
        word
        for word, is_late in (("first", first > (own or 0) + ALLOWANCE), ("second", second > SECOND_TIME))
        if is_late
    ]
    built = "none" if own is None else f"{own:.1f} s"
    figures = f"own build {built:>7}, first input {first:5.1f} s, second time {second:4.1f} s"
    print(f"{library.name:10} {figures}, load {os.getloadavg()[0]:.1f}", *(f"LATE {each}" for each in late), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="LIBRARY", help="default: all; `cores` takes the first")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--time", default="10m", help="of the long task")
    parser.add_argument("--libraries", type=Path, default=YARDSTICK.with_name("libraries.toml"))
    options = parser.parse_args()
    yardstick, recipes = runpy.run_path(str(YARDSTICK)), tomllib.loads(options.libraries.read_text())
    libraries = [yardstick["Library"](name, **recipes[name]) for name in options.names or recipes]
    for library in libraries if "start" in options.only else ():
        measure_start(yardstick, library)
    if "help" in options.only:
        subprocess.run([sys.executable, "-m", "benchmarks.scheduling", "help"], check=True)
    if "cores" in options.only:
        with tempfile.TemporaryDirectory() as name:
            scratch = Path(name)
            yardstick["write_source"](libraries[0], source := scratch / libraries[0].name)
            measure_cores(str(source), options.time, scratch / "home")
            measure_speed(next(scratch.glob(f"home/output/{source.name}-*")), 10, 3, scratch)


if __name__ == "__main__":
    main()
