"""Putting the agent's conclusions into an audit's findings."""

from stage_runner.contracts.audit import AuditFinding
from stage_runner.contracts.folder import TaskFolder
from stage_runner.contracts.investigation import AgentFolder, Conclusion, Conclusions
from stage_runner.documents import load_or_empty

Key = tuple[str, str, str]


def apply(folder: TaskFolder, findings: list[AuditFinding]) -> list[AuditFinding]:
    """Only what analysis left unknown can change."""
    concluded = {key_of(each): each for each in load_or_empty(AgentFolder(folder).conclusions, Conclusions).conclusions}
    return [
        _with(finding, concluded[key_of(finding)])
        if finding.verdict == "unknown" and key_of(finding) in concluded
        else finding
        for finding in findings
    ]


def key_of(each: AuditFinding | Conclusion) -> Key:
    return each.package, each.version, each.id


def _with(finding: AuditFinding, conclusion: Conclusion) -> AuditFinding:
    if conclusion.verdict == "unknown":
        return finding
    changes = {name: getattr(conclusion, name) for name in ("verdict", "reason", "evidence", "tests_only")}
    grounds = "not_called" if conclusion.verdict == "unreachable" else None
    return finding.model_copy(update={**changes, "doubts": [], "grounds": grounds, "decided_by": "model"})
