"""Choosing the vulnerable code from what the advisory says and what its fix changed."""

import math
from collections import Counter
from dataclasses import dataclass, field
from typing import Literal

from stage_runner.contracts.audit import Advisory
from stage_runner.reachability.flow.program import Package
from stage_runner.reachability.locating import difference
from stage_runner.reachability.locating.difference import Change
from stage_runner.reachability.locating.outline import WORD, Definition, outline
from stage_runner.reachability.locating.wording import Wording, words

Confidence = Literal["likely", "possible"]

FEW_CHANGES = 4  # a release that changes no more is taken to be the fix and little else
MAX_NAMESAKES = 3
MAX_OVERRIDES = 12  # of a name that is no plain word
SHORTEST_TELLING_LINE = 20
NAMED, CLASS_NAMED, MODULE_NAMED, DESCRIBED = 12.0, 7.0, 6.0, 5.0
ENOUGH = 3.0
FAINT = 1.0  # enough to make a change likely, but not to clear the others


@dataclass
class Suspect:
    confidence: Confidence
    reasons: list[str] = field(default_factory=list)


@dataclass
class Location:
    suspects: dict[Definition, Suspect] = field(default_factory=dict)
    names: frozenset[str] = frozenset()  # that the advisory gives, for finding them in compiled code
    may_be_native: bool = False
    is_malware: bool = False
    gap: str = ""  # why code other than the suspects may be at fault

    def add(self, definitions: list[Definition], confidence: Confidence, reason: str) -> None:
        for definition in definitions:
            suspect = self.suspects.setdefault(definition, Suspect(confidence))
            suspect.confidence = min(suspect.confidence, confidence)
            if reason not in suspect.reasons:
                suspect.reasons.append(reason)


@dataclass
class Rated:
    change: Change
    score: float = 0
    is_named: bool = False  # the advisory points at it, as opposed to sharing words with it
    reason: str = ""


def locate(advisory: Advisory, installed: Package, compared: tuple[Package, Package] | None) -> Location:
    wording = Wording.of(f"{advisory.summary}.\n\n{advisory.details}", [advisory.package, *installed.release.imports])
    location = Location(names=wording.names, is_malware=wording.speaks_of_malware or advisory.id.startswith("MAL-"))
    named = _named_code(wording, installed)
    rated = _rate(difference.changes(*compared), wording) if compared else []
    is_pinned = any(each.is_named for each in rated)
    is_small_fix = len(rated) <= FEW_CHANGES and any(each.score >= ENOUGH for each in rated)
    is_exact = any(_is_pointed_at(each.change.definition, wording) for each in rated)
    location.may_be_native = installed.release.has_native_code and (
        wording.speaks_of_native_code or not (is_pinned or named or is_small_fix)
    )
    if compared:
        _add_changes(location, rated, named, installed, advisory.fixed_in or "")
        if compared[0] is not installed and not named and all(each.score < ENOUGH for each in rated):
            _add_earlier_changes(location, wording, installed, compared[0])
        for file in difference.changed_data_files(*compared):
            if not is_pinned:
                reason = f"it reads {file}, which changed in {advisory.fixed_in}"
                location.add(
                    difference.readers_of(file, installed), "possible" if len(rated) > FEW_CHANGES else "likely", reason
                )
    for definition in named:
        is_wide = definition.kind == "class"
        if not (is_pinned and is_wide):
            is_second = is_exact or (is_wide and 0 < len(rated) <= FEW_CHANGES)
            location.add([definition], "possible" if is_second else "likely", "the advisory names it")
    # A record can name a release that does not have the fix.
    suspected = {definition.source for definition in location.suspects}
    for source in installed.files.values():
        if source not in suspected and wording.names_module(source.module) and not (source.is_package and suspected):
            inside = [each for each in outline(source).values() if each.kind in ("function", "class")]
            location.add(inside, "possible", "the advisory names its module")
    if (
        compared
        and len(rated) > FEW_CHANGES
        and not named
        and not location.gap
        and not any(each.score for each in rated)
    ):
        location.gap = "Nothing that the fixed release changed has a word in common with the advisory."
    if not location.suspects and not location.gap:
        location.gap = (
            "The fix changed no Python code that this version has, and the advisory names none."
            if compared
            else "The advisory names no code of this version, and there is no fixed release to compare it with."
        )
    return location


def _named_code(wording: Wording, installed: Package) -> list[Definition]:
    named = []
    qualifiers = {name for path in wording.paths for name in path.split(".")[:-1]}
    for name in sorted(wording.names):
        found = [each for each in difference.defined_as(installed, name, 40) if _is_pointed_at(each, wording)]
        # `a.b` means the b in a.
        holders = {path.split(".")[-2].lower() for path in wording.paths if path.endswith(f".{name}")}
        inside = [each for each in found if each.owner.lower() in holders] or [
            each for each in found if not each.owner and holders & set(each.source.module.lower().split("."))
        ]
        found = inside or [each for each in found if each.owner in wording.names] or found
        most = MAX_OVERRIDES if "_" in name.strip("_") else MAX_NAMESAKES
        if len(found) > most:
            found = [each for each in found if not each.owner]
        if len(found) <= most and (name not in qualifiers or name in wording.paths):
            named += [each for each in found if not each.short_name.endswith(("Error", "Exception", "Warning"))]
    return named


def _is_pointed_at(definition: Definition, wording: Wording) -> bool:
    if definition.kind == "function" and not definition.owner:
        # A module's function is written alone, or after any of the packages that export it.
        name = definition.short_name
        return name in wording.names and (
            name in wording.called or any(f".{each}".endswith(f".{name}") for each in wording.paths)
        )
    return wording.points_at(definition.short_name, definition.owner or definition.source.module)


def _rate(changes: list[Change], wording: Wording) -> list[Rated]:
    titles = {each: words(f"{each.definition.owner} {each.definition.short_name}") for each in changes}
    modules = {each: words(each.definition.source.module.partition(".")[2]) for each in changes}
    bodies = {each: words(" ".join(each.lines)) for each in changes}
    spread = Counter(word for each in changes for word in titles[each] | bodies[each] | modules[each])

    def weight(shared: set[str]) -> float:
        """A word that most of the changes have tells them apart less."""
        return sum(min(math.log(1 + len(changes) / spread[word]), 2) for word in shared & wording.words)

    rated = []
    for change in changes:
        definition, entry = change.definition, Rated(change)
        own_words = words(definition.short_name)
        used = sorted(
            each
            for each in wording.names & set(WORD.findall(" ".join(change.lines)))
            if not each.isalpha() or not each.islower()
        )
        grounds = [
            (NAMED, _is_pointed_at(definition, wording), "the advisory names it"),
            (CLASS_NAMED, definition.owner.rpartition(".")[2] in wording.names, "the advisory names its class"),
            (MODULE_NAMED, wording.names_module(definition.source.module), "the advisory names its module"),
            (DESCRIBED, bool(used), f"the change involves {', '.join(used[:3])}, which the advisory names"),
            (DESCRIBED, sum(map(len, own_words)) > 4 and own_words <= wording.words, "the advisory describes it"),
        ]
        met = [(score, reason) for score, holds, reason in grounds if holds]
        shared = (titles[change] | bodies[change] | modules[change]) & wording.words
        entry.score = sum(score for score, _ in met) + 1.5 * weight(titles[change]) + weight(modules[change])
        entry.score += min(weight(bodies[change] - titles[change]), 8) * 0.6
        entry.is_named = any(score > DESCRIBED for score, _ in met)
        entry.reason = (
            met[0][1]
            if met
            else f"it shares the words {', '.join(sorted(shared)[:4])} with the advisory" * bool(shared)
        )
        rated.append(entry)
    return rated


def _add_changes(location: Location, rated: list[Rated], named: list[Definition], installed: Package, fix: str) -> None:
    best = max((each.score for each in rated), default=0)
    is_pinned = any(each.is_named for each in rated)
    leading = [each for each in rated if (each.score >= best * 0.6 and best >= ENOUGH) or each.score >= NAMED]
    if location.may_be_native and not is_pinned and len(rated) > FEW_CHANGES:
        leading = []
    # The same new check in another function is the same fix.
    telling = {line for each in leading for line in each.change.lines if len(line) >= SHORTEST_TELLING_LINE}
    leading += [
        each for each in rated if each not in leading and each.score and telling.intersection(each.change.lines)
    ]
    # Changed helpers of the named code are part of the fix, and have other callers too.
    starts = [*named, *(code for each in leading for code in difference.affected_code(each.change, installed))]
    helpers = difference.used_by(starts, installed) if is_pinned or named else set()
    # The clearer it is which change is the fix, the more another one needs in order to stay under suspicion.
    is_clear = is_pinned or bool(named) or best >= DESCRIBED + ENOUGH
    floor = best * (0.4 if is_clear else 0.2 if leading else 0)
    files = {each.change.definition.source.file for each in leading}
    for each in rated:
        code, change = difference.affected_code(each.change, installed), each.change
        is_helper = not helpers.isdisjoint(code)
        is_front = not leading and not location.may_be_native and each.score >= max(best * 0.8, FAINT)
        is_likely = each in leading or is_front or (len(rated) <= FEW_CHANGES and (is_helper or not is_pinned))
        is_near = (is_helper and (each.score > 0 or not is_pinned)) or (
            (not is_clear or (each.score > 0 and not is_pinned)) and change.definition.source.file in files
        )
        if not (is_likely or is_near or each.is_named or each.score >= floor):
            continue
        confidence: Confidence = "likely" if is_likely else "possible"
        subject = {"function": "it", "class": "it", "statement": "a statement that uses it"}.get(change.definition.kind)
        if subject is None or (change.verb == "added" and change.definition.short_name):
            subject = change.definition.name
        reason = f"{subject} was {change.verb} in {fix}" + (f", and {each.reason}" if each.reason else "")
        location.add(code, confidence, reason)
        if confidence == "likely" and not code and change.definition.kind != "statement":
            _add_surroundings(location, change, installed, fix)


def _add_earlier_changes(location: Location, wording: Wording, installed: Package, last_affected: Package) -> None:
    """Nothing in the fixed release fits the text. Records often name a later release than the one with the fix."""
    for each in _rate(difference.changes(installed, last_affected), wording):
        reason = "the fixed release has no change that fits the advisory, and this was changed before it"
        location.add(difference.affected_code(each.change, installed), "possible", reason)


def _add_surroundings(location: Location, change: Change, installed: Package, fix: str) -> None:
    """The installed release is so much older that the code at fault has another name in it."""
    definition = change.definition
    if (source := installed.files.get(definition.source.file)) is None:
        location.gap = f"The fix in {fix} is to {definition.source.file}, which this version does not have."
        return
    own = outline(source)
    if definition.kind == "function" and change.verb == "changed":
        callers = [
            name
            for name, each in outline(definition.source).items()
            if each.kind == "function" and definition.short_name in each.mentions
        ]
        reason = f"{definition.name}, which it calls in later releases, was changed in {fix}"
        location.add([own[name] for name in callers if name in own], "likely", reason)
    inside = (
        [own[definition.owner]]
        if definition.owner in own
        else [each for each in own.values() if each.kind in ("function", "class")]
    )
    location.add(
        inside, "possible", f"{definition.name} was {change.verb} in {fix}, and this version has other code there"
    )
