"""What a task found and where to look. Each kind of task has one function that prints, and one that judges."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rich.console import Console

from control_plane.cli import failures
from control_plane.cli.client import Client
from control_plane.cli.durations import format_duration
from control_plane.cli.terminal import Piece, errors, output, print_table, say
from control_plane.views import ACTIVE, FindingView, JobView, StageView
from stage_runner.contracts.base import ProblemError
from stage_runner.contracts.coverage import Ratio
from stage_runner.contracts.crashes import Finding
from stage_runner.contracts.folder import TaskFolder
from stage_runner.contracts.summary import FuzzResult

STATUS_STYLES = {"success": "green", "error": "red", "stopped": "yellow", "running": "cyan"}
REPRO_HEADLINES = {
    "fixed": ("Fixed", "bold green"),
    "still_crashes": ("Still crashes", "bold red"),
    "crashes_differently": ("Crashes differently", "bold yellow"),
}


def styled(status: str) -> Piece:
    return status, STATUS_STYLES.get(status, "")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "s")


def describe_finding(finding: Finding) -> str:
    place = f" at {finding.file}" + (f":{finding.line}" if finding.line else "") if finding.file else ""
    return finding.crash_type + (f" in {finding.function}" if finding.function else "") + place


def print_stage(stage: StageView, console: Console) -> None:
    took = format_duration(stage.wall_seconds) if stage.finished_at else ""
    note = f"  {stage.error.code}" if stage.error else ""
    status = (f"{stage.status:<8}", STATUS_STYLES.get(stage.status, ""))
    say(console, f"  {stage.key:<24}", status, (f"{took:>7}", "dim"), note)
    for warning in stage.warnings:
        say(console, ("    Warning: ", "yellow"), warning)


def print_summary(client: Client, job: JobView) -> None:
    for child in job.children:
        say(output, "\nTask ", (child.job_id, "bold"), f"  {child.repository}  ", styled(child.status))
        print_summary(client, child)
    if job.result and job.kind in PRESENTERS:
        output.print()
        PRESENTERS[job.kind].print(client, job, job.result)
        if url := client.artifacts_url(job.job_id):
            say(output, f"These paths are the server's. The files are under {url}")
    if not job.children:
        print_problem(job, output if job.status != "error" else errors)


def print_problem(job: JobView, console: Console) -> None:
    if job.error:
        say(console, ("Error: ", "bold red"), job.error.message)
        if job.error.remedy:
            say(console, job.error.remedy)
        in_a_stage = failures.exit_status(job.error) == failures.COULD_NOT and any(stage.error for stage in job.stages)
        if in_a_stage and "harrow logs" not in job.error.remedy:
            say(console, (f"Logs: harrow logs {job.job_id}", "dim"))
    if job.resumable:
        say(console, f"Stopped{f' in {job.stage}' if job.stage else ''}. To carry on: harrow resume {job.job_id}")


def exit_status(client: Client, job: JobView) -> int:
    if job.children:
        statuses = [exit_status(client, child) for child in job.children]
        return failures.FOUND if failures.FOUND in statuses else max(statuses)
    if job.result and job.kind in PRESENTERS and PRESENTERS[job.kind].found(client, job.result):
        return failures.FOUND
    if job.error:
        return failures.exit_status(job.error)
    return failures.NOTHING_FOUND if job.status == "success" else failures.COULD_NOT


def _history(client: Client, finding: Finding) -> FindingView | None:
    with suppress(ProblemError):
        return client.finding(finding.id)
    return None


def _real_bugs(client: Client, result: dict[str, Any]) -> list[Finding]:
    """Without those that the user has dismissed."""
    real = [finding for finding in FuzzResult.model_validate(result).findings if finding.verdict == "real_bug"]
    return [finding for finding in real if not (known := _history(client, finding)) or known.status != "dismissed"]


def _print_fuzz(client: Client, job: JobView, stored: dict[str, Any]) -> None:
    result, folder = FuzzResult.model_validate(stored), TaskFolder(Path(job.output_dir or ""))
    bugs = _real_bugs(client, stored)
    unknown = [finding for finding in result.findings if finding.verdict == "unknown"]
    misuse = sum(finding.verdict == "false_positive" for finding in result.findings)
    so_far = " so far" if job.status in ACTIVE or job.resumable else ""
    if bugs:
        say(output, (f"Found {counted(len(bugs), 'real bug')}{so_far}.", "bold red"))
    elif result.executions and not job.error:
        say(output, (f"Found no {'confirmed ' if unknown else ''}bug{so_far}.", "bold green"))
    for finding in bugs:
        _print_finding(client, job, finding, folder.crashes / finding.id / "crash_info.md")
    if unknown:
        say(output, (f"Could not judge {len(unknown)} of the crashes:", "bold yellow"))
    for finding in unknown:
        _print_finding(client, job, finding, folder.crashes / finding.id)
    if misuse:
        say(output, f"Set aside {counted(misuse, 'false alarm')}, where the harness was at fault.")
    if dismissed := len(result.findings) - len(bugs) - len(unknown) - misuse:
        say(output, f"Saw {counted(dismissed, 'dismissed finding')} again.")
    for warning in result.warnings:
        say(output, ("Warning: ", "yellow"), warning)
    if result.executions:
        output.print()
        print_table(["", ""], _figures(job, result, folder, bugs))


def _print_finding(client: Client, job: JobView, finding: Finding, report: Path) -> None:
    notes = [f"{finding.severity} severity"] if finding.severity else []
    if known := _history(client, finding):
        age = "new" if known.first_job_id == job.job_id else "seen before"
        notes.append(age if known.status == "open" else known.status)
    note = f" ({', '.join(notes)})" if notes else ""
    say(output, "  ", (finding.id, "bold"), f"  {describe_finding(finding)}{note}\n    ", (str(report), "dim"))


def _figures(job: JobView, result: FuzzResult, folder: TaskFolder, bugs: list[Finding]) -> list[list[Piece]]:
    coverage = result.coverage
    effort = f"{format_duration(result.fuzz_cpu_seconds)} of CPU, {format_duration(job.elapsed_seconds)} in all"
    rows = [("Fuzzed", f"{counted(result.executions, 'input')} in {effort}")]
    if coverage.branches.total or coverage.functions.total:
        rows.append(("Covered", f"{_share(coverage.branches, 'branches')}, {_share(coverage.functions, 'functions')}"))
        if job.status == "success":
            rows.append(("Coverage", str(folder.coverage / "html" / "index.html")))
    rows += [("Harnesses", str(folder.harnesses)), ("Output", str(folder.root))]
    if bugs:
        rows.append(("After a fix", f"harrow repro {bugs[0].id}"))
    return [[(label, "dim"), value] for label, value in rows]


def _share(ratio: Ratio, noun: str) -> str:
    return f"{ratio.covered:,} of {ratio.total:,} {noun}" + (
        f" ({ratio.covered / ratio.total:.0%})" if ratio.total else ""
    )


def _print_repro(client: Client, job: JobView, result: dict[str, Any]) -> None:
    say(output, REPRO_HEADLINES[result["outcome"]], f": finding {result['finding']}. {result['detail']}")
    say(output, (f"Output: {job.output_dir}", "dim"))


@dataclass(frozen=True)
class Presenter:
    print: Callable[[Client, JobView, dict[str, Any]], None]
    found: Callable[[Client, dict[str, Any]], bool]


PRESENTERS = {
    "fuzz": Presenter(_print_fuzz, lambda client, result: bool(_real_bugs(client, result))),
    "repro": Presenter(_print_repro, lambda _, result: result["outcome"] != "fixed"),
}
