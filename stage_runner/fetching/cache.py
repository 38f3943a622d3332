"""Downloads that a later task on the same repository takes over."""

import hashlib
import json
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from stage_runner.contracts.folder import TaskFolder
from stage_runner.documents import write_atomically


@dataclass(frozen=True)
class DownloadCache:
    """Only what this task uses is carried forward, so the cache never outgrows one task."""

    folder: TaskFolder

    def get(self, key: str) -> bytes | None:
        with suppress(FileNotFoundError):
            return (self.folder.cache / _file(key)).read_bytes()
        with suppress(FileNotFoundError):
            content = (self.folder.earlier / self.folder.cache.name / _file(key)).read_bytes()
            self.put(key, content)
            return content
        return None

    def put(self, key: str, content: bytes) -> None:
        write_atomically(self.folder.cache / _file(key), content)

    def remember(self, key: str, seconds: float, fetch: Callable[[], Any]) -> tuple[Any, float]:
        """A JSON value no older than `seconds`, and the time at which it was fetched."""
        with suppress(ValueError):
            value, fetched_at = json.loads(self.get(key) or b"")
            if 0 <= time.time() - fetched_at < seconds:
                return value, fetched_at
        entry = fetch(), time.time()
        self.put(key, json.dumps(entry).encode())
        return entry


def _file(key: str) -> Path:
    return Path("downloads", hashlib.sha256(key.encode()).hexdigest()[:32])
