"""The report for people. Whatever an advisory or a repository wrote stays text."""

import re
from collections.abc import Iterator, Sequence

from stage_runner.contracts.audit import AuditFinding, AuditResult, Step
from stage_runner.reachability.outputs.caveats import grounds, with_dependencies


def markdown_report(result: AuditResult, project: str) -> str:
    return "\n".join(_lines(result, project)) + "\n"


def _lines(result: AuditResult, project: str) -> Iterator[str]:
    yield from (f"# Audit of {_text(project)}", "", result.headline, "")
    yield f"Read: {_text(', '.join(result.dependency_files))}. Advisories: {result.advisory_data.description}."
    if result.warnings:
        yield from ("", *(f"- **Warning:** {_text(warning)}" for warning in result.warnings))
    rows = [(each.label, each.package, each.version, each.id, each.fixed_in or "no fix") for each in result.findings]
    yield from _table(("Verdict", "Package", "Version", "Advisory", "Fixed in"), rows)
    for finding, dependency in with_dependencies(result):
        yield from _finding(finding, grounds(finding, dependency))
    yield from ("", "## Dependencies")
    yield from _table(
        ("Package", "Version", "Required by", "Version assumed"),
        [
            (
                each.name,
                each.version or "not audited",
                ", ".join(["the project"] * each.direct + each.required_by),
                each.assumed or "",
            )
            for each in result.dependencies
        ],
    )


def _finding(finding: AuditFinding, reason: str) -> Iterator[str]:
    yield from ("", "## " + _text(f"{finding.id} in {finding.package} {finding.version}: {finding.label}"))
    yield from ("", _text(finding.summary), "")
    if finding.aliases:
        yield from (f"Also known as {_text(', '.join(finding.aliases))}.", "")
    if finding.severity:
        yield from (f"Severity: {_text(finding.severity)}.", "")
    yield from (f"**{finding.label.capitalize()}.** {_text(reason)}", "", _text(finding.remedy))
    if finding.verdict != "unreachable" and finding.evidence:
        yield from ("", "Call path:" if finding.verdict == "reachable" else "What is known of the path:", "")
        yield from (f"{number}. {_step(step)}" for number, step in enumerate(finding.evidence, 1))
    if finding.symbols:
        yield from ("", "Vulnerable code:", "")
    for symbol in finding.symbols:
        reasons = _text("; ".join(symbol.reasons))
        yield f"- {_code(symbol.name)} at {_code(f'{symbol.file}:{symbol.line}')} ({symbol.confidence}): {reasons}"


def _step(step: Step) -> str:
    return f"{_code(f'{step.file}:{step.line}')} {_text(step.note)}" + (f": {_code(step.code)}" if step.code else "")


def _table(headings: tuple[str, ...], rows: Sequence[tuple[str, ...]]) -> Iterator[str]:
    if rows:
        yield from ("", f"| {' | '.join(headings)} |", "|" + "---|" * len(headings))
        yield from (f"| {' | '.join(map(_text, row))} |" for row in rows)


def _text(content: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&#~]", r"\\\g<0>", " ".join(content.split()))


def _code(content: str) -> str:
    content = " ".join(content.split())
    fence = "`" * (max(map(len, re.findall("`+", content)), default=0) + 1)
    return f"{fence} {content} {fence}" if len(fence) > 1 else f"`{content}`"
