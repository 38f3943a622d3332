"""The final reports in fuzz/coverage/. llvm-cov makes them, from a profile of the counters that replay summed."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from stage_runner.contracts.base import ProblemError
from stage_runner.contracts.coverage import CoverageSummary, CoverageTotals, FileCoverage, Ratio
from stage_runner.coverage.frontier import write_frontier
from stage_runner.coverage.measurement import Measurement
from stage_runner.documents import save, write_atomically
from stage_runner.toolchain.llvm import find_llvm

# The lcov keys for what was hit and what was found.
_LCOV_RATIOS = {"branches": ("BRH", "BRF"), "functions": ("FNH", "FNF"), "lines": ("LH", "LF")}


def write_coverage_reports(measurement: Measurement) -> CoverageTotals:
    """The frontier, summary.json, lcov.info and html/."""
    directory = measurement.folder.coverage
    summary = CoverageSummary(
        inputs=measurement.inputs,
        unknown_inputs=sum(subject.store.unknown + subject.waiting for subject in measurement.subjects.values()),
        unmeasured_harnesses=measurement.unmeasured,
    )
    write_frontier(measurement)
    # Given no file, llvm-cov would count every file, the harnesses too.
    if measurement.subjects and len(measurement.index.functions):
        with tempfile.TemporaryDirectory(dir=directory, prefix=".report-") as scratch:
            lcov = _run_llvm_cov(measurement, Path(scratch).absolute())
            shutil.rmtree(directory / "html", ignore_errors=True)
            Path(scratch, "html").rename(directory / "html")
        root = f"SF:{measurement.folder.root.absolute()}/"
        records = os.fsdecode(lcov).replace(root, "SF:").split("end_of_record\n")[:-1]
        summary.files = [_file_coverage(measurement, record) for record in records]
        # Editors and CI services look for the files where the repository has them.
        portable = "".join(f"{record}end_of_record\n" for record in records)
        write_atomically(directory / "lcov.info", os.fsencode(portable.replace(f"SF:{measurement.build.tree}/", "SF:")))
        for kind in _LCOV_RATIOS:
            ratios = [getattr(file, kind) for file in summary.files]
            total = Ratio(covered=sum(one.covered for one in ratios), total=sum(one.total for one in ratios))
            setattr(summary.totals, kind, total)
    save(directory / "summary.json", summary)
    return summary.totals


def _run_llvm_cov(measurement: Measurement, scratch: Path) -> bytes:
    """Write html/ in `scratch`, and give the lcov text."""
    (scratch / "all.proftext").write_bytes(os.fsencode("".join(_text_profile(measurement))))
    _run("llvm-profdata", "merge", scratch / "all.proftext", "-o", scratch / "all.profdata")
    root, index = measurement.folder.root.absolute(), measurement.index
    common = [
        *(f"-object={subject.binary.absolute()}" for subject in measurement.subjects.values()),
        f"-instr-profile={scratch / 'all.profdata'}",
        f"-compilation-dir={root}",
        "-sources",
        *(root / file for file in sorted(set(index.files[index.functions["file"]].tolist()))),
    ]
    demangler = f"-Xdemangler={find_llvm().tool('llvm-cxxfilt')}"
    html = ["-format=html", "-show-branches=count", "-show-instantiations=false", demangler]
    _run("llvm-cov", "show", *html, f"-output-dir={scratch / 'html'}", *common)
    return _run("llvm-cov", "export", "-format=lcov", *common)


def _text_profile(measurement: Measurement) -> Iterator[str]:
    yield "# llvm-profdata knows a text profile by a start that is plain ASCII.\n"
    counts, index = measurement.counts(), measurement.index
    columns = index.functions[["structure_hash", "first_counter", "counters"]].tolist()
    for symbol, (structure, first, count) in zip(index.symbols, columns, strict=True):
        if count:
            yield "\n".join(map(str, [symbol, structure, count, *counts[first : first + count].tolist()])) + "\n\n"


def _run(tool: str, *arguments: str | Path) -> bytes:
    done = subprocess.run([find_llvm().tool(tool), *arguments], capture_output=True)
    if done.returncode:
        raise ProblemError("coverage_failed", f"{tool} failed: {done.stderr.decode(errors='replace')[-2000:]}")
    return done.stdout


def _file_coverage(measurement: Measurement, record: str) -> FileCoverage:
    figures: dict[str, str] = {}
    lines: dict[int, bool] = {}
    one_way: set[int] = set()
    for entry in record.split("\n"):
        key, _, value = entry.partition(":")
        if key == "DA":
            line, runs = value.split(",")
            lines[int(line)] = runs != "0"
        elif key == "BRDA" and value.endswith((",0", ",-")):
            one_way.add(int(value.partition(",")[0]))
        else:
            figures[key] = value
    source = os.fsencode(figures["SF"]).decode(errors="replace")
    ratios = {
        kind: Ratio(covered=int(figures[hit]), total=int(figures[of])) for kind, (hit, of) in _LCOV_RATIOS.items()
    }
    return FileCoverage(
        **ratios,
        file=measurement.repository_path(source),
        source=source,
        covered_lines=[line for line, ran in lines.items() if ran],
        missed_lines=[line for line, ran in lines.items() if not ran],
        partial_lines=sorted(line for line in one_way if lines.get(line)),
    )
