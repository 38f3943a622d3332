"""What speaks for or against a change being the fix of an advisory."""

import math
import re
from collections import Counter
from collections.abc import Iterator
from functools import cache

from stage_runner.reachability.flow.program import Package
from stage_runner.reachability.locating import usage
from stage_runner.reachability.locating.difference import Change
from stage_runner.reachability.locating.outline import WORD, Definition
from stage_runner.reachability.locating.weaknesses import REPEATING_PATTERN
from stage_runner.reachability.locating.wording import Wording, words

SECURITY_TALK = re.compile(
    r"CVE-|GHSA|secur|vulnerab|attack|malicious|exploit|unsafe|untrusted|inject|saniti[sz]|prevent|\b(re)?dos\b"
    r"|danger|not allowed|disallow|forbid|suspicious|\bsafe|_safe",
    re.IGNORECASE,
)
ASIDE = re.compile(r"(^|/)(docs?|examples?|migrations?|benchmarks?|demos?|setup|_?version|_?compat|testing)(/|\.py)")
TEXT_HANDLING = set(
    WORD.findall("replace sub escape quote unquote unquote_plus strip startswith match fullmatch isdigit translate")
)
LOGGING = set(WORD.findall("warn warning warnings debug info logger log LOG print DeprecationWarning"))
MESSAGE = re.compile(r'"[^\\\[]*\w \w+ \w[^\\\[]*$')
RARE = 5  # changes that have one of the advisory's names, such as an option's
PROSE_WORDS = 20
SWEEP = 6  # functions that all gain or lose one thing were gone through for another reason


class Clues:
    """Each clue is a number, 0 where it is absent."""

    def __init__(self, wording: Wording, changes: list[Change], package: Package, named: list[Definition]) -> None:
        self._wording, self._named = wording, {each.name for each in named}
        self._helpers = {each.name: hops for each, hops in usage.used_by(named, package).items() if hops}
        self._spread = Counter(token for each in changes for token in _altered(each))
        titles = _title_words(package)
        self._rarity = {word: 1 - math.log(1 + titles[word]) / math.log(20 + titles[""]) for word in wording.words}
        self._defined = set(usage.definers(package))
        self._using = Counter(name for each in changes for name in wording.telling_names & _spelt(each))
        self._in_changes = Counter(word for each in changes for word in _all_words(each) & wording.words)

    def of(self, change: Change) -> dict[str, float]:
        return dict([*self._naming(change), *self._sharing(change), *self._shape(change)])

    def shared_words(self, change: Change) -> list[str]:
        shared = sorted(_all_words(change) & self._wording.words, key=lambda word: (-self._rarity[word], word))
        return [self._wording.spellings[word] for word in shared if word in self._wording.spellings]

    def _naming(self, change: Change) -> Iterator[tuple[str, float]]:
        wording, definition = self._wording, change.definition
        yield "named", definition.name in self._named or wording.points_at(definition)
        yield "class named", definition.owner.rpartition(".")[2] in wording.names
        yield "module named", wording.names_module(definition.source.module)
        yield "helper of named", 1 / math.sqrt(self._helpers.get(definition.name, math.inf))
        yield "has a name", not wording.telling_names.isdisjoint(_spelt(change))
        used = wording.telling_names & definition.mentions - self._defined if change.verb != "added" else ()
        yield "had a rare name", any(self._using[name] <= RARE for name in used)

    def _sharing(self, change: Change) -> Iterator[tuple[str, float]]:
        definition = change.definition
        own = words(definition.short_name)
        yield "words that it gains", self._overlap(words(" ".join(_altered(change))))
        yield "described", sum(map(len, own)) > 4 and own <= self._wording.words
        yield "words of its name", self._overlap(own)
        yield "words of its class", self._overlap(words(definition.owner))
        yield "words of its module", self._overlap(words(definition.source.module.partition(".")[2]))
        yield "words of the change", self._overlap(_changed_words(change))
        yield "words of its code", self._overlap(words(definition.text), of=len(definition.meaning))
        kinds = [each.in_code for each in self._wording.weaknesses]
        found = sum(any(kind.search(token) for kind in kinds) for token in _altered(change) if not _is_prose(token))
        yield "cures the weakness", math.sqrt(min(found, 3)) * (change.verb != "removed")
        yield (
            "could have the weakness",
            any(kind.search(token) for kind in kinds for token in definition.substance if not _is_prose(token)),
        )

    def _overlap(self, own: set[str], of: int = 0) -> float:
        """A word counts less the more of the package's names have it, and the more of the changes."""
        shared = own & self._wording.words
        total = sum(self._rarity[word] / math.sqrt(max(self._in_changes[word], 1)) ** 0.5 for word in shared)
        return math.log1p(total / (1 + max(len(own), of) / 30))

    def _shape(self, change: Change) -> Iterator[tuple[str, float]]:
        altered, gained = _altered(change), change.gained
        is_changed = change.verb == "changed"
        yield "speaks of security", any(map(SECURITY_TALK.search, change.written))
        yield "handles text", is_changed and not TEXT_HANDLING.isdisjoint(altered)
        yield "only logs", bool(altered) and not LOGGING.isdisjoint(altered) and not altered & {"<Raise>", "<Return>"}
        yield "adds a check", is_changed and bool(gained["<If>"] or gained["<And>"] or gained["<Or>"])
        yield "adds a refusal", is_changed and bool(gained["<Raise>"])
        yield "alters a pattern", is_changed and any(re.search(REPEATING_PATTERN, token) for token in altered)
        yield "gains nothing", is_changed and not gained
        yield "only rewrites", is_changed and not altered
        yield "only text", is_changed and bool(altered) and all(map(MESSAGE.match, altered))
        names = [token for token in altered if not token.startswith("<")]
        yield "part of a sweep", bool(names) and all(self._spread[token] >= SWEEP for token in names)
        yield "added", change.verb == "added"
        yield "removed", change.verb == "removed"
        yield "not a function", change.definition.kind != "function"
        yield "size", math.log1p(len(altered)) / 3
        yield "aside", bool(ASIDE.search(change.definition.source.file))


def _spelt(change: Change) -> set[str]:
    return {name for token in change.gained for name in WORD.findall(token)} | change.definition.mentions


def _altered(change: Change) -> set[str]:
    return {*change.gained, *change.lost}


def _is_prose(token: str) -> bool:
    return len(token.split()) > PROSE_WORDS


@cache
def _changed_words(change: Change) -> set[str]:
    return words(" ".join([*change.written, *change.lost]))


@cache
def _all_words(change: Change) -> set[str]:
    definition = change.definition
    title = f"{definition.source.module.partition('.')[2]} {definition.owner} {definition.short_name}"
    return words(title) | _changed_words(change)


@cache
def _title_words(package: Package) -> Counter[str]:
    """How many of its functions and classes have each word in their names. Under "", how many there are."""
    return Counter(word for name in usage.definers(package) for word in (*words(name), ""))
