"""What the dependency files of a project say, in one form."""

import json
import os
import re
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from stage_runner.contracts.base import ProblemError
from stage_runner.reachability.dependencies.versions import parse_version

MAX_FILE_BYTES = 64 << 20
MAX_REQUIREMENT_LENGTH = 4000
ARCHIVE_NAME = re.compile(r"([A-Za-z][\w.-]*?)-(\d[\w.!+]*?)(-[\w.-]+\.whl|\.zip|\.tar\.gz)")
SHA256 = re.compile(r"sha256[:=]([0-9a-f]{64})\b")
PYPI_HOSTS = ("pypi.org", "www.pypi.org", "pypi.python.org", "files.pythonhosted.org")


@dataclass(frozen=True)
class Origin:
    """An index other than PyPI, or a release's own archive."""

    address: str
    is_index: bool = True
    archive: Path | None = None  # where it lies in the project


@dataclass(frozen=True)
class ProjectIndex:
    """One that any package may come from."""

    origin: Origin
    file: str
    leads: bool  # a package that it has is looked for nowhere else


@dataclass(frozen=True)
class Wanted:
    requirement: Requirement
    file: str
    line: int
    locked: bool = False  # a lock file names everything, so its entries' own requirements need no resolving
    direct: bool = True
    elsewhere: bool = False  # comes from a URL, a repository or an outside folder, not from an index
    origin: Origin | None = None
    hashes: frozenset[str] = frozenset()  # SHA-256 of the release's files

    @property
    def name(self) -> str:
        return canonicalize_name(self.requirement.name)

    @property
    def pin(self) -> str | None:
        exact = [each.version for each in self.requirement.specifier if each.operator in ("==", "===")]
        return next((version.removeprefix("v") for version in exact if not version.endswith("*")), None)


@dataclass
class Declared:
    root: Path
    files: list[str] = field(default_factory=list)
    wanted: list[Wanted] = field(default_factory=list)
    constraints: list[Wanted] = field(default_factory=list)
    own_names: set[str] = field(default_factory=set)  # of the project's own distributions
    indexes: list[ProjectIndex] = field(default_factory=list)
    index_addresses: dict[str, str] = field(default_factory=dict)  # by the names that the project gives them
    chosen_indexes: dict[str, str] = field(default_factory=dict)  # the addresses that may be asked, and at what URL
    requires_python: str = ""
    warnings: list[str] = field(default_factory=list)

    def open(self, path: Path) -> "DependencyFile":
        name = os.path.relpath(path, self.root)
        if not Path(os.path.realpath(path)).is_relative_to(self.root.resolve()):
            raise bad_file(name, "lies outside the source", "Audit a folder that holds it too.")
        if not os.path.isfile(path):  # noqa: PTH113 - Path.is_file raises on a name that is too long
            raise bad_file(name, "does not exist")
        if path.stat().st_size > MAX_FILE_BYTES:
            raise bad_file(name, f"is larger than {MAX_FILE_BYTES >> 20} MB")
        content = path.read_bytes()
        if name not in self.files:
            self.files.append(name)
        text = content.decode(json.detect_encoding(content), errors="replace")
        return DependencyFile(self, name, re.sub(r"\r+\n?", "\n", text))


@dataclass
class DependencyFile:
    declared: Declared
    name: str
    text: str

    def beside(self, name: str) -> Path:
        return (self.declared.root / self.name).parent / name

    def own(self, name: str | None) -> None:
        if name:
            self.declared.own_names.add(canonicalize_name(name))

    def warn(self, text: str) -> None:
        self.declared.warnings.append(f"{self.name} {text}.")

    def add_index(self, address: str, *, leads: bool) -> None:
        if origin := index_at(address):
            self.declared.indexes.append(ProjectIndex(origin, self.name, leads))

    def index_named(self, name: str | None) -> Origin | None:
        if not name:
            return None
        return index_at(self.declared.index_addresses.get(name, "" if name.lower() == "pypi" else name))

    def archive_at(self, address: str) -> Origin | None:
        if not address or host_of(address) in PYPI_HOSTS:
            return None
        return Origin(address, is_index=False, archive=next(filter(os.path.isfile, self._in_source(address)), None))

    def _in_source(self, address: str) -> list[Path]:
        """What a path may mean within the source: from this file's folder, or from the top."""
        name = re.sub(r"^file:(///\$\{PROJECT_ROOT\}/?)?", "", unquote(address.partition("#")[0]))
        name, root = name.replace("\\", "/").replace("\0", ""), self.declared.root.resolve()
        paths = (Path(os.path.realpath(path)) for path in (self.beside(name), root / name))
        return [] if re.match(r"~|[A-Za-z]:/", name) else [path for path in paths if path.is_relative_to(root)]

    def toml(self) -> dict[str, Any]:
        try:
            return tomllib.loads(self.text)
        except (tomllib.TOMLDecodeError, RecursionError) as failure:
            raise bad_file(self.name, f"is not valid TOML: {failure}") from None

    def parse(self, text: str, line: int | None = None) -> Wanted:
        try:
            if len(text) > MAX_REQUIREMENT_LENGTH:
                raise InvalidRequirement("it is too long")
            requirement = Requirement(text.strip())
        except (InvalidRequirement, RecursionError) as failure:
            cause = str(failure).partition("\n")[0]
            where = f"{self.name}, line {line}," if line else self.name
            shown = re.sub(r"://[^/\s]*@", "://", text.strip())[:100]
            remedy = "Write it as name==1.2.3, as `pip list --format=freeze` does."
            raise bad_file(where, f"has {shown!a}, which is no requirement ({cause})", remedy) from None
        name, url = canonicalize_name(requirement.name), requirement.url or ""
        line = line or self._first_lines.get(name, 1)
        if (archive := archived_release(url)) and archive[0] == name:
            requirement.url, requirement.specifier = None, SpecifierSet(f"=={archive[1]}")
            return Wanted(requirement, self.name, line, origin=self.archive_at(url), hashes=hashes_in([url]))
        return Wanted(requirement, self.name, line, elsewhere=bool(url))

    def want(self, text: str, line: int | None = None, **facts: Any) -> None:
        """`facts` are further fields of Wanted."""
        self.declared.wanted.append(replace(self.parse(text, line), **facts))

    def want_archive(self, address: str, line: int | None = None) -> bool:
        """False unless its name gives a package and a version."""
        if release := archived_release(address):
            self.want("==".join(release), line, origin=self.archive_at(address), hashes=hashes_in([address]))
        return release is not None

    def want_folder(self, name: str | None, address: str, line: int | None = None) -> None:
        """One in the source is the project's own code. Any other is a dependency whose code cannot be read."""
        if self._in_source(address):
            self.own(name)
        else:
            last_word = re.findall(r"[A-Za-z0-9](?:[\w.-]*[A-Za-z0-9])?", address.partition("[")[0], re.ASCII)[-1:]
            self.want(name or "".join(last_word) or "outside", line, elsewhere=True)

    @cached_property
    def _first_lines(self) -> dict[str, int]:
        """TOML and JSON parsers keep no positions. A package's own entry is preferred to a mention of it."""
        lines: dict[str, int] = {}
        for pattern in (r'^name = "([\w.-]+)"', r"""^\s*["']?([\w.-]+)""", r"""["']([\w.-]+)"""):
            for number, line in enumerate(self.text.split("\n"), 1):
                for word in re.findall(pattern, line):
                    lines.setdefault(canonicalize_name(word), number)
        return lines


def archived_release(address: str) -> tuple[str, str] | None:
    """The package and version that the name of a wheel or source archive gives."""
    archive = ARCHIVE_NAME.fullmatch(unquote(re.split(r"[#?]", address)[0]).rpartition("/")[2])
    return (canonicalize_name(archive[1]), archive[2]) if archive and parse_version(archive[2]) else None


def index_at(address: str | None) -> Origin | None:
    """None for PyPI, which the user's own indexes stand for."""
    return Origin(address) if address and host_of(address) not in PYPI_HOSTS else None


def host_of(address: str) -> str:
    """All of an address that is safe to show, since a path can hold a token."""
    authority = re.match(r"\w+://([^/?#]+)", address)
    return authority[1].rpartition("@")[2].lower() if authority else "a path"


def hashes_in(texts: Iterable[str]) -> frozenset[str]:
    return frozenset(digest for text in texts for digest in SHA256.findall(text.lower()))


def bad_file(name: str, fault: str, remedy: str = "") -> ProblemError:
    return ProblemError("bad_dependency_file", f"{name} {fault}.", remedy)
