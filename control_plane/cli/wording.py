"""Phrases that several commands print."""

from control_plane.cli.terminal import Piece
from stage_runner.contracts.coverage import Ratio
from stage_runner.contracts.crashes import Finding

STATUS_STYLES = {"success": "green", "error": "red", "stopped": "yellow", "running": "cyan"}


def styled(status: str) -> Piece:
    return status, STATUS_STYLES.get(status, "")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "s")


def describe_finding(finding: Finding) -> str:
    place = f" at {finding.file}" + (f":{finding.line}" if finding.line else "") if finding.file else ""
    return finding.crash_type + (f" in {finding.function}" if finding.function else "") + place


def share(ratio: Ratio, noun: str) -> str:
    return f"{ratio.covered:,} of {ratio.total:,} {noun}" + (
        f" ({ratio.covered / ratio.total:.0%})" if ratio.total else ""
    )
