"""Which package a name means. A project's files say where it comes from, but only the user says whom to ask."""

from collections.abc import Collection
from contextlib import suppress
from urllib.parse import urlsplit

from stage_runner.reachability.dependencies.declared import Declared, Origin, Wanted, host_of
from stage_runner.reachability.dependencies.index import IndexFile, UnavailableError, plain_address
from stage_runner.reachability.dependencies.layout import Release
from stage_runner.reachability.dependencies.releases import Releases, configured_indexes

HOW_TO_ADD = "add its URL to PIP_EXTRA_INDEX_URL, or to HARROW_PACKAGE_INDEX if you set that"


def chosen_indexes(declared: Declared, allowed_hosts: Collection[str]) -> dict[str, str]:
    """Of the project's indexes, those that the user has too or whose host is allowed, each with the URL to ask."""
    configured = {plain_address(url): url for url in configured_indexes()}
    named = [each.origin for each in declared.indexes] + [each.origin for each in declared.wanted if each.origin]
    chosen = {}
    for address in dict.fromkeys(origin.address for origin in named if origin.is_index):
        if plain_address(address) in configured:
            chosen[address] = configured[plain_address(address)]
        elif _is_allowed(address, allowed_hosts):
            chosen[address] = address
    return chosen


def _is_allowed(address: str, hosts: Collection[str]) -> bool:
    with suppress(ValueError):
        parts = urlsplit(address)
        is_plain = parts.scheme in ("http", "https") and "$" not in address
        return is_plain and bool({host_of(address), parts.hostname} & {*hosts})
    return False


class Origins:
    def __init__(self, declared: Declared, releases: Releases) -> None:
        chosen = declared.chosen_indexes
        self._releases, self._chosen = releases, chosen
        self._unasked = [each for each in declared.indexes if each.origin.address not in chosen]
        leading = [each.origin.address for each in declared.indexes if each.leads]
        self._leading = releases.index.narrowed([chosen[address] for address in leading if address in chosen])
        self._took_on_trust = False

    def candidates(self, name: str, wanted: list[Wanted]) -> list[IndexFile] | str:
        """What an unpinned requirement may get, or why that cannot be known."""
        if (origin := self._origin(wanted)) is None:
            # A namesake with a higher version on another index is not what the project installs.
            return self._leading.files(name) or self._releases.index.files(name)
        if origin.address in self._chosen:
            return self._releases.index.narrowed([self._chosen[origin.address]]).files(name)
        return _not_asked(origin)

    def fetch(self, name: str, version: str, wanted: list[Wanted]) -> Release:
        """`wanted` is all that the project's files say of this release."""
        origin, hashes = self._origin(wanted), {digest for each in wanted for digest in each.hashes}
        if origin and origin.archive:
            return self._releases.unpack(name, version, origin.archive)
        if origin and origin.address in self._chosen:
            return self._releases.fetch(name, version, self._releases.index.narrowed([self._chosen[origin.address]]))
        if origin or (hashes and self._unasked):
            # A mirror serves the very files that the user's own indexes do.
            if not (hashes and hashes & self._releases.index.hashes(name)):
                raise UnavailableError(_not_asked(origin or self._unasked[0].origin))
        else:
            self._took_on_trust = True
        return self._releases.fetch(name, version)

    def warnings(self) -> list[str]:
        return [
            f"{each.file} names an index at {host_of(each.origin.address)}, which was not asked. Packages with no "
            f"hash were taken from your indexes, though it may have others of those names. To ask it, {HOW_TO_ADD}."
            for each in self._unasked
            if self._took_on_trust
        ]

    def _origin(self, wanted: list[Wanted]) -> Origin | None:
        origins = [each.origin for each in wanted if each.origin]
        return min(origins, key=lambda each: not (each.archive or each.address in self._chosen), default=None)


def _not_asked(origin: Origin) -> str:
    doubt = "and no hash shows that your indexes have the same package"
    if origin.is_index:
        return f"it comes from an index at {host_of(origin.address)}, {doubt}. To ask that one, {HOW_TO_ADD}"
    return f"it comes from an archive at {host_of(origin.address)}, {doubt}"
