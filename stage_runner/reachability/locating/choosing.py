"""Choosing the vulnerable code from what the advisory says and what its fix changed."""

from collections import Counter, defaultdict

from stage_runner.contracts.audit import Advisory
from stage_runner.reachability.flow.program import Package
from stage_runner.reachability.locating import difference, usage
from stage_runner.reachability.locating.difference import Change
from stage_runner.reachability.locating.location import MOST, NEGLIGIBLE, Confidence, Location
from stage_runner.reachability.locating.naming import named_code
from stage_runner.reachability.locating.outline import Definition, outline
from stage_runner.reachability.locating.rating import Evidence
from stage_runner.reachability.locating.wording import Wording

# Of the probability that the fix is not among the changes:
SURE = 0.25  # below this it has been found
UNSURE = 0.4  # from here on, nothing is cleared that is imported
LOST = 0.75  # and from here on, no change is likely
# Of a change's share of the suspicion:
LEAST, LEAST_LIKELY = 0.002, 0.2
NEAR_LEADER = 0.4
MAX_PARTS = 8  # of one fix. What more changes than this have in common does not tie them together
OF_ALL_PLACES = 0.75  # that gain a name, this many must be cures for the name to be what cures
MAX_DATA_FILES = 4


def locate(advisory: Advisory, installed: Package, compared: tuple[Package, Package] | None) -> Location:
    wording = Wording.of(advisory, installed.release.imports)
    location = Location(names=wording.names, is_malware=wording.speaks_of_malware or advisory.id.startswith("MAL-"))
    named, elsewhere, fix = named_code(wording, installed), 1.0, advisory.compared[1] if advisory.compared else ""
    if compared:
        evidence = Evidence.of(wording, named, *compared)
        shares, elsewhere = evidence.shares()
        # Named code that the release left alone is a better guess than a change that fits badly.
        is_outranked = elsewhere >= UNSURE and bool(named)
        if is_outranked:
            shares = {each: share * (1 - elsewhere) for each, share in shares.items()}
        _add_changes(location, evidence, shares, installed, fix, are_likely=elsewhere < LOST and not is_outranked)
    is_compiled = installed.release.has_native_code
    location.may_be_native = is_compiled and (wording.speaks_of_native_code or (elsewhere >= UNSURE and not named))
    if compared and elsewhere >= SURE and compared[0] is not installed and not location.may_be_native:
        # Records often name a later release than the one with the fix.
        evidence = Evidence.of(wording, named, installed, compared[0])
        shares, neither = evidence.shares()
        scaled = {each: share * elsewhere * (1 - neither) for each, share in shares.items()}
        _add_changes(location, evidence, scaled, installed, f"a release before {fix}", are_likely=False)
    _add_named(location, named, installed, is_found=elsewhere < SURE)
    is_told = _add_named_modules(location, wording, installed, elsewhere) or bool(named)
    if compared and elsewhere >= UNSURE and not is_told:
        is_told = _add_readers(location, installed, compared, fix)
    if not compared and not is_told:
        location.gap = "The advisory names no code of this version, and there is no fixed release to compare it with."
    elif not location.gap and not location.suspects:
        location.gap = "The fix changed no Python code that this version has, and the advisory names none."
    elif not location.gap and elsewhere >= UNSURE and not is_told:
        location.gap = "Nothing that the fixed release changed fits the advisory well."
    return location


def leading(shares: dict[Change, float], cures: dict[Change, tuple[str, float]]) -> list[Change]:
    """The changes that make up the fix: the most probable, each with those that do the same as it does."""
    top = max(shares.values(), default=0)
    spread = Counter(token for each in shares for token in each.novelties)
    least = max(top * NEAR_LEADER, LEAST_LIKELY)
    found = dict.fromkeys(each for each, (_, share) in cures.items() if share >= least)
    for leader in (each for each, share in shares.items() if share >= top * NEAR_LEADER):
        telling = {token for token in leader.novelties if spread[token] <= MAX_PARTS}
        parts = [
            each
            for each, share in shares.items()
            if each is leader
            or (share >= top / 25 and 2 * len(telling & each.novelties) >= max(len(each.novelties), 1))
        ]
        if sum(shares[each] for each in parts) >= LEAST_LIKELY:
            found |= dict.fromkeys(parts)
    return list(found)


def pooled_cures(evidence: Evidence, shares: dict[Change, float]) -> dict[Change, tuple[str, float]]:
    """One cure that is made in many places is one suspect, and each place has the share of them all."""
    cures = [each for each in shares if evidence.changes[each]["cures the weakness"]]
    totals: dict[str, float] = defaultdict(float)
    spread = Counter(token for each in shares for token in each.novelties)
    for token, count in Counter(token for each in cures for token in each.novelties).items():
        if count > 1 and count >= spread[token] * OF_ALL_PLACES and token.isidentifier():
            totals[token] = sum(shares[each] for each in cures if token in each.novelties)
    best = {each: max(sorted(each.novelties & {*totals}), key=totals.__getitem__, default="") for each in cures}
    return {each: (token, totals[token]) for each, token in best.items() if token}


def _add_changes(
    location: Location,
    evidence: Evidence,
    shares: dict[Change, float],
    installed: Package,
    fix: str,
    *,
    are_likely: bool,
) -> None:
    cures = pooled_cures(evidence, shares)
    leaders = leading(shares, cures) if are_likely else []
    for change, share in sorted(shares.items(), key=lambda each: -each[1]):
        if share < LEAST:
            break
        definition, code = change.definition, difference.affected_code(change, installed)
        subject = {"function": "it", "class": "it", "statement": "a statement that uses it"}.get(definition.kind)
        if subject is None or (change.verb == "added" and definition.short_name):
            subject = definition.name
        reason = ", and ".join(filter(None, [f"{subject} was {change.verb} in {fix}", evidence.reason(change)]))
        if change in leaders:
            location.add(code, "likely", reason, change, max(share, NEGLIGIBLE))
        else:
            cause, pooled = cures.get(change, (change, share))
            least = NEGLIGIBLE * evidence.changes[change]["had a rare name"]
            location.add(code, "possible", reason, cause, max(pooled, least))
        if share >= NEGLIGIBLE and not code and definition.kind != "statement" and change.verb != "added":
            _add_surroundings(location, change, share, installed, fix)


def _add_named(location: Location, named: list[Definition], installed: Package, *, is_found: bool) -> None:
    likely = {each for each, suspect in location.suspects.items() if suspect.confidence == "likely"}
    for definition in named:
        is_way_in = definition.kind == "class" or not likely.isdisjoint(usage.used_by([definition], installed))
        is_gateway = is_found and bool(likely) and is_way_in and definition not in location.suspects
        location.add([definition], "likely", "the advisory names it", "named", 0 if is_gateway else NEGLIGIBLE)
        location.suspects[definition].is_gateway = is_gateway


def _add_named_modules(location: Location, wording: Wording, installed: Package, elsewhere: float) -> bool:
    """Where nothing changed in a module that the advisory names, the record has the wrong release."""
    sources = [each for each in installed.files.values() if wording.names_module(each.module)]
    suspected = {each.source for each, suspect in location.suspects.items() if suspect.share >= NEGLIGIBLE}
    unchanged = [each for each in sources if each not in suspected and not (each.is_package and suspected)]
    is_only_clue = suspected.isdisjoint(sources) and elsewhere >= SURE / 2
    for source in unchanged:
        inside = [each for each in outline(source).values() if each.kind in ("function", "class")]
        confidence: Confidence = "likely" if is_only_clue and not source.is_package else "possible"
        location.add(inside, confidence, "the advisory names its module", source, NEGLIGIBLE)
    return any(not each.is_package for each in unchanged)


def _add_readers(location: Location, installed: Package, compared: tuple[Package, Package], fix: str) -> bool:
    """True if changed data is all there is to the fix."""
    files = difference.changed_data_files(*compared)
    readers = {file: usage.readers_of(file, installed) for file in files[:MAX_DATA_FILES]}
    is_all = 0 < len(files) <= MAX_DATA_FILES and all(readers.values())
    is_all &= not any("version" in file.lower() for file in files)
    for file, code in readers.items() if is_all else ():
        location.add(code, "likely", f"it reads {file}, which changed in {fix}", file, MOST)
    return is_all and not difference.changes(*compared)


def _add_surroundings(location: Location, change: Change, share: float, installed: Package, fix: str) -> None:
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
        location.add([own[name] for name in callers if name in own], "likely", reason, change, share)
    inside = (
        [own[definition.owner]]
        if definition.owner in own
        else [each for each in own.values() if each.kind in ("function", "class")]
    )
    reason = f"{definition.name} was {change.verb} in {fix}, and this version has other code there"
    location.add(inside, "possible", reason, source, NEGLIGIBLE)
