"""`plan`: score the public functions, and choose the harnesses."""

from stage_runner.context import StageContext
from stage_runner.contracts.harnesses import PlanOutput, PlanParams
from stage_runner.contracts.plan import ExecutionPlan
from stage_runner.documents import load_or_empty
from stage_runner.synthesis.candidates import find_candidates
from stage_runner.synthesis.changes import favour_changed_code
from stage_runner.synthesis.knowledge import Knowledge
from stage_runner.synthesis.plan_files import write_plan, write_understanding
from stage_runner.synthesis.planning import describe_targets, plan_harnesses


def run(context: StageContext, params: PlanParams) -> PlanOutput:
    folder = context.folder
    knowledge = Knowledge.of(folder)
    if params.round == 1:
        write_understanding(folder, knowledge.catalog.api)
    earlier = load_or_empty(folder.execution_plan, ExecutionPlan)
    candidates = find_candidates(knowledge)
    plan = plan_harnesses(knowledge, candidates, earlier)
    favour_changed_code(folder, knowledge, candidates, plan, context.request.spec.changes)
    write_plan(folder, knowledge, plan, describe_targets(knowledge, candidates, plan))
    # A killed attempt may have stored this very plan, so compare with what was written from one.
    written = {path.stem for path in folder.harnesses.glob("*.c*")}
    changed = plan != earlier or not written.issuperset(harness.name for harness in plan.harnesses)
    return PlanOutput(harnesses=len(plan.harnesses), changed=changed)
