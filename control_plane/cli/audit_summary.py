"""What an audit found, for the terminal."""

from pathlib import Path
from typing import Any

from control_plane.cli.client import Client
from control_plane.cli.terminal import Piece, output, print_facts, print_table, say
from control_plane.views import JobView
from stage_runner.contracts.audit import AuditFinding, AuditFolder, AuditResult
from stage_runner.contracts.folder import TaskFolder

STYLES = {"reachable": "bold red", "unknown": "yellow", "unreachable": "green"}
MAX_STEPS = 6
MAX_SUMMARY = 60


def found_reachable(client: Client, stored: dict[str, Any]) -> bool:
    return any(finding["verdict"] == "reachable" for finding in stored["findings"])


def print_audit(client: Client, job: JobView, stored: dict[str, Any]) -> None:
    result, folder = AuditResult.model_validate(stored), AuditFolder(TaskFolder(Path(job.output_dir or "")))
    say(output, (result.headline, STYLES[result.findings[0].verdict] if result.findings else "bold green"))
    if result.findings:
        output.print()
        headings = ["VERDICT", "PACKAGE", "VERSION", "ADVISORY", "FIXED IN", "SUMMARY"]
        print_table(headings, [_row(finding) for finding in result.findings])
    for finding in result.findings:
        if finding.verdict != "unreachable":
            _print_grounds(finding)
    output.print()
    for dependency in result.dependencies:
        if dependency.assumed:
            say(output, f"Assumed {dependency.name} {dependency.version}: ", (f"{dependency.assumed}.", "dim"))
    for warning in result.warnings:
        say(output, ("Warning: ", "yellow"), warning)
    rows = [
        ("Read", ", ".join(result.dependency_files)),
        ("Advisories", result.advisory_data.description),
        ("Report", str(folder.markdown)),
        ("Output", str(folder.task.root)),
    ]
    print_facts(rows)


def _row(finding: AuditFinding) -> list[Piece]:
    summary = finding.summary if len(finding.summary) <= MAX_SUMMARY else f"{finding.summary[: MAX_SUMMARY - 1]}…"
    verdict = (finding.label, STYLES[finding.verdict])
    return [verdict, finding.package, finding.version, finding.id, finding.fixed_in or "no fix", (summary, "dim")]


def _print_grounds(finding: AuditFinding) -> None:
    say(output, "\n", (finding.id, "bold"), f"  {finding.package}  {finding.reason}")
    steps = finding.evidence if finding.verdict == "reachable" else []
    for number, step in enumerate(steps):
        if number < MAX_STEPS - 2 or number >= len(steps) - 2:
            say(output, f"  {step.file}:{step.line}  ", (step.note, "dim"))
        elif number == MAX_STEPS - 2:
            say(output, (f"  … {len(steps) - MAX_STEPS} more", "dim"))
