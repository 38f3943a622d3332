"""Of eight removed checks that the maintainers' harnesses notice, how many does Harrow call a real bug?

python -m benchmarks.recall choose      # the maintainers' half; writes the mutants' places
python -m benchmarks.recall harrow      # Harrow's half, one task for each mutant
"""

import argparse
import json
import runpy
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import asdict
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from benchmarks.recall.mutants import Check, SwitchedLibrary, noticed_mutants
from benchmarks.tasks import YARDSTICK, crash_stage_seconds, harrow

HERE = Path(__file__).resolve().parent
LIBRARIES = ["cjson", "jansson", "libcbor", "cmark", "libplist"]
WANTED = 8


def choose(options: argparse.Namespace) -> None:
    yardstick = SimpleNamespace(**runpy.run_path(str(options.yardstick)))
    table = options.yardstick.with_name("libraries.toml")
    chosen, tried = [], 0
    with tempfile.TemporaryDirectory() as scratch:
        libraries = [SwitchedLibrary(yardstick, table, name, Path(scratch)) for name in LIBRARIES]
        for check, seconds in noticed_mutants(libraries, options.seed):
            tried += 1
            print(check, seconds, file=sys.stderr)
            if seconds is not None:
                chosen.append({"check": asdict(check), "maintainers_cpu_seconds": seconds})
            if len(chosen) == WANTED:
                break
    options.mutants.write_text(json.dumps({"seed": options.seed, "tried": tried, "mutants": chosen}, indent=1) + "\n")


def judge(options: argparse.Namespace) -> None:
    """A real bug counts only if it is gone from the library as it was. Finished mutants are not run again."""
    recorded = options.results.read_text().splitlines() if options.results.exists() else []
    done = {run["mutant"]: run for run in map(json.loads, recorded)}
    for mutant in json.loads(options.mutants.read_text())["mutants"]:
        check = Check(**mutant["check"])
        name = f"{check.library} {check.file}:{check.line}"
        if name in done or options.at_most == 0:
            continue
        options.at_most -= 1
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(tempfile.mkdtemp(prefix=f"{check.library}-{check.line}-", dir=options.keep or scratch))
            done[name] = {"mutant": name, **run_mutant(check, folder, options)}
        with options.results.open("a") as results:
            print(json.dumps(done[name]), file=results)
    for run in done.values():
        print(f"{run['mutant']:48} {run['caught'] or 'missed':48} {run['fuzz_cpu_seconds']:5.1f} s  {run['verdicts']}")
    verdicts = sum((Counter(run["verdicts"]) for run in done.values()), Counter[str]())
    print(f"Caught {sum(bool(run['caught']) for run in done.values())} of {len(done)}.", end=" ")
    print(f"{verdicts['unknown']} of {verdicts.total()} distinct crashes are unknown.")


def run_mutant(check: Check, folder: Path, options: argparse.Namespace) -> dict[str, Any]:
    original, mutated = folder / "original", folder / check.library
    subprocess.run([sys.executable, options.yardstick, "source", check.library, original], check=True)
    check.remove_from(shutil.copytree(original, mutated, symlinks=True, ignore=shutil.ignore_patterns(".git")))
    # Stopping early changes nothing unless the first real bug is another one, and then the whole minute is spent.
    for stop in (["--stop-on-first"], []):
        job = harrow(folder / "home", "fuzz", mutated, "--fresh", "--fuzz-cpu", "60s", "--time", "0", *stop)
        bugs = [finding for finding in job["result"]["findings"] if finding["verdict"] == "real_bug"]
        outcomes = ((bug, harrow(folder / "home", "repro", bug["id"], "--source", original)) for bug in bugs)
        caught = next((bug for bug, replay in outcomes if replay["result"]["outcome"] == "fixed"), None)
        if caught or not bugs:
            break
    return {
        "caught": caught and f"{caught['crash_type']} in {caught['function']}",
        "fuzz_cpu_seconds": job["result"]["fuzz_cpu_seconds"],
        "verdicts": Counter(finding["verdict"] for finding in job["result"]["findings"]),
        "crash_stage_cpu_seconds": round(crash_stage_seconds(job), 1),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("half", choices=["choose", "harrow"])
    parser.add_argument("--yardstick", type=Path, default=YARDSTICK)
    parser.add_argument("--mutants", type=Path, default=HERE / "mutants.json")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--results", type=Path, default=Path("recall.jsonl"))
    parser.add_argument("--at-most", type=int, default=WANTED, help="mutants to run in this call")
    parser.add_argument("--keep", type=Path, help="a folder in which to leave the tasks")
    options = parser.parse_args()
    (choose if options.half == "choose" else judge)(options)


if __name__ == "__main__":
    main()
