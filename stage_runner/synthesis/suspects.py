"""Where no argument explains a crash: which of its calls to restrict, and how.

The aim is a rule that ends the whole kind of crash at once, at little cost in coverage. Each narrower rule that misses
costs another round.
"""

from typing import Literal

from stage_runner.contracts.ownership import Constraint
from stage_runner.contracts.plan import ExecutionPlan
from stage_runner.synthesis import words
from stage_runner.synthesis.callbacks import only_listens
from stage_runner.synthesis.calls import Call, satisfiable, union_of
from stage_runner.synthesis.knowledge import Knowledge
from stage_runner.synthesis.priors import may_change

MAX_ORDER_RULES = 3
MAX_VICTIMS = 3
FEW_MAKERS = 4
STEP = 0.08
# A call that alone leads to this share of the library is worth a finer rule than avoiding it.
VALUABLE = 0.02
# Calls that share this much of their code fail alike, so neither can stand in for the other.
TWINS = 0.8
REPEAT_OFFENCES = 2


class Suspects:
    def __init__(self, knowledge: Knowledge, plan: ExecutionPlan, calls: list[Call]) -> None:
        self.knowledge, self.calls = knowledge, calls
        self.scripts = [[each.call for each in harness.calls if each.default] for harness in plan.harnesses]
        self.essential = {key for script in self.scripts for key in script}
        self.essential |= {key for effects in knowledge.ownership.effects.values() for key in effects.prepared_by}
        piped = {each.call for harness in plan.harnesses if harness.shape == "pipeline" for each in harness.calls}
        # Those that make or use objects in a way that no pipeline vouches for.
        self.unusual = [
            call
            for call in calls
            if call.key not in self.essential
            and (call.is_guessed or self._has_stand_ins(call))
            and (
                call.key not in piped
                or call.is_guessed
                or (call.has_role("callback") and not (call.is_fed or only_listens(call.function)))
            )
        ]

    def constraint(self, crashed_in_last: bool) -> Constraint | None:
        if known := self._rule_newer_than_the_harness():
            return known
        last = self.calls[-1]
        others = [call for call in self.calls if call.key not in self.essential]
        culprit = max(reversed(self.unusual), key=lambda call: self._suspicion(call, crashed_in_last), default=last)
        before = self.calls[: len(self.calls) - 1 - self.calls[::-1].index(culprit)]
        disturbers = [
            call for call in reversed(before) if self._disturbs(call) and not self._is_scripted(call, culprit)
        ]
        options = []
        # Where one call fails after ever more others, it is that call which does not belong.
        if crashed_in_last and self._offences(last) >= MAX_VICTIMS and not self._is_valuable(last, twins_count=True):
            options.append(self._rule(last, "avoid"))
        if culprit is not last and self._disturbs(culprit) and self._changes(last) and last.key not in self.essential:
            # Much code usually means a step of a protocol, which other calls are meant to follow.
            is_a_step = culprit.reach.bit_count() > STEP * self.knowledge.catalog.whole_reach
            if is_a_step and sum(each.other == culprit.key for each in self.knowledge.constraints.all) < MAX_VICTIMS:
                options.append(self._rule(last, "not_after", culprit))
            options.append(self._rule(culprit, "freezes"))
        if self.unusual and not self._is_valuable(culprit):
            options.append(self._rule(culprit, "avoid"))
        if culprit is not last and last.key not in self.essential:
            options.append(self._rule(last, "not_after", culprit))
        if culprit is last or self._is_valuable(culprit):
            ranked = sorted(disturbers, key=lambda call: call.key in self.essential)
            # A lesser option that breaks a pipeline's own call is what has to go.
            options += [
                self._rule(call, "avoid")
                for call in ranked[:1]
                if last.key in self.essential and not self._is_valuable(call)
            ]
            options += [self._rule(culprit, "not_after", call) for call in ranked[:1]]
        last_resorts = [culprit, *sorted(others, key=lambda each: not each.objects)]
        options += [
            self._rule(call, "avoid") for call in last_resorts if call in self.unusual or not self._is_valuable(call)
        ]
        return next(filter(None, options), None)

    def _rule_newer_than_the_harness(self) -> Constraint | None:
        """One that already ends this crash."""
        constraints = self.knowledge.constraints
        rules = [rule for call in self.unusual for rule in constraints.on(call.key, "avoid")]
        for at, call in enumerate(self.calls):
            earlier = {each.key for each in self.calls[:at]}
            rules += [
                rule
                for rule in constraints.just_learned
                if (rule.kind == "not_after" and rule.call == call.key and rule.other in earlier)
                or (rule.kind == "freezes" and rule.call in earlier and self.knowledge.effects_of(call).changes)
            ]
        return next(iter(rules), None)

    def _offences(self, call: Call) -> int:
        return sum(call.key in each.involved and each.call != call.key for each in self.knowledge.constraints.all)

    def _suspicion(self, call: Call, crashed_in_last: bool) -> tuple[bool | int, ...]:
        effects = self.knowledge.effects_of(call)
        return (
            call.has_role("unsized") and crashed_in_last and call is self.calls[-1],
            any(use.pinned for use in effects.uses.values()),
            self._offences(call) * (self._changes(call) or not call.objects),
            crashed_in_last and call is self.calls[-1] and not effects.changes,
            call.has_role("callback", "unsized"),
            effects.changes and not any(use.gone_when for use in effects.uses.values()) and call is not self.calls[-1],
            effects.changes and call is not self.calls[-1],
            effects.changes,
            bool(call.objects),
        )

    def _rule(
        self, call: Call, kind: Literal["avoid", "freezes", "not_after"], other: Call | None = None
    ) -> Constraint | None:
        known = self.knowledge.constraints.on(call.key, kind)
        other_key = other.key if other else ""
        if any(each.other == other_key for each in known):
            return None
        if kind != "not_after" if call.key in self.essential else len(known) >= MAX_ORDER_RULES:
            return None
        names = ", ".join(dict.fromkeys(each.function.name for each in self.calls))
        evidence = f"It needs these calls together ({names}), which is not a plain use of the library."
        involved = sorted({each.key for each in (*self.unusual, self.calls[-1])} - self.essential)
        return Constraint(call=call.key, kind=kind, other=other_key, evidence=evidence, involved=involved)

    def _has_stand_ins(self, call: Call) -> bool:
        """A maker is suspected only where it makes one of many sorts of a thing: others depend on the rest."""
        if not call.makes or self._changes(call):
            return bool(call.objects)
        if call.is_fed and call.name in words.DECODES and not call.objects:
            return False  # what was parsed is the real thing
        is_reader = bool(call.objects) and call.name not in words.CREATES
        return is_reader or len(self.knowledge.catalog.makers_of(call.makes[0])) > FEW_MAKERS

    def _changes(self, call: Call) -> bool:
        """Probing sees what is freed or moved. A call that only reorders shows by the crashes that follow it."""
        return self.knowledge.effects_of(call).changes or (may_change(call) and self._offences(call) >= REPEAT_OFFENCES)

    def _disturbs(self, call: Call) -> bool:
        return self._changes(call) or any(made.shares for made in self.knowledge.effects_of(call).made.values())

    def _is_scripted(self, first: Call, then: Call) -> bool:
        return any(first.key in script and then.key in script[script.index(first.key) + 1 :] for script in self.scripts)

    def _is_valuable(self, call: Call, *, twins_count: bool = False) -> bool:
        avoided = {each.call for each in self.knowledge.constraints.all if each.kind == "avoid"}
        rest = [each for each in self.knowledge.usable if each is not call and each.key not in avoided]
        rest = satisfiable(rest)
        is_only_maker = any(not any(kind in each.makes for each in rest) for kind in call.makes)
        alone = (
            call.reach & ~union_of([each for each in rest if twins_count or not _are_twins(call, each)])
        ).bit_count()
        return is_only_maker or alone > VALUABLE * self.knowledge.catalog.whole_reach


def _are_twins(one: Call, other: Call) -> bool:
    return (one.reach & other.reach).bit_count() > TWINS * (one.reach | other.reach).bit_count()
