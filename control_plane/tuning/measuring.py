"""What success means for each kind of task."""

from collections.abc import Callable
from typing import Any

from pydantic import JsonValue

from control_plane.tuning.report import Measure
from control_plane.views import JobView
from stage_runner.contracts.audit import AuditResult
from stage_runner.contracts.coverage import Ratio
from stage_runner.contracts.function import HarnessResult
from stage_runner.contracts.investigation import AskResult
from stage_runner.contracts.livepatch import LivepatchResult
from stage_runner.contracts.summary import FuzzResult


def measure(job: JobView, expected: JsonValue) -> Measure:
    """Where a case says what it expects, that decides its success."""
    found = MEASURES[job.kind](job, job.result) if job.result else Measure(success=False)
    if job.error:
        found.success, found.reason = False, f"{job.error.code}: {job.error.message}"
    elif expected is not None:
        found.success = fits(job.result, expected)
        found.score, found.reason = (found.score, "") if found.success else (0, "The result is not what was expected.")
    if job.model:
        found.tokens, found.cost = job.model.tokens, job.model.cost
    found.seconds = round(job.elapsed_seconds, 2)
    return found


def fits(value: Any, pattern: Any) -> bool:
    """An object fits when the named fields do, and a list when it has something that fits each item."""
    if isinstance(pattern, dict):
        return isinstance(value, dict) and all(name in value and fits(value[name], pattern[name]) for name in pattern)
    if isinstance(pattern, list) and pattern:
        return isinstance(value, list) and all(any(fits(each, wanted) for each in value) for wanted in pattern)
    return bool(value == pattern)


def _fuzz(job: JobView, stored: dict[str, Any]) -> Measure:
    result = FuzzResult.model_validate(stored)
    repairs = sum(stage.stage == "fix-harness" for stage in job.stages)
    return _measure(result.executions > 0, _share(result.coverage.branches), repairs, "Nothing was executed.")


def _harness(_: JobView, stored: dict[str, Any]) -> Measure:
    result = HarnessResult.model_validate(stored)
    return _measure(result.run.status == "success", _share(result.function_coverage), result.retries, result.run.detail)


def _audit(_: JobView, stored: dict[str, Any]) -> Measure:
    findings = AuditResult.model_validate(stored).findings
    unknown = sum(finding.verdict == "unknown" for finding in findings)
    return _measure(not unknown, 1 - unknown / max(len(findings), 1), 0, f"{unknown} left unknown.")


def _livepatch(job: JobView, stored: dict[str, Any]) -> Measure:
    patches = LivepatchResult.model_validate(stored).patches
    wanted = "verified" if job.spec is None or job.spec.verify else "built"
    failed = [patch for patch in patches if patch.outcome != wanted]
    reason = failed[0].reason or failed[0].outcome if failed else "No fix was tried."
    score = 1 - len(failed) / len(patches) if patches else 0
    return _measure(score == 1, score, sum(patch.retries for patch in patches), reason)


def _ask(_: JobView, stored: dict[str, Any]) -> Measure:
    result = AskResult.model_validate(stored)
    refusals = sum(action.kind == "refused" for action in result.trace)
    return _measure(result.support == "checked", result.support == "checked", refusals, f"It was {result.support}.")


def _measure(success: bool, score: float, retries: int, otherwise: str) -> Measure:
    return Measure(success=success, score=score, retries=retries, reason="" if success else otherwise)


def _share(ratio: Ratio) -> float:
    return ratio.covered / ratio.total if ratio.total else 0


MEASURES: dict[str, Callable[[JobView, dict[str, Any]], Measure]] = {
    "fuzz": _fuzz,
    "harness": _harness,
    "audit": _audit,
    "livepatch": _livepatch,
    "ask": _ask,
}
