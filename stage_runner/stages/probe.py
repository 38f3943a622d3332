"""`probe`: learn who owns what, and what callers must not do, by running each public function."""

from stage_runner.context import StageContext
from stage_runner.contracts.declaration import NoParams
from stage_runner.contracts.harnesses import ProbeOutput
from stage_runner.contracts.library import LibraryBuild
from stage_runner.contracts.plan import ExecutionPlan
from stage_runner.documents import load
from stage_runner.synthesis.probing.probe import probe_library


def run(context: StageContext, params: NoParams) -> ProbeOutput:
    folder = context.folder
    build, plan = load(folder.build_strategy, LibraryBuild), load(folder.execution_plan, ExecutionPlan)
    return ProbeOutput(functions=len(probe_library(folder, build, plan, context.seconds_left).effects))
