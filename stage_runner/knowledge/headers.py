"""Which headers are public, and how a user includes them."""

import re
from dataclasses import dataclass
from pathlib import Path

from stage_runner.contracts.folder import TaskFolder
from stage_runner.contracts.library import LibraryBuild
from stage_runner.toolchain.sources import is_header

PRIVATE = re.compile(r"(?i)(^|[^a-z])(internals?|impl|details?|tests?|compat|config|port)([^a-z]|$)|priv(ate)?\b|_p\.h")
INCLUDE = re.compile(r'^\s*#\s*include\s*[<"]([^>"]+)', re.MULTILINE)
CONDITION = re.compile(r"^\s*#\s*(?:ifdef\s+|(?:el)?if\s+defined[\s(]+)(\w+)", re.MULTILINE)
REFUSAL = re.compile(r"^\s*#\s*error\b(.*)", re.MULTILINE)
SETTING = re.compile(r"-D((\w+)(?:=\w+)?)", re.ASCII)
OPT_IN = re.compile(r"STATIC_LINKING_ONLY$|EXPERIMENTAL|UNSTABLE|ADVANCED")


@dataclass(frozen=True)
class PublicHeaders:
    by_include: dict[str, Path]  # those that include the others come first
    defines: list[str]


def find_public_headers(folder: TaskFolder, build: LibraryBuild) -> PublicHeaders:
    include_dirs = [(folder.root / directory).resolve() for directory in build.include_dirs]
    paths = [(folder.root / header).resolve() for header in build.installed_headers] or _guess(include_dirs)
    headers = {include: path for path in sorted(paths) if (include := _spelling(path, include_dirs))}
    texts = {include: path.read_text("latin-1") for include, path in headers.items()}
    included = {Path(name).name for text in texts.values() for name in INCLUDE.findall(text)}
    # A header that others extend, as x_utils.h does x.h, is no mere part of them.
    extended = {
        name for name in headers if any(other.startswith(name.rpartition(".")[0]) for other in headers.keys() - {name})
    }
    parts = {name for name in headers.keys() - extended if Path(name).name in included}
    order = sorted(headers, key=lambda name: (name in parts, name.count("/"), len(name)))
    tested = {macro for text in texts.values() for macro in CONDITION.findall(text)}
    # Those of the build's macros that a header refuses to go without belong in every program that includes it.
    demanded = {word for text in texts.values() for line in REFUSAL.findall(text) for word in re.findall(r"\w+", line)}
    settings = (SETTING.fullmatch(flag) for flag in build.defines)
    required = [setting[1] for setting in settings if setting and setting[2] in demanded]
    return PublicHeaders({name: headers[name] for name in order}, [*sorted(filter(OPT_IN.search, tested)), *required])


def _guess(include_dirs: list[Path]) -> list[Path]:
    """With no install rule to go by, a folder named include says most, and a header's name the rest."""
    published = [path for directory in include_dirs if directory.name == "include" for path in directory.rglob("*")]
    candidates = published or [path for directory in include_dirs for path in directory.glob("*")]
    headers = [path for path in candidates if is_header(path) and path.is_file()]
    return [path for path in headers if not PRIVATE.search(path.name)] or headers


def _spelling(header: Path, include_dirs: list[Path]) -> str | None:
    """Relative to a folder named include if there is one, as after installing; else as short as can be."""
    holders = [directory for directory in include_dirs if header.is_relative_to(directory)]
    if not holders:
        return None
    best = max(holders, key=lambda directory: (directory.name == "include", len(directory.parts)))
    spelling = header.relative_to(best).as_posix()
    return spelling if spelling.isprintable() and not set(spelling) & set('<>"\\') else None
