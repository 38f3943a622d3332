"""Bringing the harnesses in fuzz/harnesses up to date with the plan and with what is known."""

from stage_runner.contracts.folder import TaskFolder
from stage_runner.contracts.harnesses import Harness, HarnessIndex
from stage_runner.contracts.library import Language, LibraryBuild
from stage_runner.contracts.plan import ExecutionPlan, PlannedHarness
from stage_runner.documents import load, load_or_empty, save
from stage_runner.synthesis.compiling import prune
from stage_runner.synthesis.knowledge import Knowledge
from stage_runner.synthesis.rendering import SUFFIXES, install_support, render_harness, write_if_changed
from stage_runner.toolchain.existing import existing_harnesses

MAX_INPUT_LENGTH = {"pipeline": 8192, "sequence": 12288}


def write_harnesses(folder: TaskFolder, knowledge: Knowledge) -> list[Harness]:
    """Returns those that are new or have changed. They stay `written` until `build` has been through them."""
    plan, index = load(folder.execution_plan, ExecutionPlan), load_or_empty(folder.harness_index, HarnessIndex)
    unusable = set(knowledge.catalog.calls) - {call.key for call in knowledge.usable}
    plan.harnesses = [planned for planned in plan.harnesses if prune(planned, knowledge, unusable)]
    install_support(folder.harnesses)
    known = {harness.name: harness for harness in index.harnesses}
    if not known:
        known = {
            harness.name: harness for harness in existing_harnesses(folder, load(folder.build_strategy, LibraryBuild))
        }
    changed = []
    for planned in plan.harnesses:
        earlier = known.get(planned.name)
        if earlier and earlier.status == "dropped":
            continue
        source = render_harness(planned, knowledge.catalog, knowledge.step_of)
        path = folder.harnesses / f"{planned.name}{SUFFIXES[source.language]}"
        if not earlier or not path.exists() or path.read_text() != source.text:
            known[planned.name] = _describe(planned, knowledge, source.language, str(path.relative_to(folder.root)))
            changed.append((known[planned.name], path, source.text))
    for harness in known.values():
        if harness.is_generated and all(planned.name != harness.name for planned in plan.harnesses):
            drop(folder, harness, harness.reason or "its entry can no longer be called safely")
    # The index goes first: if the stage is killed now, no changed source passes for a built one.
    save(folder.harness_index, HarnessIndex(harnesses=[*known.values()]))
    save(folder.execution_plan, plan)
    for _, path, text in changed:
        write_if_changed(path, text.encode())
    return [harness for harness, _, _ in changed]


def drop(folder: TaskFolder, harness: Harness, reason: str) -> None:
    """Its source moves out of the folder that users take away."""
    harness.status, harness.reason = "dropped", reason
    path = folder.root / harness.source
    if path.parent == folder.harnesses and path.exists():
        (dropped := folder.fuzz / "dropped").mkdir(exist_ok=True)
        harness.source = str(path.replace(dropped / path.name).relative_to(folder.root))


def _describe(planned: PlannedHarness, knowledge: Knowledge, language: Language, source: str) -> Harness:
    calls = knowledge.catalog.calls
    return Harness(
        name=planned.name,
        shape=planned.shape,
        language=language,
        source=source,
        targets=[*dict.fromkeys(calls[each.call].function.name for each in planned.calls)],
        format=calls[planned.entry].function.symbol if planned.entry else planned.name,
        weight=planned.weight,
        max_len=MAX_INPUT_LENGTH[planned.shape],
    )
