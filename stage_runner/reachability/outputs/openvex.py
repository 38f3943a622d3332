"""The verdicts as OpenVEX 0.2.0 statements."""

import uuid
from datetime import UTC, datetime
from importlib import metadata
from typing import Any
from urllib.parse import quote

from stage_runner.contracts.audit import AuditFinding, AuditResult
from stage_runner.reachability.outputs.caveats import grounds, with_dependencies

STATUSES = {"reachable": "affected", "unreachable": "not_affected", "unknown": "under_investigation"}


def openvex_document(result: AuditResult, project: str) -> dict[str, Any]:
    return {
        "@context": "https://openvex.dev/ns/v0.2.0",
        "@id": uuid.uuid4().urn,
        "author": "Harrow",
        "timestamp": datetime.now(UTC).isoformat(timespec="seconds"),
        "version": 1,
        "tooling": f"harrow {metadata.version('harrow')}",
        "statements": [
            _statement(each, grounds(each, dependency), project) for each, dependency in with_dependencies(result)
        ],
    }


def _statement(finding: AuditFinding, reason: str, project: str) -> dict[str, Any]:
    component = {"@id": f"pkg:pypi/{finding.package}@{quote(finding.version, safe='')}"}
    statement = {
        "vulnerability": {"name": finding.id, "aliases": finding.aliases, "description": finding.summary},
        "products": [{"@id": f"pkg:generic/{quote(project, safe='')}", "subcomponents": [component]}],
        "status": STATUSES[finding.verdict],
        "status_notes": reason,
    }
    if finding.verdict == "unreachable":
        return statement | {"justification": "vulnerable_code_not_in_execute_path", "impact_statement": reason}
    return statement | {"action_statement": finding.remedy} if finding.verdict == "reachable" else statement
