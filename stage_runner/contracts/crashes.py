"""Crashes, from first sight to a verdict."""

from typing import Literal

from stage_runner.contracts.base import Model, Name

Verdict = Literal["real_bug", "false_positive", "unknown"]


class Finding(Model):
    id: Name
    verdict: Verdict
    crash_type: str
    function: str | None = None
    file: str | None = None
    line: int | None = None


class CrashBatch(Model):
    crashes: list[Name]


class TriageOutput(Model):
    harness_bugs: list[Name] = []
    suspects: list[Name] = []


class FixOutput(Model):
    changed: list[Name] = []


class CrashAnalysisOutput(Model):
    findings: list[Finding] = []
