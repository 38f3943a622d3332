"""The findings as SARIF 2.1.0."""

from typing import Any
from urllib.parse import quote

from stage_runner import sarif
from stage_runner.contracts.audit import AuditFinding, AuditResult, Dependency, Step
from stage_runner.reachability.outputs.caveats import grounds, with_dependencies

PACKAGES_ROOT = "SITE_PACKAGES"
LEVELS = {"reachable": "error", "unknown": "warning", "unreachable": "note"}
SCORES = {"critical": "9.5", "high": "8.0", "moderate": "5.5", "medium": "5.5", "low": "3.0"}


def sarif_log(result: AuditResult) -> dict[str, Any]:
    pressing = {finding.id for finding in result.findings if _level(finding) != "note"}
    rules = {finding.id: _rule(finding, scored=finding.id in pressing) for finding in result.findings}
    results = [_result(*pair, result.dependency_files[0]) for pair in with_dependencies(result)]
    log = sarif.log(list(rules.values()), results)
    warnings = [{"level": "warning", "message": sarif.message(each)} for each in result.warnings]
    log["runs"][0] |= {
        "invocations": [{"executionSuccessful": True, "toolExecutionNotifications": warnings}],
        "originalUriBaseIds": {PACKAGES_ROOT: {"description": {"text": "Where the dependencies are installed."}}},
    }
    return log


def _level(finding: AuditFinding) -> str:
    return "note" if finding.tests_only else LEVELS[finding.verdict]


def _rule(finding: AuditFinding, *, scored: bool) -> dict[str, Any]:
    """GitHub ignores suppressions and ranks by score before level, so a score would make an alarm of a note."""
    score = {"security-severity": SCORES[finding.severity]} if scored and finding.severity in SCORES else {}
    return {
        "id": finding.id,
        "shortDescription": {"text": finding.summary or finding.id},
        "help": {"text": finding.details or finding.id},
        "helpUri": f"https://osv.dev/vulnerability/{quote(finding.id, safe='')}",
        "properties": {"tags": ["security", "dependency"], "aliases": finding.aliases, **score},
    }


def _result(finding: AuditFinding, dependency: Dependency, first_file: str) -> dict[str, Any]:
    steps = finding.evidence if finding.verdict == "reachable" else []
    own = next((step for step in reversed(steps) if step.package is None), None)
    file, line = (own.file, own.line) if own else (dependency.declared_in or first_file, dependency.declared_line or 1)
    reason = grounds(finding, dependency)
    text = f"{finding.id} in {finding.package} {finding.version} is {finding.label}. {reason} {finding.remedy}"
    suppression = {"kind": "external", "status": "accepted", "justification": reason}
    result = {
        "ruleId": finding.id,
        "level": _level(finding),
        "message": sarif.message(text),
        "locations": [sarif.location(file, line)],
        "partialFingerprints": {"harrowAdvisory/v1": f"{finding.package}/{finding.version}/{finding.id}"},
        # The standard has this on all of a run's results or on none.
        "suppressions": [suppression] if finding.verdict == "unreachable" else [],
        "properties": {
            "verdict": finding.verdict,
            "decidedBy": finding.decided_by,
            "testsOnly": finding.tests_only,
            "fixedIn": finding.fixed_in,
        },
    }
    if steps:
        result["codeFlows"] = [{"threadFlows": [{"locations": [{"location": _location(step)} for step in steps]}]}]
    return result


def _location(step: Step) -> dict[str, Any]:
    base = PACKAGES_ROOT if step.package else sarif.SOURCE_ROOT
    return sarif.location(step.file, step.line, base) | {"message": sarif.message(step.note)}
