"""What the dependency files of a project say, in one form."""

import json
import os
import re
import tomllib
from dataclasses import dataclass, field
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


@dataclass(frozen=True)
class Wanted:
    requirement: Requirement
    file: str
    line: int
    locked: bool = False  # a lock file names everything, so its entries' own requirements need no resolving
    direct: bool = True
    elsewhere: bool = False  # comes from a URL or a repository, not from an index

    @property
    def name(self) -> str:
        return canonicalize_name(self.requirement.name)

    @property
    def pin(self) -> str | None:
        exact = [each.version for each in self.requirement.specifier if each.operator in ("==", "===")]
        return next((version for version in exact if not version.endswith("*")), None)


@dataclass
class Declared:
    root: Path
    files: list[str] = field(default_factory=list)
    wanted: list[Wanted] = field(default_factory=list)
    constraints: list[Wanted] = field(default_factory=list)
    own_names: set[str] = field(default_factory=set)  # of the project's own distributions
    indexes: list[str] = field(default_factory=list)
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

    def toml(self) -> dict[str, Any]:
        try:
            return tomllib.loads(self.text)
        except (tomllib.TOMLDecodeError, RecursionError) as failure:
            raise bad_file(self.name, f"is not valid TOML: {failure}") from None

    def parse(self, text: str, line: int | None = None, *, locked: bool = False, elsewhere: bool = False) -> Wanted:
        try:
            if len(text) > MAX_REQUIREMENT_LENGTH:
                raise InvalidRequirement("it is too long")
            requirement = Requirement(text.strip())
        except (InvalidRequirement, RecursionError) as failure:
            cause = str(failure).partition("\n")[0]
            where = f"{self.name}, line {line}," if line else self.name
            shown = re.sub(r"://[^/\s]*@", "://", text.strip())[:100]
            raise bad_file(
                where, f"has {shown!a}, which is no requirement ({cause})", "Write it as name==1.2.3."
            ) from None
        name = canonicalize_name(requirement.name)
        if (archive := archived_release(requirement.url or "")) and archive[0] == name:
            requirement.url, requirement.specifier = None, SpecifierSet(f"=={archive[1]}")
        line = line or self._first_lines.get(name, 1)
        return Wanted(requirement, self.name, line, locked, not locked, elsewhere or bool(requirement.url))

    def want(self, text: str, line: int | None = None, *, locked: bool = False, elsewhere: bool = False) -> None:
        self.declared.wanted.append(self.parse(text, line, locked=locked, elsewhere=elsewhere))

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


def bad_file(name: str, fault: str, remedy: str = "") -> ProblemError:
    return ProblemError("bad_dependency_file", f"{name} {fault}.", remedy)
