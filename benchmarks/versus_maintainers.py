"""Branches that Harrow covers, over those that the maintainers' own harnesses cover, at equal CPU time.

    python benchmarks/versus_maintainers.py [LIBRARY...] --runs 3

Both sides are counted by the yardstick, which knows nothing of Harrow. Each finished run is a line of the
results file, and a run that is already there is not repeated.
"""

import argparse
import json
import os
import runpy
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import tomllib
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.table import Table

from stage_runner.crashes.parser import parse_report

REPOSITORY = Path(__file__).resolve().parents[1]
INNERMOST_FRAMES = 12  # the sanitizer's and libFuzzer's own come first
Run = dict[str, Any]


def output_of(*command: object, **options: Any) -> str:
    return str(subprocess.run(list(map(str, command)), stdout=subprocess.PIPE, text=True, **options).stdout)


class Benchmark:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.libraries = tomllib.loads(options.libraries.read_text())

    def yardstick(self, *arguments: object) -> str:
        options = self.options
        return output_of(sys.executable, options.yardstick, "--libraries", options.libraries, *arguments, check=True)

    def runs(self, side: str, library: str) -> list[Run]:
        results = self.options.results
        wanted = {"side": side, "library": library, "cpu_seconds": self.options.cpu_seconds}
        if side == "harrow":
            wanted["label"] = self.options.label
        recorded = map(json.loads, results.read_text().splitlines() if results.exists() else [])
        return [run for run in recorded if wanted.items() <= run.items()]

    def measure(self, side: str, library: str) -> str:
        """Returns what went wrong, if anything did."""
        try:
            run = self.baseline(library) if side == "baseline" else self.harrow(library)
        except (RuntimeError, subprocess.CalledProcessError) as error:
            print(failure := f"{library}, {side}: {error}", file=sys.stderr)
            return failure
        line = json.dumps({"side": side, "library": library, "cpu_seconds": self.options.cpu_seconds} | run)
        print(line, file=sys.stderr)
        with self.options.results.open("a") as results:
            print(line, file=results)
        return ""

    def baseline(self, library: str) -> Run:
        return dict(json.loads(self.yardstick("baseline", library, "--cpu-seconds", self.options.cpu_seconds)))

    def harrow(self, library: str) -> Run:
        scratch = Path(tempfile.mkdtemp(prefix=f"{library}-", dir=self.options.keep))
        self.yardstick("source", library, scratch / library)
        command = [Path(sys.executable).with_name("harrow"), "fuzz", scratch / library, "--json"]
        command += ["--fuzz-cpu", f"{self.options.cpu_seconds}s", *shlex.split(self.options.harrow_options)]
        job = json.loads(output_of(*command, env=os.environ | {"HARROW_HOME": str(scratch / "home")}))
        if job["status"] != "success":
            raise RuntimeError(f"{job['error']} (its files are in {scratch})")
        task, result = Path(job["output_dir"]), job["result"]
        run = {
            "label": self.options.label,
            "load": round(os.getloadavg()[0], 1),
            "own_count": result["coverage"]["branches"],
            "fuzz_cpu_seconds": result["fuzz_cpu_seconds"],
            "findings": Counter(finding["verdict"] for finding in result["findings"]),
        }
        run |= cpu_by_purpose(task.parent / "_k8s_jobs" / job["job_id"], result["fuzz_cpu_seconds"])
        if self.libraries[library].get("harnesses"):
            run |= json.loads(self.yardstick("score", library, task / "fuzz"))
            if self.options.plain_libfuzzer:
                run["plain_libfuzzer"] = self.fuzz_without_harrow(library, task / "fuzz", scratch, result["findings"])
        else:
            run |= {"branches": run["own_count"]["covered"], "of": run["own_count"]["total"], "unbuilt": []}
        if self.options.keep:
            run["task"] = str(task)
        else:
            shutil.rmtree(scratch)
        return run

    def fuzz_without_harrow(self, library: str, fuzz: Path, scratch: Path, findings: list[Run]) -> Counter[str]:
        """Share a minute among the final harnesses, and count what libFuzzer saves: crash, leak, timeout, oom."""
        yardstick = runpy.run_path(str(self.options.yardstick))
        recipe = yardstick["Library"](library, **self.libraries[library])
        sources = [path for path in (fuzz / "harnesses").iterdir() if path.suffix in yardstick["SOURCE_SUFFIXES"]]
        artifacts = scratch / "artifacts"
        artifacts.mkdir()
        for source in sources:
            binary, dictionary = scratch / source.stem, fuzz / f"{source.stem}.dict"
            try:
                yardstick["link"](recipe, "fuzz", shlex.quote(str(source)), binary)
            except RuntimeError:
                continue  # `score` has listed it as unbuilt
            corpus = shutil.copytree(fuzz / "corpus" / source.stem, scratch / "corpus" / source.stem)
            command = [str(binary), "-timeout=10", f"-artifact_prefix={artifacts}/{source.stem}.", str(corpus)]
            command += [f"-dict={dictionary}"] if dictionary.exists() else []
            yardstick["fuzz"](shlex.join(command), 60 / len(sources), scratch)
        bugs = {finding["function"] for finding in findings if finding["verdict"] == "real_bug"}
        saved = [path for path in artifacts.iterdir() if not path.suffix.startswith(".slow")]
        return Counter(kind_of(path, scratch / path.stem, bugs) for path in saved)

    def print_table(self, libraries: list[str]) -> None:
        table = Table("Library", "Baseline", "Harrow", "Of", "Ratio", "Runs", "Unbuilt", "Findings", "Other CPU s")
        table.add_column("Plain libFuzzer")
        ratios = []
        for library in libraries:
            theirs, ours = self.runs("baseline", library), self.runs("harrow", library)
            baseline, harrow = median(theirs, "branches"), median(ours, "branches")
            if baseline and harrow:
                ratios.append(harrow / baseline)
            table.add_row(
                library,
                f"{baseline:.0f}" if theirs else "",
                f"{harrow:.0f}" if ours else "",
                f"{median(theirs + ours, 'of'):.0f}",
                f"{ratios[-1]:.2f}x" if baseline and harrow else "",
                f"{len(theirs)}, {len(ours)}",
                str(sum(len(run["unbuilt"]) for run in ours)),
                tally(ours, "findings"),
                f"{max((run['other_cpu_seconds'] for run in ours), default=0):.0f}",
                tally(ours, "plain_libfuzzer"),
            )
        Console(width=140).print(table)
        if ratios:
            mean = statistics.geometric_mean(ratios)
            print(f"Geometric mean {mean:.2f}x, lowest {min(ratios):.2f}x, over {len(ratios)} libraries.")
        print("Branches are medians, other CPU is the worst run's, and counts are summed over runs.")


def kind_of(artifact: Path, binary: Path, bugs: set[str]) -> str:
    """libFuzzer's word for it, unless it happens in the function of a reported bug."""
    trace = parse_report(output_of(binary, "-timeout=10", artifact, stderr=subprocess.STDOUT, errors="replace"))
    if any(frame.function.partition("(")[0] in bugs for frame in trace.stack[:INNERMOST_FRAMES]):
        return "reported bug"
    return artifact.suffix[1:].partition("-")[0]


def cpu_by_purpose(records: Path, fuzz_cpu_seconds: float) -> Run:
    stages: dict[str, float] = {}
    library = 0.0
    for path in records.glob("stage-*.json"):
        record = json.loads(path.read_text())["result"]
        stages[record["stage"]] = round(stages.get(record["stage"], 0) + record["cpu_seconds"], 1)
        library += record["output"].get("library_cpu_seconds", 0)
    other = sum(stages.values()) - library - fuzz_cpu_seconds
    return {"stage_cpu_seconds": stages, "library_cpu_seconds": round(library, 1), "other_cpu_seconds": round(other, 1)}


def median(runs: list[Run], key: str) -> float:
    return float(statistics.median(run[key] for run in runs)) if runs else 0


def tally(runs: list[Run], key: str) -> str:
    measured = [Counter[str](run[key]) for run in runs if key in run]
    counts = sum(measured, Counter[str]())
    return ", ".join(f"{count} {kind}" for kind, count in sorted(counts.items())) or ("none" if measured else "")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="LIBRARY", help="default: every library that has a baseline")
    parser.add_argument("--runs", type=int, default=3, help="of each side; 0 only prints the table")
    parser.add_argument("--jobs", type=int, default=1, help="runs side by side; each is bounded by its own CPU time")
    parser.add_argument("--only", choices=["baseline", "harrow"], help="measure one side")
    parser.add_argument("--cpu-seconds", type=int, default=60)
    parser.add_argument("--plain-libfuzzer", action="store_true", help="fuzz the final harnesses for another minute")
    parser.add_argument("--results", type=Path, default=Path("versus_maintainers.jsonl"))
    parser.add_argument("--label", help="names this version of Harrow in the results; default: the commit")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="keep each task's files here")
    parser.add_argument("--harrow-options", default="", metavar="WORDS", help="more for `harrow fuzz`")
    parser.add_argument("--yardstick", type=Path, default=REPOSITORY.parent / "shared/yardstick/yardstick")
    parser.add_argument("--libraries", type=Path, help="default: libraries.toml beside the yardstick")
    options = parser.parse_args()
    options.libraries = options.libraries or options.yardstick.with_name("libraries.toml")
    options.label = options.label or output_of("git", "rev-parse", "--short", "HEAD", cwd=REPOSITORY).strip()
    if options.keep:
        options.keep = options.keep.resolve()
        options.keep.mkdir(parents=True, exist_ok=True)

    benchmark = Benchmark(options)
    with_baseline = [name for name, recipe in benchmark.libraries.items() if recipe.get("harnesses")]
    names = options.names or with_baseline
    if unknown := set(names) - set(benchmark.libraries):
        parser.error(f"{', '.join(unknown)}: a library is one of {', '.join(benchmark.libraries)}")
    due = [
        (side, name)
        for wanted in range(1, options.runs + 1)
        for name in names
        for side in ([options.only] if options.only else ["baseline", "harrow"])
        if (side == "harrow" or name in with_baseline) and len(benchmark.runs(side, name)) < wanted
    ]
    # Processes, because the yardstick reads CPU time from its process's children.
    with ProcessPoolExecutor(options.jobs) as pool:
        runs = [pool.submit(benchmark.measure, *run) for run in due]
    failures = [failure for run in runs if (failure := run.result())]
    benchmark.print_table(names)
    if failures:
        sys.exit("These runs failed, and are not in the table:\n" + "\n".join(failures))


if __name__ == "__main__":
    main()
