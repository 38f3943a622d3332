"""Findings as SARIF 2.1.0, which code-scanning services and editors read."""

from typing import Any

from stage_runner import sarif
from stage_runner.contracts.crashes import FindingRecord, Frame
from stage_runner.crashes.rating import rate
from stage_runner.crashes.signature import VERSION
from stage_runner.crashes.sources import library_frames

LEVELS = {"high": "error", "medium": "error", "low": "warning"}
SCORES = {"high": "8.0", "medium": "5.5", "low": "3.0"}
MAX_FRAMES = 32


def sarif_log(records: list[FindingRecord]) -> dict[str, Any]:
    """False positives are left out, and unconfirmed crashes are notes."""
    shown = [record for record in records if record.finding.verdict != "false_positive"]
    rules = {rule["id"]: rule for rule in map(_rule, shown)}
    return sarif.log(list(rules.values()), [_result(record) for record in shown])


def _rule(record: FindingRecord) -> dict[str, Any]:
    rating = rate(record.trace)
    return {
        "id": rating.name.lower().replace(" ", "-"),
        "shortDescription": {"text": rating.name},
        "fullDescription": {"text": rating.reason},
        "help": {"text": "The finding's crash_info.md has the stacks and a reproducer."},
        "properties": {
            "tags": ["security", f"external/cwe/cwe-{rating.cwe}"],
            "security-severity": SCORES[rating.severity],
        },
    }


def _result(record: FindingRecord) -> dict[str, Any]:
    finding = record.finding
    place = Frame(function=finding.function or "", file=finding.file or "", line=finding.line or 0)
    frames = [{"location": _location(frame)} for frame in library_frames(record.trace.stack)[:MAX_FRAMES]]
    text = f"{finding.title}. {record.reason}"
    return {
        "ruleId": _rule(record)["id"],
        "level": LEVELS[finding.severity] if finding.severity else "note",
        "message": sarif.message(text),
        "locations": [_location(place)] if place.file else [],
        "stacks": [{"frames": frames}] if frames else [],
        "partialFingerprints": {f"harrowSignature/v{VERSION}": finding.id},
        "properties": {"verdict": finding.verdict, "report": f"crashes/{finding.id}/crash_info.md"},
    }


def _location(frame: Frame) -> dict[str, Any]:
    function = {"name": frame.function, "kind": "function"}
    return sarif.location(frame.file, frame.line) | {"logicalLocations": [function]}
