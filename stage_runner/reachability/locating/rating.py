"""How probable it is that each change of a fixed release is the fix, and that none of them is."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from stage_runner.reachability.flow.program import Package
from stage_runner.reachability.locating import difference
from stage_runner.reachability.locating.clues import Clues
from stage_runner.reachability.locating.difference import Change
from stage_runner.reachability.locating.outline import Definition
from stage_runner.reachability.locating.wording import Wording

# Logarithms of odds, as `python -m benchmarks.audit.locating --fit` prints them.
WEIGHTS: dict[str, float] = {
    "added": -0.5,
    "adds a check": 0.1,
    "adds a refusal": 0.5,
    "alters a pattern": 1.3,
    "aside": -0.7,
    "class named": 1.0,
    "could have the weakness": 0.7,
    "cures the weakness": 1.5,
    "described": 0.5,
    "gains nothing": -0.8,
    "had a rare name": 0.6,
    "handles text": 0.3,
    "has a name": -0.1,
    "helper of named": 1.7,
    "module named": 2.2,
    "named": 1.4,
    "not a function": -0.2,
    "only logs": -0.4,
    "only rewrites": -0.6,
    "only text": -1.3,
    "part of a sweep": -1.2,
    "removed": -1.3,
    "size": -0.9,
    "speaks of security": 0.8,
    "words of its class": 1.5,
    "words of its code": 1.1,
    "words of its module": 1.1,
    "words of its name": 0.6,
    "words of the change": 1.3,
    "words that it gains": 1.2,
    "a compiled fault": 0.7,
    "a long text": 0.3,
    "another language": 0.8,
    "elsewhere": -0.3,
    "many changes": 0.9,
    "names code": 0.2,
    "pages changed": 0.6,
}
REASONS = {
    "named": "the advisory names it",
    "class named": "the advisory names its class",
    "module named": "the advisory names its module",
    "helper of named": "code that the advisory names calls it",
    "had a rare name": "it uses a name that the advisory gives",
    "cures the weakness": "the change is of the kind that cures such a fault",
    "speaks of security": "the change speaks of security",
}
PAGES = (".js", ".html", ".htm", ".pt", ".tpl", ".j2", ".jinja", ".dtml", ".js.gz")


@dataclass(frozen=True)
class Evidence:
    changes: dict[Change, dict[str, float]]
    elsewhere: dict[str, float]  # that the fix is in other files, or in another release than the record says
    shared_words: dict[Change, list[str]]

    @classmethod
    def of(cls, wording: Wording, named: list[Definition], before: Package, after: Package) -> "Evidence":
        changes = difference.changes(before, after)
        clues, is_compiled = Clues(wording, changes, before, named), before.release.has_native_code
        has_pages = any(file.endswith(PAGES) for file in difference.changed_data_files(before, after))
        elsewhere: dict[str, float] = {
            "elsewhere": 1,
            "many changes": math.log(max(len(changes), 1)),
            "a long text": math.log1p(len(wording.words)) - 3,
            "a compiled fault": is_compiled and wording.speaks_of_native_code,
            "another language": wording.speaks_of_other_code,
            "pages changed": has_pages and any("scripting" in each.name for each in wording.weaknesses),
            "names code": bool(named),
        }
        return cls(
            {each: clues.of(each) for each in changes}, elsewhere, {each: clues.shared_words(each) for each in changes}
        )

    def reason(self, change: Change) -> str:
        clues, shared = self.changes[change], ", ".join(self.shared_words[change][:4])
        reasons = [*(text for name, text in REASONS.items() if clues[name])][:1]
        return " and ".join([*reasons, *[f"it shares the words {shared} with the advisory"] * bool(shared)])

    def shares(self, weights: Mapping[str, float] = WEIGHTS) -> tuple[dict[Change, float], float]:
        """Each change's, given that one of them is the fix, and the probability that none is."""

        def odds(clues: dict[str, float]) -> float:
            return math.exp(sum(weights.get(name, 0) * value for name, value in clues.items()))

        inside, outside = {each: odds(clues) for each, clues in self.changes.items()}, odds(self.elsewhere)
        total = sum(inside.values())
        return {each: value / total for each, value in inside.items()}, outside / (total + outside)
