"""What the agent is told of a finding before it reads anything."""

from stage_runner.contracts.audit import AuditFinding, Step
from stage_runner.investigation.code import Code

MAX_SYMBOLS = 6
MAX_DOUBTS = 8
SYMBOL_LINES = 20


def sections_for(code: Code, finding: AuditFinding) -> dict[str, str]:
    names = ", ".join([finding.id, *finding.aliases])
    symbols = sorted(finding.symbols, key=lambda symbol: symbol.confidence != "likely")
    shown = [
        f"{symbol.name} ({symbol.kind}, {symbol.confidence}): {'; '.join(symbol.reasons)}\n"
        + code.excerpt(symbol.path, symbol.line, 0, SYMBOL_LINES)
        for symbol in symbols[:MAX_SYMBOLS]
    ]
    shown += [f"{symbol.name} ({symbol.confidence}) {symbol.path}:{symbol.line}" for symbol in symbols[MAX_SYMBOLS:]]
    analysis = [f"Verdict: {finding.verdict}. {finding.reason}", _path("Its evidence:", finding.evidence)]
    for doubt in finding.doubts[:MAX_DOUBTS]:
        analysis.append(f"Doubt ({doubt.kind}): {doubt.reason}")
        analysis.append(code.excerpt(doubt.at.path, doubt.at.line) if doubt.at else "")
        analysis.append(_path("Certain calls that lead there:", doubt.path))
    return {
        "advisory": f"{names} in {finding.package} {finding.version}\n{finding.summary}\n\n{finding.details}",
        "vulnerable_code": "\n\n".join(shown) or "It could not be located.",
        "analysis": "\n".join(filter(None, analysis)),
    }


def _path(heading: str, steps: list[Step]) -> str:
    lines = [f"  {step.path}:{step.line} {step.function}: {step.code} ({step.note})" for step in steps]
    return "\n".join([heading, *lines]) if steps else ""
