"""Questions about what fuzzing has not reached, and the gates for plans and seeds."""

from collections import Counter
from pathlib import Path

from skills.plan.schema import Answer as Plan
from skills.plan.schema import Target
from skills.write_seeds.schema import Answer as Seeds
from stage_runner.consulting.questions import question_id
from stage_runner.contracts.api import Function
from stage_runner.contracts.coverage import BlockedBranch, Frontier
from stage_runner.contracts.harnesses import Harness
from stage_runner.contracts.library import Language
from stage_runner.contracts.plan import Targets
from stage_runner.contracts.proposals import Draft, Matter
from stage_runner.coverage.frontier import write_frontier
from stage_runner.crashes.syntax import read_source
from stage_runner.documents import load_or_empty
from stage_runner.knowledge.warnings import hostile_input_warning
from stage_runner.proposals.briefing import signature
from stage_runner.proposals.desk import Desk
from stage_runner.proposals.harnesses import ask_for_repair, new_name

MAX_WAVES = 12
MAX_BARREN_WAVES = 3  # in a row
MAX_TARGETS = 3  # of one plan
MAX_BROKEN = 2  # of the repository's own harnesses, in one wave
BRANCHES_FOR_SEEDS = 8
OTHER_BRANCHES = 4
LISTED_FUNCTIONS = 150


def judge_seeds(desk: Desk) -> None:
    for matter, answer in desk.answered(Seeds):
        harness, seeds = desk.harness(matter.subject), [seed.data for seed in answer.seeds if seed.data]
        if not harness or not seeds or harness.name not in desk.trials.taken_by:
            desk.reject(matter, "There was no seed to try.")
            continue
        before = desk.trials.branches_covered
        kept = desk.trials.keep_useful("model", harness.name, (seed[: harness.max_len] for seed in seeds))
        gained = desk.trials.branches_covered - before
        if kept:
            desk.keep(matter, f"{len(kept)} of {len(seeds)} seeds take branches new to {harness.name}.", gained)
            desk.improved = True
        else:
            desk.reject(matter, f"None of {len(seeds)} seeds takes a new branch.")


def judge_plans(desk: Desk) -> None:
    """A target is confirmed before a harness is asked for."""
    for matter, answer in desk.answered(Plan):
        chosen: list[str] = []
        objections = []
        for target in answer.targets:
            function = desk.briefing.function_named(target.function)
            if objection := _objection_to_target(desk, function):
                objections.append(f"{target.function[:60]} {objection}.")
            elif function and len(chosen) < MAX_TARGETS:
                chosen.append(function.name)
                _ask_for_harness(desk, function, target, matter.wave)
        if chosen:
            desk.keep(matter, " ".join([f"Targets: {', '.join(chosen)}.", *objections]))
        else:
            desk.reject(matter, " ".join(objections) or "It names no target.")


def ask_about_coverage(desk: Desk) -> None:
    """A wave follows at once on one that paid. Otherwise it waits for the next round, and soon there is none."""
    ledger = desk.ledger
    waves = len(ledger.wave_rounds)
    paid = max((matter.wave for matter in ledger.matters if matter.branches_gained), default=0)
    under_way = any(matter.wave and matter.status == "asked" for matter in ledger.matters)
    too_soon = paid < waves and ledger.wave_rounds[-1] >= desk.params.round
    if under_way or too_soon or waves >= MAX_WAVES or waves - paid >= MAX_BARREN_WAVES:
        return
    ledger.wave_rounds.append(desk.params.round)
    frontier = write_frontier(desk.trials.measurement) if desk.index.ready else Frontier()
    # The frontier has not seen the harnesses that were adopted a moment ago.
    blocked = [
        branch
        for branch in frontier.blocked
        if branch.nearest and not branch.is_defensive and not desk.trials.taken[branch.id]
    ]
    _ask_for_seeds(desk, blocked, waves + 1)
    _ask_for_way_past(desk, blocked, waves + 1)
    _ask_for_plan(desk, frontier, waves + 1)
    _ask_to_repair_own_harnesses(desk, waves + 1)


def _objection_to_target(desk: Desk, function: Function | None) -> str:
    if function is None:
        return "is not a public function of this build"
    if function.hazards:
        return f"is not safe to fuzz ({function.hazards[0]})"
    if hostile_input_warning(function.doc):
        return "is documented as not for untrusted input"
    return "has been tried" if function.name in _planned(desk) else ""


def _planned(desk: Desk) -> set[str]:
    return {matter.draft.target for matter in desk.ledger.matters if matter.draft and matter.skill == "synthesize"}


def _ask_for_harness(desk: Desk, function: Function, target: Target, wave: int) -> None:
    briefing = desk.briefing
    functions = [function.name, *(helper.name for helper in map(briefing.function_named, target.helpers) if helper)]
    name = new_name(desk, function.name)
    draft = Draft(name=name, language=_language(desk, functions), target=function.name, functions=functions)
    defined = read_source(desk.bench.sources.tree / function.file).functions if function.file else []
    starts = [(function.file, each.first_line) for each in defined if each.name == function.short_name]
    desk.pose(
        Matter(question=question_id("synthesize", name), skill="synthesize", draft=draft, wave=wave),
        assignment=briefing.assignment(draft, f"Approach: {target.approach}"),
        declarations=briefing.declarations(functions),
        source=briefing.excerpts(starts[:2], before=10, after=120),
        usage=briefing.usage(function),
    )


def _language(desk: Desk, functions: list[str]) -> Language:
    of_header = {header.include: header.language for header in desk.bench.api.headers}
    return "c++" if any(of_header.get(desk.briefing.functions[name].header) == "c++" for name in functions) else "c"


def _ask_for_plan(desk: Desk, frontier: Frontier, wave: int) -> None:
    functions, planned = desk.briefing.functions, _planned(desk)
    reasons = {each.name: f"about {each.behind} branches behind it; {each.reason}" for each in frontier.unreached}
    if not desk.index.ready:
        reasons = {each.function: each.left_out for each in load_or_empty(desk.folder.targets, Targets).targets}
    # One that is called may still have much that no call has reached.
    reasons |= {
        name: "it is called, but there is uncovered code behind it"
        for name, wanted in frontier.wanted_calls.items()
        if wanted and name not in reasons
    }
    worthy = [name for name in reasons if name not in planned and not _objection_to_target(desk, functions.get(name))]
    if not worthy:
        return
    desk.pose(
        Matter(question=question_id("plan", wave), skill="plan", wave=wave),
        harnesses="\n".join(f"{each.name}: {', '.join(each.targets[:12])}" for each in desk.index.ready),
        uncovered="\n".join(f"{signature(functions[name])} // {reasons[name]}" for name in worthy[:LISTED_FUNCTIONS]),
        covered=", ".join(name for name in functions if name not in reasons),
        earlier="\n".join(
            f"{matter.draft.target}: {matter.detail}"
            for matter in desk.ledger.matters
            if matter.draft and matter.detail
        ),
    )


def _ask_for_seeds(desk: Desk, blocked: list[BlockedBranch], wave: int) -> None:
    """For the harness, of those that take their input as it is, that reaches the most blocked code."""
    readers = [each for each in desk.index.ready if each.shape != "sequence" and each.name in desk.trials.taken_by]
    asked = Counter(matter.subject for matter in desk.ledger.matters if matter.skill == "write_seeds")

    def reached(harness: Harness) -> list[BlockedBranch]:
        return [branch for branch in blocked if desk.trials.taken_by[harness.name][branch.id ^ 1]]

    def promise(harness: Harness) -> float:
        return sum(branch.behind for branch in reached(harness)) / (1 + asked[harness.name]) ** 2

    if not (harness := max(readers, key=promise, default=None)):
        return
    if not (branches := reached(harness)[asked[harness.name] * BRANCHES_FOR_SEEDS :][:BRANCHES_FOR_SEEDS]):
        return
    briefing = desk.briefing
    entry = next((each for each in desk.bench.api.functions if each.symbol == harness.format), None)
    desk.pose(
        Matter(question=question_id("seeds", wave, harness.name), skill="write_seeds", subject=harness.name, wave=wave),
        assignment=briefing.documented(entry) if entry else briefing.harness(harness),
        blocked=briefing.blocked(branches),
        source=briefing.excerpts(((branch.file, branch.line) for branch in branches), before=25, after=10),
        inputs=briefing.nearest_inputs(branches),
        sample=briefing.sample(),
    )


def _ask_for_way_past(desk: Desk, blocked: list[BlockedBranch], wave: int) -> None:
    def question(branch: BlockedBranch) -> str:
        return question_id("improve", branch.line, branch.function)

    branch = next((branch for branch in blocked if not desk.history_of(question(branch))), None)
    if not branch or not (parent := desk.harness(branch.nearest[0].harness)):
        return
    briefing, target = desk.briefing, branch.function.partition("(")[0]
    functions = [name for name in dict.fromkeys([target, *parent.targets[:12]]) if name in briefing.functions]
    name = new_name(desk, f"past_{target}")
    draft = Draft(
        name=name, language=parent.language, target=target, functions=functions, parent=parent.name, branch=branch.id
    )
    others = [other for other in blocked if other.function == branch.function and other is not branch]
    desk.pose(
        Matter(question=question(branch), skill="improve_harness", draft=draft, wave=wave),
        assignment=briefing.assignment(draft),
        blocked=briefing.blocked([branch, *others[:OTHER_BRANCHES]]),
        source=briefing.excerpts([(branch.file, branch.line)], before=80, after=50),
        harness=briefing.harness(parent),
        declarations=briefing.declarations(functions),
    )


def _ask_to_repair_own_harnesses(desk: Desk, wave: int) -> None:
    """The repository's file is never edited: the repaired copy is a new harness."""
    tried = {matter.draft.parent for matter in desk.ledger.matters if matter.draft}
    broken = [
        harness
        for harness in desk.index.harnesses
        if harness.shape == "existing" and harness.reason.startswith("it does not build") and harness.name not in tried
    ]
    for harness in broken[:MAX_BROKEN]:
        name = new_name(desk, Path(harness.source).stem)
        draft = Draft(name=name, language=harness.language, target="", parent=harness.name, repairs=1)
        ask_for_repair(desk, draft, desk.briefing.harness(harness), harness.reason, wave)
