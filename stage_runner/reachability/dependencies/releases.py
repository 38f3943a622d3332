"""Putting a release's Python files in the task's folder."""

import io
import json
import os
import tempfile
import zipfile
from collections.abc import Callable
from pathlib import Path

from stage_runner.contracts.audit import DEFAULT_INDEX, INDEXES_VARIABLE, AuditFolder
from stage_runner.contracts.base import ProblemError
from stage_runner.contracts.source import SourceBudget
from stage_runner.documents import load
from stage_runner.fetching.archives import unpack
from stage_runner.fetching.cache import DownloadCache
from stage_runner.fetching.web import Web
from stage_runner.reachability.dependencies.index import PackageIndex, UnavailableError
from stage_runner.reachability.dependencies.layout import MANIFEST, Release, describe
from stage_runner.reachability.dependencies.versions import parse_version

MAX_UNPACKED_BYTES = 4 << 30
MAX_FILES = 200_000
PARALLEL_DOWNLOADS = 8


def configured_indexes() -> list[str]:
    return json.loads(os.environ.get(INDEXES_VARIABLE) or "null") or [DEFAULT_INDEX]


class Releases:
    def __init__(self, folder: AuditFolder, web: Web, project_indexes: list[str]) -> None:
        self._folder, self._cache = folder, DownloadCache(folder.task)
        self.index = PackageIndex([*project_indexes, *configured_indexes()], web, self._cache)
        folder.releases.mkdir(parents=True, exist_ok=True)

    def fetch(self, name: str, version: str, index: PackageIndex | None = None) -> Release:
        source = index or self.index

        def cached(scratch: Path) -> bytes:
            if (packed := self._cache.get(key := f"release 2 {source.identity} {name} {version}")) is None:
                (scratch / "archive").write_bytes(_download(source, name, version))
                self._cache.put(key, packed := _python_files(scratch / "archive", scratch))
            return packed

        return self._place(name, version, cached)

    def unpack(self, name: str, version: str, archive: Path) -> Release:
        """From a wheel or source archive that the project holds."""
        return self._place(name, version, lambda scratch: _python_files(archive, scratch))

    def _place(self, name: str, version: str, packed: Callable[[Path], bytes]) -> Release:
        destination = self._folder.release(name, version)
        if not destination.is_dir():
            with tempfile.TemporaryDirectory(dir=self._folder.releases, prefix=".") as scratch:
                zipfile.ZipFile(io.BytesIO(packed(Path(scratch)))).extractall(ready := Path(scratch, "ready"))
                ready.rename(destination)
        return load(destination / MANIFEST, Release)


def _download(index: PackageIndex, name: str, version: str) -> bytes:
    files, wanted = index.files(name), parse_version(version) or version
    file = next((file for file in files if (parse_version(file.version) or file.version) == wanted), None)
    if file is None:
        raise UnavailableError(f"the package index has no such {'release' if files else 'package'}")
    return index.download(file)


def _python_files(archive: Path, scratch: Path) -> bytes:
    """As a zip, with a manifest of the rest."""
    try:
        budget = SourceBudget(max_bytes=MAX_UNPACKED_BYTES, max_files=MAX_FILES)
        release, code = describe(unpack(archive, scratch / "unpacked", budget))
    except ProblemError:
        raise UnavailableError("its archive is damaged, unsafe to unpack or too large") from None
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as kept:
        kept.writestr(MANIFEST, release.model_dump_json())
        for installed, path in code.items():
            kept.writestr(installed, path.read_bytes())
    return packed.getvalue()
