"""The records that affect some releases: from OSV's bulk zip, or from its API."""

import json
import re
import time
import zipfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name
from pydantic import ValidationError

from stage_runner.contracts.audit import AdvisoryData
from stage_runner.contracts.base import ProblemError
from stage_runner.fetching.archives import DAMAGED
from stage_runner.fetching.cache import DownloadCache
from stage_runner.fetching.osv import OsvApi, unavailable
from stage_runner.reachability.advisories.records import Record
from stage_runner.reachability.dependencies.versions import public

Release = tuple[str, str]
Found = tuple[dict[Release, list[Record]], AdvisoryData]

QUERY_SECONDS = 3600
MAX_RECORD_BYTES = 32 << 20
MAX_ZIP_BYTES = 8 << 30
PARALLEL_REQUESTS = 8


def from_zip(path: Path, releases: list[Release]) -> Found:
    wanted = {name for name, _ in releases}
    about: dict[str, list[Record]] = {name: [] for name in wanted}
    newest, any_for_pypi = "", False
    for file, content in _entries(path):
        try:
            stored = json.loads(content)
            packages = [each.get("package") or {} for each in stored.get("affected") or []]
            names = {canonicalize_name(each["name"]) for each in packages if each.get("ecosystem") == "PyPI"}
            for name in names & wanted:
                about[name].append(Record.model_validate(stored))
            if re.match(r"[2-9]\d{3}-\d\d-\d\dT", modified := stored.get("modified") or ""):
                newest = max(newest, modified)
        except (ValueError, AttributeError, KeyError, TypeError, RecursionError):
            raise _bad_zip(f"its entry {file[:200]!a} is not an OSV record") from None
        any_for_pypi |= bool(names)
    if not any_for_pypi:
        raise _bad_zip("it holds no record about a PyPI package")
    found = {release: [each for each in about[release[0]] if each.affects(*release)] for release in releases}
    try:
        return found, _data("the advisory zip", datetime.fromisoformat(newest).timestamp())
    except ValueError:
        return found, AdvisoryData(source="the advisory zip")


def _entries(path: Path) -> Iterator[tuple[str, bytes]]:
    try:
        with zipfile.ZipFile(path) as archive:
            entries = [
                each for each in archive.infolist() if each.filename.endswith(".json") and "/._" not in each.filename
            ]
            sizes = [each.file_size for each in entries]
            if sum(sizes) > MAX_ZIP_BYTES or max(sizes, default=0) > MAX_RECORD_BYTES:
                raise _bad_zip("it unpacks to far more than OSV's own")
            for entry in entries:
                yield entry.filename, archive.read(entry)
    except DAMAGED as failure:
        raise _bad_zip(str(failure)) from None


def _bad_zip(cause: str) -> ProblemError:
    remedy = "Give OSV's bulk file PyPI/all.zip, which holds one <ID>.json for each record."
    return ProblemError("bad_advisories", f"The advisory zip cannot be used: {cause}.", remedy)


def from_api(api: OsvApi, cache: DownloadCache, releases: list[Release]) -> Found:
    asked = [(name, public(version)) for name, version in releases]
    listed, asked_at = cache.remember(f"osv {api.url} {asked}", QUERY_SECONDS, lambda: api.affecting(asked))
    modified = {identifier: when for ids in listed for identifier, when in ids.items()}

    def stored(identifier: str) -> dict[str, Any]:
        if (found := api.record(identifier)) is None:
            raise unavailable(f"it lists {identifier}, but has no such record")
        return found

    def record(identifier: str) -> Record:
        key = f"osv {api.url} {identifier} {modified[identifier]}"
        lifetime = float("inf") if modified[identifier] else QUERY_SECONDS
        try:
            return Record.model_validate(cache.remember(key, lifetime, lambda: stored(identifier))[0])
        except ValidationError:
            raise unavailable(f"its record {identifier} cannot be read") from None

    with ThreadPoolExecutor(PARALLEL_REQUESTS) as pool:
        records = dict(zip(modified, pool.map(record, modified), strict=True))
    found = {release: [records[each] for each in ids] for release, ids in zip(releases, listed, strict=True)}
    return found, _data("OSV's API", asked_at)


def _data(source: str, as_of: float) -> AdvisoryData:
    moment = datetime.fromtimestamp(as_of, UTC).isoformat(timespec="seconds")
    return AdvisoryData(source=source, as_of=moment, age_days=max(0, int(time.time() - as_of) // 86_400))
