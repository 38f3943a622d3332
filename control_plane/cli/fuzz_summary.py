"""What a fuzz task or a replay found, and where to look."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from control_plane.cli.client import Client
from control_plane.cli.durations import format_duration
from control_plane.cli.terminal import output, print_facts, say
from control_plane.cli.wording import counted, describe_finding, share
from control_plane.output import UPLOAD
from control_plane.views import ACTIVE, FindingView, JobView
from stage_runner.contracts.base import ProblemError
from stage_runner.contracts.crashes import Finding
from stage_runner.contracts.folder import TaskFolder
from stage_runner.contracts.summary import FuzzResult

REPRO_HEADLINES = {
    "fixed": ("Fixed", "bold green"),
    "still_crashes": ("Still crashes", "bold red"),
    "crashes_differently": ("Crashes differently", "bold yellow"),
}


def _histories(client: Client, findings: list[Finding]) -> dict[str, FindingView]:
    known = {}
    for finding in (each for each in findings if each.verdict != "false_positive"):
        with suppress(ProblemError):
            known[finding.id] = client.finding(finding.id)
    return known


def _undismissed_bugs(findings: list[Finding], known: dict[str, FindingView]) -> list[Finding]:
    dismissed = {each.id for each in known.values() if each.status == "dismissed"}
    return [each for each in findings if each.verdict == "real_bug" and each.id not in dismissed]


def real_bugs(client: Client, result: dict[str, Any]) -> list[Finding]:
    """Without those that the user has dismissed."""
    findings = FuzzResult.model_validate(result).findings
    return _undismissed_bugs(findings, _histories(client, findings))


def print_fuzz(client: Client, job: JobView, stored: dict[str, Any]) -> None:
    result, folder = FuzzResult.model_validate(stored), TaskFolder(Path(job.output_dir or ""))
    known = _histories(client, result.findings)
    bugs = _undismissed_bugs(result.findings, known)
    unknown = [finding for finding in result.findings if finding.verdict == "unknown"]
    misuse = sum(finding.verdict == "false_positive" for finding in result.findings)
    so_far = " so far" if job.status in ACTIVE or job.resumable else ""
    if bugs:
        say(output, (f"Found {counted(len(bugs), 'real bug')}{so_far}.", "bold red"))
    elif result.executions and not job.error:
        say(output, (f"Found no {'confirmed ' if unknown else ''}bug{so_far}.", "bold green"))
    for finding in bugs:
        _print_finding(job, finding, known.get(finding.id), folder.crashes / finding.id / "crash_info.md")
    if unknown:
        say(output, (f"Could not judge {len(unknown)} of the crashes:", "bold yellow"))
    for finding in unknown:
        _print_finding(job, finding, known.get(finding.id), folder.crashes / finding.id)
    if misuse:
        say(output, f"Set aside {counted(misuse, 'false alarm')}, where the harness was at fault.")
    if dismissed := len(result.findings) - len(bugs) - len(unknown) - misuse:
        say(output, f"Saw {counted(dismissed, 'dismissed finding')} again.")
    for warning in result.warnings:
        say(output, ("Warning: ", "yellow"), warning)
    if result.executions:
        output.print()
        print_facts(_figures(job, result, folder, bugs))


def _print_finding(job: JobView, finding: Finding, known: FindingView | None, report: Path) -> None:
    notes = [f"{finding.severity} severity"] if finding.severity else []
    if known:
        age = "new" if known.first_job_id == job.job_id else "seen before"
        notes.append(age if known.status == "open" else known.status)
    note = f" ({', '.join(notes)})" if notes else ""
    say(output, "  ", (finding.id, "bold"), f"  {describe_finding(finding)}{note}\n    ", (str(report), "dim"))


def _figures(job: JobView, result: FuzzResult, folder: TaskFolder, bugs: list[Finding]) -> list[tuple[str, str]]:
    coverage = result.coverage
    effort = f"{format_duration(result.fuzz_cpu_seconds)} of CPU, {format_duration(job.elapsed_seconds)} in all"
    rows = [("Fuzzed", f"{counted(result.executions, 'input')} in {effort}")]
    if coverage.branches.total or coverage.functions.total:
        rows.append(("Covered", f"{share(coverage.branches, 'branches')}, {share(coverage.functions, 'functions')}"))
        if job.status == "success":
            rows.append(("Coverage", str(folder.coverage / "html" / "index.html")))
    rows += [("Harnesses", str(folder.harnesses)), ("Output", str(folder.root))]
    if bugs:
        is_upload = bool(job.spec and UPLOAD.fullmatch(job.spec.code_url))
        rows.append(("After a fix", f"harrow repro {bugs[0].id}{' --source DIR' * is_upload}"))
    return rows


def print_repro(client: Client, job: JobView, result: dict[str, Any]) -> None:
    say(output, REPRO_HEADLINES[result["outcome"]], f": finding {result['finding']}. {result['detail']}")
    say(output, (f"Output: {job.output_dir}", "dim"))
