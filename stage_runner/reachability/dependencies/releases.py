"""Putting a release's Python files in the task's folder."""

import io
import json
import os
import tempfile
import zipfile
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


class Releases:
    def __init__(self, folder: AuditFolder, web: Web, project_indexes: list[str]) -> None:
        self._folder, self._cache = folder, DownloadCache(folder.task)
        configured = json.loads(os.environ.get(INDEXES_VARIABLE) or "null") or [DEFAULT_INDEX]
        self.index = PackageIndex(list(dict.fromkeys([*project_indexes, *configured])), web, self._cache)
        folder.releases.mkdir(parents=True, exist_ok=True)

    def fetch(self, name: str, version: str) -> Release:
        destination = self._folder.release(name, version)
        if not destination.is_dir():
            key = f"release 2 {self.index.identity} {name} {version}"
            with tempfile.TemporaryDirectory(dir=self._folder.releases, prefix=".") as scratch:
                if (packed := self._cache.get(key)) is None:
                    self._cache.put(key, packed := self._download(name, version, Path(scratch)))
                zipfile.ZipFile(io.BytesIO(packed)).extractall(ready := Path(scratch, "ready"))
                ready.rename(destination)
        return load(destination / MANIFEST, Release)

    def _download(self, name: str, version: str, scratch: Path) -> bytes:
        """Only the Python files are kept, with a manifest of the rest."""
        try:
            files = self.index.files(name)
            wanted = parse_version(version) or version
            file = next((file for file in files if (parse_version(file.version) or file.version) == wanted), None)
            if file is None:
                raise UnavailableError(f"the package index has no such {'release' if files else 'package'}")
            (scratch / "archive").write_bytes(self.index.download(file))
            budget = SourceBudget(max_bytes=MAX_UNPACKED_BYTES, max_files=MAX_FILES)
            release, code = describe(unpack(scratch / "archive", scratch / "unpacked", budget))
        except ProblemError:
            raise UnavailableError("its archive is damaged, unsafe to unpack or too large") from None
        packed = io.BytesIO()
        with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            archive.writestr(MANIFEST, release.model_dump_json())
            for installed, path in code.items():
                archive.writestr(installed, path.read_bytes())
        return packed.getvalue()
