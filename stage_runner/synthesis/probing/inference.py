"""From a call's experiments to its effects, and to the guards under which they always hold."""

from collections import Counter

from stage_runner.contracts.ownership import Effects, Made, ObjectUse, Outcome
from stage_runner.synthesis import words
from stage_runner.synthesis.calls import Call, Catalog
from stage_runner.synthesis.priors import expected_effects, is_mutable, is_view, may_change
from stage_runner.synthesis.probing.experiments import Experiment
from stage_runner.synthesis.probing.properties import Property
from stage_runner.synthesis.steps import EVERY_OUTCOME, has_outcome
from stage_runner.synthesis.traces import Slot

MAX_EXCLUSIONS = 24
# Trouble in so few experiments comes from the data, not from how the function was called. Fuzzing judges it.
RARE = 0.04
Fact = tuple[object, ...]


def infer_effects(
    call: Call, catalog: Catalog, experiments: list[Experiment], properties: list[Property]
) -> tuple[Effects | None, str]:
    """The effects that the sound experiments show, and the trouble that no guard keeps out."""
    made = comparable(experiments)
    refused: dict[Property, set[int]] = {}
    while (bad := troubled(made)) and sum(map(len, refused.values())) < MAX_EXCLUSIONS:
        if not (choice := _best_exclusion(made, bad, properties)):
            break
        chosen, value = choice
        refused.setdefault(chosen, set()).add(value)
        made = [each for each in made if chosen.value_in(each) != value]
    good = [each for each in made if each not in bad]
    trouble = (
        _describe(next(iter(bad))) if len(bad) > RARE * len(made) else "" if good else "no probe met its preconditions"
    )
    if not good:
        return None, trouble
    effects = _summarise(call, catalog, good)
    for chosen, values in refused.items():
        chosen.restrict(effects, {seen for seen in map(chosen.value_in, good) if seen is not None}, values)
    return effects, trouble


def comparable(experiments: list[Experiment]) -> list[Experiment]:
    """Those that were made, and that gave away nothing which was only borrowed."""
    made = [each for each in experiments if each.ending != "skipped"]
    moved = {position for each in made if each.ending == "clean" for position in each.gone}
    return [each for each in made if all(map(each.owns, moved))]


def _facts(experiment: Experiment) -> dict[Fact, bool]:
    """What must be the same in all experiments, as the harness cannot see it."""
    facts: dict[Fact, bool] = {}
    traced, outcome = experiment.traced, experiment.outcome
    if experiment.ending != "clean" or not traced or not traced.heap or traced.escaped:
        return facts
    # An object that is handed back may have been lent, or taken and returned: the two look the same.
    handed_back = _handed_back(experiment)
    for position, slot in experiment.slot_of.items():
        if position in handed_back.values():
            continue
        if experiment.owns(position):
            # Destroying the caller's own struct once more shows nothing unless it held memory.
            is_storage = position in experiment.recipes and experiment.recipes[position].kind.storage
            if slot not in experiment.destroyed or not is_storage:
                facts["gone", position, outcome] = slot not in experiment.destroyed
        else:
            facts["adopted", position, outcome] = slot in experiment.destroyed
    for position, kept in zip(experiment.call.outputs, traced.kept, strict=False):
        if kept and traced.heap.slots[kept.index] in "nl" and position not in handed_back:
            facts["owned", position] = kept.index in experiment.destroyed
    return facts


def _handed_back(experiment: Experiment) -> dict[int, int]:
    """Outputs that are one of the owned arguments and needed no destroying of their own, with that argument."""
    traced = experiment.traced
    given = (
        {value.index: value.address for value in traced.values.values() if isinstance(value, Slot)} if traced else {}
    )
    return {
        output: position
        for output, kept in zip(experiment.call.outputs, traced.kept if traced else (), strict=False)
        for position, slot in experiment.slot_of.items()
        if kept
        and kept.index not in experiment.destroyed
        and experiment.owns(position)
        and given.get(slot) == kept.address
    }


def troubled(experiments: list[Experiment]) -> dict[Experiment, None]:
    """Those that crashed, leaked or hung, and those in which ownership went another way than is usual."""
    facts = {each: _facts(each) for each in experiments}
    votes = Counter(pair for found in facts.values() for pair in found.items())

    def is_odd(fact: Fact, holds: bool) -> bool:
        # A function that can take an object is meant to, however seldom the probes suited it.
        contrary = votes[fact, not holds]
        return contrary > 0 and not holds if fact[0] == "gone" else contrary + (not holds) > votes[fact, holds]

    return {
        each: None
        for each, found in facts.items()
        if each.ending != "clean" or any(is_odd(fact, holds) for fact, holds in found.items())
    }


def _best_exclusion(
    experiments: list[Experiment], bad: dict[Experiment, None], properties: list[Property]
) -> tuple[Property, int] | None:
    """A true precondition fails dependably: a guard that keeps out as much good work as trouble is chance."""
    scored = []
    for chosen in properties:
        values = {each: chosen.value_in(each) for each in experiments}
        for value in sorted({value for each in bad if (value := values[each]) is not None}):
            lost = [each for each in experiments if values[each] == value and each not in bad]
            removed, work_lost = sum(values[each] == value for each in bad), sum(each.is_productive for each in lost)
            if (
                len(lost) + len(bad) < len(experiments)
                and removed > work_lost
                and (removed > len(lost) or not chosen.is_last_resort)
            ):
                scored.append(((not chosen.is_last_resort, removed - len(lost) - 5 * work_lost), chosen, value))
    best = max(scored, key=lambda entry: entry[0], default=None)
    return best[1:] if best else None


def _describe(experiment: Experiment) -> str:
    what = {"clean": "did not always leave its objects with the same owner", "leak": "leaked", "timeout": "hung"}
    objects = " and ".join(recipe.origin.function.name for recipe in experiment.recipes.values())
    return f"when probed, it {what.get(experiment.ending, 'crashed')}" + (f" after {objects}" if objects else "")


def _summarise(call: Call, catalog: Catalog, good: list[Experiment]) -> Effects:
    expected = expected_effects(call, catalog)
    if catalog.types.destroys(call.function):
        return expected
    heaps = [each.traced.heap for each in good if each.traced and each.traced.heap]
    removes = call.name in words.REMOVES and any(map(is_mutable, call.objects))
    effects = Effects(
        changes=bool(call.objects) and (may_change(call) or any(heap.changed or heap.freed for heap in heaps))
    )
    facts = {fact: holds for each in good for fact, holds in _facts(each).items()}
    outcomes: list[Outcome] = sorted({each.outcome for each in good})
    for position, kind in zip((argument.position for argument in call.objects), call.needs, strict=True):
        use = ObjectUse(
            gone_when=[outcome for outcome in outcomes if facts.get(("gone", position, outcome))],
            adopted_when=[outcome for outcome in outcomes if facts.get(("adopted", position, outcome))],
            pinned=any(position in each.pinned for each in good) and not _destroyed_with_parent(call),
            spent=any(_freed_borrowed(each, position) or (each.spends and position in each.recipes) for each in good),
        )
        # A function that takes an object even when it fails is sure to take it when it succeeds.
        use.gone_when = (
            EVERY_OUTCOME if "negative" in use.gone_when or (use.gone_when and kind.storage) else use.gone_when
        )
        use.whole = bool(use.gone_when)
        use.pinned &= not use.gone_when
        effects.uses |= {position: use} if use != ObjectUse() else {}
    for position, made in call.outputs.items():
        destroyer = made.destructor.function if made and made.destructor else None
        counted = destroyer is not None and destroyer.short_name in words.RELEASES
        owned = facts.get(
            ("owned", position), expected.made[position].owned and (counted or not _is_static(good, position))
        )
        if lenders := {at for each in good for output, at in _handed_back(each).items() if output == position}:
            owned = all(effects.uses.get(at, ObjectUse()).gone_when for at in lenders)
        # An old object that was not taken out of its container is one more reference to it.
        shares = any(heap.sharing for heap in heaps) or (
            _is_old(good, position)
            and not removes
            and call.outputs[position] is not None
            and not call.has_role("storage_out")
        )
        effects.made[position] = Made(owned=owned and not is_view(call, position), shares=shares and owned)
    if (dead := {each.outcome for each in good if "f" in _states(each)}) and has_outcome(call):
        effects.succeeds_when = [outcome for outcome in EVERY_OUTCOME if outcome not in dead]
    return effects


def _destroyed_with_parent(call: Call) -> bool:
    return any(kind and kind.destructor and kind.destructor.needs_parent for kind in call.outputs.values())


def _states(experiment: Experiment, position: int | None = None) -> set[str]:
    traced = experiment.traced
    kept = zip(experiment.call.outputs, traced.kept, strict=False) if traced else ()
    return {
        traced.heap.slots[slot.index] for at, slot in kept if slot and traced and traced.heap and position in (None, at)
    }


def _is_static(experiments: list[Experiment], position: int) -> bool:
    return any("s" in _states(each, position) for each in experiments)


def _is_old(experiments: list[Experiment], position: int) -> bool:
    return any("l" in _states(each, position) for each in experiments)


def _freed_borrowed(experiment: Experiment, position: int) -> bool:
    heap = experiment.traced and experiment.traced.heap
    return bool(heap and not experiment.owns(position) and heap.slots[experiment.slot_of[position]] == "f")
