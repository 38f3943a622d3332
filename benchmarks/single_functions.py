"""`harrow harness` with no model, on functions drawn at random from the yardstick's libraries.

    python -m benchmarks.single_functions WORK [--seed 2027] [--count 30] [--trial 10]

The pool is every function that a library's build compiles and that takes a buffer or a string: static ones, methods
and templates too. WORK keeps sources, builds and results, so a run that is stopped carries on where it was.
"""

import argparse
import json
import math
import os
import random
import re
import statistics
import subprocess
import sys
import time
import tomllib
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from benchmarks.tasks import YARDSTICK
from stage_runner.contracts.api import CType
from stage_runner.contracts.folder import TaskFolder
from stage_runner.contracts.library import LibraryBuild
from stage_runner.documents import load
from stage_runner.knowledge.libclang.units import ParsedUnit
from stage_runner.knowledge.outline import Definition, Outline
from stage_runner.toolchain.sources import is_auxiliary, language_of, list_files

Job = dict[str, Any]


def harness(work: Path, source: Path, function: dict[str, Any], *options: object) -> Job:
    command = [Path(sys.executable).with_name("harrow"), "harness", source, "--function", function["name"]]
    command += ["--file", f"{function['file']}:{function['line']}", "--model", "none", "--json", *options]
    environment = os.environ | {"HARROW_HOME": str(work / "home")}
    done = subprocess.run(list(map(str, command)), env=environment, capture_output=True, text=True)
    return dict(json.loads(done.stdout or "null") or sys.exit(done.stderr))


def takes_buffer_or_string(unit: ParsedUnit, function: Definition) -> bool:
    """A pointer to characters or bytes, a std::string, or untyped memory that is constant or comes with a size."""
    if (declared := unit.declaration(function)) is None:  # a template's types are only words
        return any(
            re.search(r"\b(char\w*|uint8_t|const void) \*(const)?$", each) for _, each in unit.parameters(function)
        )
    has_size = any(re.search(r"(?i)size|len", each.name) for each in declared.params)

    def is_one(ctype: CType) -> bool:
        held = ctype.target or ctype
        is_memory = held.kind == "void" and (held.const or has_size)
        is_bytes = ctype.kind == "pointer" and not ctype.reference and held.kind == "int" and held.size == 1
        return is_bytes or (ctype.kind == "pointer" and is_memory) or held.name.startswith("std::basic_string<char")

    return any(is_one(each.type) for each in declared.params)


def pool_of(work: Path, library: str, source: Path) -> list[dict[str, Any]]:
    """A task about any one function builds the library, and leaves that build for the tasks after it."""
    if (stored := work / "pools" / f"{library}.json").exists():
        return list(json.loads(stored.read_text()))
    files = (file for file in list_files(source) if language_of(file) and not is_auxiliary(file))
    outlines = (Outline(str(file), (source / file).read_text("latin-1")) for file in files)
    first = next(each for outline in outlines for each in outline.definitions if each.kind == "function")
    job = harness(work, source, {"name": first.name, "file": first.file, "line": first.line}, "--knowledge-only")
    folder = TaskFolder(Path(job["output_dir"]))
    build, found = load(folder.build_strategy, LibraryBuild), set()
    for unit in (ParsedUnit(folder.root, build.tree, each) for each in build.units):
        functions = (each for each in unit.functions() if takes_buffer_or_string(unit, each))
        found |= {(each.file, each.line, each.name, unit.is_local(each)) for each in functions}
    pool = [dict(zip(("file", "line", "name", "static"), each, strict=True), library=library) for each in sorted(found)]
    stored.parent.mkdir(exist_ok=True)
    stored.write_text(json.dumps(pool))
    return pool


def summary_of(job: Job) -> dict[str, Any]:
    result = job["result"] or {}
    records = [json.loads(path.read_text()) for path in Path(job["output_dir"]).glob("stages/*/result.json")]
    return {
        "status": result["run"]["status"] if result.get("function") else job["error"]["code"],
        "dependence": result.get("run", {}).get("dependence"),
        "route": result.get("route"),
        **result.get("function_coverage", {"covered": 0, "total": 0}),
        "findings": [f"{each['verdict']}: {each['title']}" for each in result.get("findings", [])],
        "cpu_seconds": sum(each["cpu_seconds"] for each in records),
        "wall_seconds": job["elapsed_seconds"],
        "load": os.getloadavg()[0],
        "folder": job["output_dir"],
    }


def report(rows: list[dict[str, Any]]) -> bool:
    good = [row for row in rows if row["status"] == "success"]
    # A failure counts as no coverage. A function that succeeds with no branch has no share to count.
    shares = [row["covered"] / row["total"] if row in good else 0 for row in rows if row["total"] or row not in good]
    print(f"\n{len(good)} of {len(rows)} succeed; of {sum(row['static'] for row in rows)} static ones,", end=" ")
    print(f"{sum(row['static'] for row in good)}. The median reaches {statistics.median(shares):.0%} of its branches.")
    for key in ("route", "dependence"):
        print(f"By {key}: {dict(Counter(row[key] for row in good))}")
    print(f"Findings: {dict(Counter(each.partition(':')[0] for row in rows for each in row['findings']))}")
    medians = (
        f"{key} {statistics.median(row[key] for row in rows):.1f}" for key in ("cpu_seconds", "wall_seconds", "load")
    )
    print(f"Medians of a task: {', '.join(medians)}")
    return len(good) >= 0.8 * len(rows) and statistics.median(shares) >= 0.5


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("work", type=Path)
    parser.add_argument("--seed", type=int, default=2027)
    parser.add_argument("--count", type=int, default=30)
    parser.add_argument("--trial", type=float, default=10)
    parser.add_argument("--sources", type=Path, help="a folder with the libraries already unpacked")
    parser.add_argument("--at-most", type=float, default=math.inf, metavar="MINUTES", help="start no task after this")
    parser.add_argument("--jobs", type=int, default=2, help="tasks side by side")
    arguments = parser.parse_args()
    work, pool = arguments.work.absolute(), []
    deadline = time.monotonic() + 60 * arguments.at_most
    sources = (arguments.sources or work / "sources").absolute()
    for library in tomllib.loads(YARDSTICK.with_name("libraries.toml").read_text()):
        if not (sources / library).exists():
            sources.mkdir(parents=True, exist_ok=True)
            subprocess.run([sys.executable, YARDSTICK, "source", library, sources / library], check=True)
        pool += pool_of(work, library, sources / library)
    print(f"The pool has {len(pool)} functions, {sum(each['static'] for each in pool)} of them static.")

    def measure(number: int, function: dict[str, Any]) -> dict[str, Any] | None:
        if not (stored := work / f"seed-{arguments.seed}-trial-{arguments.trial:g}" / f"{number}.json").exists():
            if time.monotonic() > deadline:
                return None
            job = harness(work, sources / function["library"], function, "--trial", arguments.trial)
            stored.parent.mkdir(exist_ok=True)
            stored.write_text(json.dumps(function | summary_of(job)))
        row = dict(json.loads(stored.read_text()))
        print(
            f"{number:2} {row['library']:9} {row['name'][-44:]:44} {'static' * row['static']:6} {row['status']:17} "
            f"{row['route'] or '':6} {row['covered']:3}/{row['total']:<3} {row['cpu_seconds']:4.0f} s "
            + "; ".join(each for each in row["findings"] if not each.startswith("false")),
            flush=True,
        )
        return row

    drawn = random.Random(arguments.seed).sample(pool, arguments.count)
    with ThreadPoolExecutor(arguments.jobs) as tasks:
        rows = [row for row in tasks.map(measure, range(len(drawn)), drawn) if row]
    return 2 if len(rows) < len(drawn) else 0 if report(rows) else 1


if __name__ == "__main__":
    sys.exit(main())
