"""The releases on both sides of a fix."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from stage_runner.contracts.audit import Advisory
from stage_runner.reachability.dependencies.index import UnavailableError
from stage_runner.reachability.dependencies.releases import PARALLEL_DOWNLOADS, Releases
from stage_runner.reachability.dependencies.versions import parse_version, sortable


def fetch_fixes(advisories: list[Advisory], releases: Releases) -> None:
    """Sets `compared` wherever both releases can be had."""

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
        pairs = [(each, _around(each, published[each.package])) for each in advisories if each.fixed_in]
        needed = sorted({(each.package, version) for each, pair in pairs for version in pair or ()})
        fetched = dict(zip(needed, pool.map(fetch, needed), strict=True))
    for advisory, pair in pairs:
        if pair and all(fetched[advisory.package, version] for version in pair):
            advisory.compared = pair


def _around(advisory: Advisory, published: list[str]) -> tuple[str, str] | None:
    fixed, installed = sortable(advisory.fixed_in or ""), sortable(advisory.version)
    # A pre-release may hold the fix already.
    affected = [each for each in published if installed < sortable(each) < fixed and not sortable(each).is_prerelease]
    after = min((each for each in published if sortable(each) >= fixed), key=sortable, default=None)
    return (max(affected, key=sortable, default=advisory.version), after) if after else None
