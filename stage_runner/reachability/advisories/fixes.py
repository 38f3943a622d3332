"""The releases on both sides of a fix."""

import re
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from packaging.version import Version

from stage_runner.contracts.audit import Advisory
from stage_runner.reachability.advisories.records import Record
from stage_runner.reachability.dependencies.index import UnavailableError
from stage_runner.reachability.dependencies.releases import PARALLEL_DOWNLOADS, Releases
from stage_runner.reachability.dependencies.versions import parse_version, sortable

VERSION = r"v?(\d{1,20}(?:\.\d{1,20})+(?:[.-]?[a-z]+\d{1,20})?)"
STATED_FIX = re.compile(
    rf"(?:before|prior to|(?:fixed|patched|addressed|resolved) in)\s+(?:[a-z][\w.-]*\s+){{0,2}}?`?{VERSION}", re.I
)


def fetch_fixes(advisories: list[Advisory], releases: Releases, found: Mapping[tuple[str, str], list[Record]]) -> None:
    """Sets `compared` wherever both releases can be had. `found` has the records of each installed release."""

    def versions(package: str) -> list[str]:
        with suppress(UnavailableError):
            return [
                each.version
                for each in releases.index.files(package)
                if parse_version(each.version) and not each.yanked
            ]
        return []

    def fetch(release: tuple[str, str]) -> bool:
        with suppress(UnavailableError):
            releases.fetch(*release)
            return True
        return False

    with ThreadPoolExecutor(PARALLEL_DOWNLOADS) as pool:
        packages = sorted({each.package for each in advisories if each.fixed_in})
        published = dict(zip(packages, pool.map(versions, packages), strict=True))
        pairs = [
            (each, _around(each, found[each.package, each.version], published[each.package]))
            for each in advisories
            if each.fixed_in
        ]
        needed = sorted({(each.package, version) for each, pair in pairs for version in pair or ()})
        fetched = dict(zip(needed, pool.map(fetch, needed), strict=True))
    for advisory, pair in pairs:
        if pair and all(fetched[advisory.package, version] for version in pair):
            advisory.compared = pair


def _around(advisory: Advisory, records: list[Record], published: list[str]) -> tuple[str, str] | None:
    """Where a record and its text name different releases, either may be the wrong one, so the pair spans both."""
    installed = sortable(advisory.version)
    stated = [each for each in _disputing(advisory, records) if each > installed and each in map(sortable, published)]
    fixes = [sortable(advisory.fixed_in or ""), *sorted(stated)[:1]]
    # A pre-release may hold the fix already.
    affected = [
        each for each in published if installed < sortable(each) < min(fixes) and not sortable(each).is_prerelease
    ]
    after = min((each for each in published if sortable(each) >= max(fixes)), key=sortable, default=None)
    return (max(affected, key=sortable, default=advisory.version), after) if after else None


def _disputing(advisory: Advisory, records: list[Record]) -> set[Version]:
    """The releases that the text gives as fixed, if it mentions none of those that the record gives."""
    recorded = {
        Version(fix.base_version)
        for record in records
        if advisory.id in record.names or record.id in advisory.aliases
        for each in record.ranges(advisory.package)
        for fix in each.fixes()
    }
    mentioned = {Version(sortable(each).base_version) for each in re.findall(rf"(?<![\w.]){VERSION}", advisory.details)}
    return set(map(sortable, STATED_FIX.findall(advisory.details))) if recorded and not recorded & mentioned else set()
