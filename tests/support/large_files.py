"""A 50 MB log and a 10,000-line source file, added to a task."""

from pathlib import Path

from stage_runner.contracts.coverage import CoverageSummary, FileCoverage
from stage_runner.documents import load, save

LOG_LINES, SOURCE_LINES = 1_000_000, 10_000


def add_large_log(site, job):
    """Gives the page's address. The lines are numbered, and more than a browser's tallest element could hold."""
    stage = next("{stage}-{attempt}-{shard}".format(**each) for each in job["stages"] if each["stage"] == "init")
    with site.log(job["job_id"], stage).open("a+") as log:
        log.seek(0)
        numbers = range(len(log.readlines()) + 1, LOG_LINES + 1)
        log.writelines(f"entry {number:07} NEW cov: 1204 ft: 3377 corp: 2120/96Kb\n" for number in numbers)
    return f"/task?id={job['job_id']}&tab=logs&stage={stage}"


def add_large_source(job):
    """Gives the page's address. Of every two lines, the first has run."""
    root, numbers = Path(job["output_dir"]), range(1, SOURCE_LINES + 1)
    line = 'static int step_{0}(const char *text) {{ return strcmp(text, "{0}") ? {0} : -1; }} /* step */\n'
    (root / "work/large.c").write_text("".join(map(line.format, numbers)))
    summary = load(root / "fuzz/coverage/summary.json", CoverageSummary)
    lines = {"covered_lines": list(numbers[::2]), "missed_lines": list(numbers[1::2])}
    summary.files.append(FileCoverage(file="large.c", source="work/large.c", **lines))
    save(root / "fuzz/coverage/summary.json", summary)
    return f"/task?id={job['job_id']}&tab=coverage&file=large.c"
