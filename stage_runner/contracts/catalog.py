"""Every stage. Those of the fuzz graph are declared here, and the other kinds' beside their models."""

from types import ModuleType

from stage_runner.contracts import (
    ask,
    audit,
    coverage,
    crashes,
    function,
    fuzzing,
    harnesses,
    investigation,
    library,
    livepatch,
    proposals,
    source,
    summary,
)
from stage_runner.contracts.declaration import NoParams, Stage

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

_OTHER_KINDS: list[ModuleType] = [ask, audit, proposals, livepatch, function, investigation]

STAGES = {
    stage.name: stage
    for scope in (globals(), *map(vars, _OTHER_KINDS))
    for stage in list(scope.values())
    if isinstance(stage, Stage)
}
