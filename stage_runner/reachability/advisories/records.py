"""OSV records: which versions they affect, and which of them describe one vulnerability."""

import re
from collections.abc import Iterator

from packaging.utils import canonicalize_name
from packaging.version import Version
from pydantic import BaseModel, JsonValue

from stage_runner.contracts.audit import Advisory
from stage_runner.reachability.dependencies.versions import parse_version, public, sortable

MAX_DETAILS = 20_000
MAX_SUMMARY = 160
MAX_REFERENCES = 20
# Many texts begin by saying what the package is.
INTRODUCTION = re.compile(r"(?!.*(vulnerab|flaw|issue|attack|affected|allows|injection))(\S+ ){1,6}is (an?|the) ", re.I)


class Range(BaseModel):
    type: str = ""
    events: list[dict[str, str]] = []

    def holds(self, version: Version) -> bool:
        """As OSV's schema says: go through the events in the order of their versions."""
        affected = False
        for at, kind in self._sorted():
            if at < version or (at == version and kind != "last_affected"):
                affected = kind == "introduced"
        limits = [event["limit"] for event in self.events if "limit" in event]
        return affected and (not limits or any("*" in each or version < sortable(each) for each in limits))

    def fixes(self) -> list[Version]:
        return [at for at, kind in self._sorted() if kind == "fixed"]

    def _sorted(self) -> list[tuple[Version, str]]:
        if self.type not in ("ECOSYSTEM", "SEMVER"):
            return []
        order = ["fixed", "introduced", "last_affected"]  # at one version, a range ends before the next begins
        events = [
            (sortable("0.dev0" if text == "0" else text), kind)
            for event in self.events
            for kind, text in event.items()
            if kind in order
        ]
        return sorted(events, key=lambda event: (event[0], order.index(event[1])))


class Affected(BaseModel):
    package: dict[str, str] = {}
    ranges: list[Range] | None = None
    versions: list[str] | None = None

    @property
    def name(self) -> str | None:
        return canonicalize_name(self.package.get("name", "")) if self.package.get("ecosystem") == "PyPI" else None

    def holds(self, text: str) -> bool:
        version, listed = sortable(public(text)), self.versions or []
        return (
            text in listed
            or any(each.holds(version) for each in self.ranges or [])
            or any(parse_version(each) == version for each in listed)
        )


class Record(BaseModel):
    id: str
    withdrawn: str | None = None
    aliases: list[str] | None = None
    summary: str | None = None
    details: str | None = None
    affected: list[Affected] | None = None
    severity: list[dict[str, str]] | None = None
    references: list[dict[str, str]] | None = None
    database_specific: dict[str, JsonValue] | None = None

    @property
    def names(self) -> set[str]:
        return {self.id, *(self.aliases or [])}

    def about(self, package: str) -> list[Affected]:
        return [each for each in self.affected or [] if each.name == package]

    def ranges(self, package: str) -> list[Range]:
        return [each for affected in self.about(package) for each in affected.ranges or []]

    def affects(self, package: str, version: str) -> bool:
        return any(each.holds(version) for each in self.about(package))


def advisories(package: str, version: str, records: list[Record]) -> list[Advisory]:
    """From the records that affect this release."""
    groups: list[list[Record]] = []
    for record in sorted((each for each in records if not each.withdrawn), key=lambda each: each.id):
        related = [group for group in groups if any(record.names & other.names for other in group)]
        groups = [group for group in groups if group not in related]
        groups.append([*(other for group in related for other in group), record])
    return [_merged(package, version, group) for group in groups]


def _merged(package: str, version: str, group: list[Record]) -> Advisory:
    # The Python ecosystem's own id comes first, so that a finding has one id online and offline.
    group = sorted(group, key=lambda record: (not record.id.startswith("PYSEC-"), record.id))
    details = "\n\n".join(dict.fromkeys(record.details.strip() for record in group if record.details))
    summary = next((record.summary for record in group if record.summary), None) or _first_statement(details)
    summary = " ".join(summary.split())
    references = dict.fromkeys(each.get("url", "") for record in group for each in record.references or [])
    return Advisory(
        package=package,
        version=version,
        id=group[0].id,
        aliases=sorted(set().union(*(record.names for record in group)) - {group[0].id}),
        summary=summary if len(summary) <= MAX_SUMMARY else summary[:MAX_SUMMARY].rpartition(" ")[0] + "…",
        details=details[:MAX_DETAILS],
        severity=next(_severities(group), None),
        references=[url for url in references if url.startswith(("https://", "http://"))][:MAX_REFERENCES],
        fixed_in=_fix(package, version, group),
    )


def _first_statement(details: str) -> str:
    sentences = re.split(r"\.\s", " ".join(details[:MAX_DETAILS].split()))
    return next((each for each in sentences if not INTRODUCTION.match(each)), sentences[0])


def _severities(group: list[Record]) -> Iterator[str]:
    for record in group:
        if isinstance(word := (record.database_specific or {}).get("severity"), str):
            yield word.lower()
    yield from (each["score"] for record in group for each in record.severity or [] if "score" in each)


def _fix(package: str, version: str, group: list[Record]) -> str | None:
    """The nearest later version that none of the records calls affected."""
    ranges = [each for record in group for each in record.ranges(package)]
    later = sorted(fix for each in ranges for fix in each.fixes() if fix > sortable(public(version)))
    clean = [fix for fix in later if not any(each.holds(fix) for each in ranges)]
    return str((clean or later)[0]) if later else None
