"""Every stage, with its trust class and the models that it takes and gives."""

from dataclasses import dataclass
from typing import Generic, TypeVar

from stage_runner.contracts import coverage, crashes, fuzzing, harnesses, library, source, summary
from stage_runner.contracts.base import Model
from stage_runner.contracts.stage import TrustClass

Params = TypeVar("Params", bound=Model)
Output = TypeVar("Output", bound=Model)


class NoParams(Model):
    pass


@dataclass(frozen=True)
class Stage(Generic[Params, Output]):
    name: str
    params: type[Params]
    output: type[Output]
    trust: TrustClass = "execute"


INIT = Stage("init", NoParams, source.InitOutput, "fetch")
ANALYSIS = Stage("analysis", NoParams, library.AnalysisOutput)

PLAN = Stage("plan", harnesses.PlanParams, harnesses.PlanOutput)
SYNTHESIZE = Stage("synthesize", NoParams, harnesses.SynthesizeOutput)
BUILD = Stage("build", harnesses.BuildParams, harnesses.BuildOutput)
PROBE = Stage("probe", NoParams, harnesses.ProbeOutput)

RUN = Stage("run", fuzzing.RunParams, fuzzing.RunOutput)

COVERAGE_ANALYSIS = Stage("coverage-analysis", coverage.CoverageAnalysisParams, coverage.CoverageAnalysisOutput)
PER_INPUT_REPLAY = Stage("per-input-replay", NoParams, coverage.ReplayOutput)
IMPROVE_HARNESS = Stage("improve-harness", coverage.ImproveParams, coverage.ImproveOutput)

CRASH_TRIAGE = Stage("crash-triage", crashes.CrashBatch, crashes.TriageOutput)
FIX_HARNESS = Stage("fix-harness", crashes.CrashBatch, crashes.FixOutput)
RE_BUILD = Stage("re-build", crashes.CrashBatch, crashes.RebuildOutput)
RE_RUN = Stage("re-run", crashes.CrashBatch, crashes.CrashBatch)
CRASH_ANALYSIS = Stage("crash-analysis", crashes.CrashBatch, crashes.CrashAnalysisOutput)
REPRO = Stage("repro", crashes.ReproParams, crashes.ReproResult)

REPORT = Stage("report", summary.ReportParams, summary.FuzzResult)

STAGES = {stage.name: stage for stage in list(globals().values()) if isinstance(stage, Stage)}
