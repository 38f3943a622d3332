"""Package indexes, through the simple API in its JSON and HTML forms."""

import copy
import hashlib
import json
import re
from collections import defaultdict
from dataclasses import astuple, dataclass
from html.parser import HTMLParser
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urljoin, urlsplit

from packaging.utils import canonicalize_name

from stage_runner.contracts.base import ProblemError
from stage_runner.fetching.cache import DownloadCache
from stage_runner.fetching.web import Web

ACCEPT = "application/vnd.pypi.simple.v1+json, text/html;q=0.1"
PAGE_SECONDS = 3600
MAX_PAGE_BYTES = 128 << 20
MAX_ARCHIVE_BYTES = 300 << 20
MAX_FAILURES = 4
FORBIDDEN = "answered 403"  # which is how a storage bucket says that it has no such page
TOO_LARGE = 9  # a rank. Another platform's wheel is often a small part of the size.
SOURCE_ARCHIVE = re.compile(r"-(?P<version>v?\d[\w.!+-]*?)\.(tar\.gz|tgz|tar\.bz2|tar\.xz|zip)")
WHEEL = re.compile(r"(?P<name>[^-]+)-(?P<version>[\w.!+]+)(-\d[^-]*)?-(?P<python>[^-]+)-[^-]+-(?P<platform>[^-]+)\.whl")


@dataclass(frozen=True)
class IndexFile:
    version: str
    rank: int  # the lower, the better it shows what gets installed
    url: str
    sha256: str | None
    requires_python: str | None
    yanked: bool


class UnavailableError(Exception):
    """Why an index's page or a release's code cannot be had."""


class PackageIndex:
    """Several indexes count as one, as for pip. A release comes from the first of them that has it."""

    def __init__(self, urls: list[str], web: Web, cache: DownloadCache) -> None:
        self._web, self._cache = web, cache
        self._urls = list(dict.fromkeys(map(plain_address, urls)))
        self._logins = {_origin(url): urlsplit(url).netloc for url in urls if urlsplit(url).username}
        self._files: dict[str, list[IndexFile]] = {}
        self._failures: dict[str, list[str]] = defaultdict(list)  # in a row, by origin

    @property
    def identity(self) -> str:
        return " ".join(self._urls)

    def narrowed(self, urls: list[str]) -> "PackageIndex":
        """Only these of its indexes."""
        narrow = copy.copy(self)
        narrow._urls = list(map(plain_address, urls))
        return narrow

    def files(self, name: str) -> list[IndexFile]:
        """The best file of each release."""
        if (key := f"page {self.identity} {name}") not in self._files:
            rows, _ = self._cache.remember(key, PAGE_SECONDS, lambda: self._look_up(name))
            self._files[key] = [IndexFile(*row) for row in rows]
        return self._files[key]

    def hashes(self, name: str) -> set[str]:
        """Of every file that `files` chooses from."""

        def look_up() -> list[str]:
            return [file.sha256.lower() for file in self._listed(name) if file.sha256]

        return set(self._cache.remember(f"hashes {self.identity} {name}", PAGE_SECONDS, look_up)[0])

    def download(self, file: IndexFile) -> bytes:
        if file.rank == TOO_LARGE:
            raise UnavailableError(f"its archive is larger than {MAX_ARCHIVE_BYTES >> 20} MB")
        if (found := self._read(file.url, MAX_ARCHIVE_BYTES)) is None:
            raise UnavailableError("the index lists an archive that it does not have")
        if file.sha256 and hashlib.sha256(found[1]).hexdigest() != file.sha256.lower():
            raise UnavailableError("its archive does not have the hash that the index gives")
        return found[1]

    def _look_up(self, name: str) -> list[tuple[object, ...]]:
        worst_first = sorted(self._listed(name), key=lambda file: (file.yanked, file.rank), reverse=True)
        return [astuple(file) for file in {file.version: file for file in worst_first}.values()]

    def _listed(self, name: str) -> list[IndexFile]:
        """An index that fails is not passed over, or a later one's namesake would stand in for its package."""
        files: list[IndexFile] = []
        refusal = None
        for index in self._urls:
            taken = {file.version for file in files}
            try:
                files += [file for file in self._page(index, name) if file.version not in taken]
            except UnavailableError as failure:
                if not files and FORBIDDEN not in str(failure):
                    raise
                refusal = failure
        if refusal and not files:
            raise refusal
        return files

    def _page(self, index: str, name: str) -> list[IndexFile]:
        if (found := self._read(f"{index}{name}/", MAX_PAGE_BYTES, ACCEPT)) is None:
            return []
        page, text = found[0], found[1].decode(errors="replace")
        try:
            entries = json.loads(text)["files"] if text.lstrip().startswith("{") else _Links(text).entries
            return [file for entry in entries if (file := _file(name, page, entry))]
        except (ValueError, KeyError, TypeError, AttributeError):
            raise UnavailableError(f"{page} is not a page of a package index") from None

    def _read(self, url: str, max_bytes: int, accept: str = "*/*") -> tuple[str, bytes] | None:
        if url.startswith("file:"):
            path = Path(unquote(urlsplit(url).path), "index.html" if url.endswith("/") else "")
            return (url, path.read_bytes()) if path.is_file() else None
        failures = self._failures[_origin(url)]
        if len(failures) >= MAX_FAILURES:  # a dead index would cost every package its own round of retries
            raise UnavailableError(f"{_origin(url)} keeps failing")
        if login := self._logins.get(_origin(url)):
            url = urlsplit(url)._replace(netloc=login).geturl()
        try:
            found = self._web.page(url, max_bytes, accept=accept)
        except ProblemError as failure:
            if "does not answer" in failure.problem.message:
                failures.append(url)
            raise UnavailableError(failure.problem.message.rstrip(".")) from None
        failures.clear()
        return found


def plain_address(url: str) -> str:
    """An index's, without its login."""
    return re.sub(r"://[^/]*@", "://", url).rstrip("/") + "/"


def _origin(url: str) -> str:
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"


class _Links(HTMLParser):
    """An HTML page's files, in the form of a JSON page's."""

    def __init__(self, html: str) -> None:
        super().__init__()
        self.entries: list[dict[str, Any]] = []
        self.feed(html)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag == "a":
            link = dict(attrs)
            url, _, digest = (link.get("href") or "").partition("#sha256=")
            python, yanked = link.get("data-requires-python"), "data-yanked" in link
            self.entries.append({"url": url, "hashes": {"sha256": digest}, "requires-python": python, "yanked": yanked})


def _file(name: str, page: str, entry: dict[str, Any]) -> IndexFile | None:
    url = entry["url"] if entry["url"].startswith("https://") else urljoin(page, entry["url"])
    filename = unquote(url.partition("#")[0].partition("?")[0].rpartition("/")[2])
    if url.startswith("file:") and not page.startswith("file:"):
        return None
    if wheel := WHEEL.fullmatch(filename):
        version, platform = wheel["version"], wheel["platform"]
        for_python_3 = re.search(r"(py|cp)3", wheel["python"])
        rank = 5 if not for_python_3 else 0 if platform == "any" else 1 if re.search("linux.*x86_64", platform) else 2
    elif canonicalize_name(filename).startswith(f"{name}-") and (
        source := SOURCE_ARCHIVE.fullmatch(filename, len(name))
    ):
        version, rank = source["version"], 4
    else:
        return None
    rank = TOO_LARGE if (entry.get("size") or 0) > MAX_ARCHIVE_BYTES else rank
    sha256 = entry["hashes"].get("sha256")
    return IndexFile(version, rank, url, sha256, entry.get("requires-python"), bool(entry.get("yanked")))
