"""What a reader must know before relying on a verdict, in the same words in every format."""

from stage_runner.contracts.audit import AuditFinding, AuditResult, Dependency

BY_MODEL = "A model decided this, and Harrow checked its evidence."
TESTS_ONLY = "Only the project's tests lead to it."


def with_dependencies(result: AuditResult) -> list[tuple[AuditFinding, Dependency]]:
    dependencies = {(each.name, each.version): each for each in result.dependencies}
    return [(finding, dependencies[finding.package, finding.version]) for finding in result.findings]


def grounds(finding: AuditFinding, dependency: Dependency) -> str:
    sentences = [
        finding.reason,
        finding.decided_by == "model" and BY_MODEL,
        finding.tests_only and TESTS_ONLY,
        dependency.assumed and f"The version is not pinned: {dependency.version} is {dependency.assumed}.",
    ]
    return " ".join(each for each in sentences if isinstance(each, str) and each)
