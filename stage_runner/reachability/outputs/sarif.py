"""The findings as SARIF 2.1.0."""

from typing import Any

from stage_runner import sarif
from stage_runner.contracts.audit import AuditFinding, AuditResult, Dependency, Step

LEVELS = {"reachable": "error", "unknown": "warning", "unreachable": "note"}
SCORES = {"critical": "9.5", "high": "8.0", "moderate": "5.5", "medium": "5.5", "low": "3.0"}


def sarif_log(result: AuditResult) -> dict[str, Any]:
    """An unreachable finding is a suppressed result, so that a service closes its alert and says why."""
    dependencies = {(each.name, each.version): each for each in result.dependencies}
    return sarif.log(
        list({finding.id: _rule(finding) for finding in result.findings}.values()),
        [
            _result(each, dependencies[each.package, each.version], result.dependency_files[0])
            for each in result.findings
        ],
    )


def _rule(finding: AuditFinding) -> dict[str, Any]:
    score = {"security-severity": SCORES[finding.severity]} if finding.severity in SCORES else {}
    return {
        "id": finding.id,
        "shortDescription": {"text": finding.summary or finding.id},
        "help": {"text": finding.details or finding.id},
        "properties": {"tags": ["security", "dependency"], "aliases": finding.aliases, **score},
    }


def _result(finding: AuditFinding, dependency: Dependency, first_file: str) -> dict[str, Any]:
    steps = finding.evidence if finding.verdict == "reachable" else []
    own = next((step for step in reversed(steps) if step.package is None), None)
    file, line = (own.file, own.line) if own else (dependency.declared_in or first_file, dependency.declared_line or 1)
    text = f"{finding.id} in {finding.package} {finding.version} is {finding.label}. {finding.reason} {finding.remedy}"
    result = {
        "ruleId": finding.id,
        "level": "note" if finding.tests_only else LEVELS[finding.verdict],
        "message": sarif.message(text),
        "locations": [sarif.location(file, line)],
        "partialFingerprints": {"harrowAdvisory/v1": f"{finding.package}/{finding.version}/{finding.id}"},
        "properties": {"verdict": finding.verdict, "testsOnly": finding.tests_only, "fixedIn": finding.fixed_in},
    }
    if steps:
        result["codeFlows"] = [{"threadFlows": [{"locations": [{"location": _location(step)} for step in steps]}]}]
    if finding.verdict == "unreachable":
        result["suppressions"] = [{"kind": "external", "status": "accepted", "justification": finding.reason}]
    return result


def _location(step: Step) -> dict[str, Any]:
    base = "SITE_PACKAGES" if step.package else sarif.SOURCE_ROOT
    return sarif.location(step.file, step.line, base) | {"message": sarif.message(step.note)}
