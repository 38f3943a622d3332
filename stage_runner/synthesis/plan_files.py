"""The plan as files, for programs and for people."""

from stage_runner.contracts.api import Api
from stage_runner.contracts.folder import TaskFolder
from stage_runner.contracts.library import LibraryBuild
from stage_runner.contracts.plan import ExecutionPlan, RepoUnderstanding, Target, Targets
from stage_runner.documents import load, save, write_atomically
from stage_runner.seeds.samples import find_samples
from stage_runner.synthesis.knowledge import Knowledge
from stage_runner.synthesis.rendering import template

MAX_LISTED = 25


def write_understanding(folder: TaskFolder, api: Api) -> None:
    build = load(folder.build_strategy, LibraryBuild)
    understanding = RepoUnderstanding(
        build_system=build.build_system,
        languages=sorted({unit.language for unit in build.units}),
        public_headers=[header.include for header in api.headers],
        public_functions=len(api.functions),
        samples={group.format: len(group.paths) for group in find_samples(folder)},
    )
    save(folder.fuzz / "repo_understanding.json", understanding)


def write_plan(folder: TaskFolder, knowledge: Knowledge, plan: ExecutionPlan, targets: list[Target]) -> None:
    entries = {knowledge.catalog.calls[harness.entry].function.symbol for harness in plan.harnesses if harness.entry}
    save(folder.targets, Targets(targets=targets))
    save(folder.fuzz / "selected_targets.json", Targets(targets=[each for each in targets if each.symbol in entries]))
    text = template("plan.md.j2").render(
        harnesses=plan.harnesses,
        candidates=[each for each in targets if each.score][:MAX_LISTED],
        left_out=[each for each in targets if each.left_out],
        total=len(targets),
        code=lambda text: "`" + " ".join(text.replace("`", "'").replace("|", "\\|").split()) + "`",
        prose=lambda text: " ".join(text.replace("|", "\\|").replace("<", "&lt;").split()),
    )
    write_atomically(folder.fuzz / "PLAN.md", text.encode())
    save(folder.execution_plan, plan)
