"""What a program needs to know of a library that has just been compiled."""

import re
from collections.abc import Sequence
from pathlib import Path

from stage_runner.contracts.library import CompileUnit
from stage_runner.toolchain.includes import Includes
from stage_runner.toolchain.sources import first_tier, is_auxiliary, is_header, is_peripheral
from stage_runner.toolchain.tree import BUILD_FOLDER

# These say that the library itself is being compiled, which is not true of a program that uses it.
_BUILDERS_MACRO = re.compile(
    r"-D(PIC|HAVE_CONFIG_H|PACKAGE\w*|VERSION|\w+_EXPORTS|\w*BUILDING\w*|\w+_IMPLEMENTATION)(=.*)?"
)
_NEEDED_DIALECT = re.compile(r"-std=(c|gnu)\+\+2\w|-fdelayed-template-parsing")

_STANDARD_HEADERS = ("stdlib.h", "stdio.h", "stddef.h", "sys/types.h")


def likely_public(includes: Includes, sources: Sequence[Path]) -> list[Path]:
    """The headers that a program may want, where the build installs none."""
    headers = [path for path in includes.closure(sources) if is_header(path)]
    stems = {source.stem for source in sources}
    # A source need not include its own header.
    headers += [path for path in includes.files if is_header(path) and (path.stem in stems or "include" in path.parts)]
    headers = [path for path in headers if not _is_portability_layer(includes, path.parent)]
    headers = first_tier(headers, lambda path: not is_auxiliary(path) and not is_peripheral(path))
    return headers or [path for path in includes.files if is_header(path) and not is_auxiliary(path)]


def _is_portability_layer(includes: Includes, folder: Path) -> bool:
    """Its own <stdlib.h> is for the library's sources, and fails in any other program."""
    return any((includes.root / folder / name).exists() for name in _STANDARD_HEADERS)


def public_include_dirs(includes: Includes, headers: Sequence[Path]) -> list[Path]:
    """The folders that let a program name the public headers as their users do, and compile them."""
    folders = [folder for folder in includes.folders_needed(headers) if not _is_portability_layer(includes, folder)]
    # Headers that are included as "library/part.h" keep that name.
    named = {
        included.parent
        for header in headers
        for included, folder in includes.resolved(header)
        if included.parent != (folder or header.parent)
    }
    for header in headers:
        if conventional := next((parent for parent in header.parents if parent.name in ("include", "inc")), None):
            folders.append(conventional)
        elif header.parent not in named:
            folders.append(header.parent)
    for header in headers:
        if not any(header.is_relative_to(folder) and _is_built(header) == _is_built(folder) for folder in folders):
            folders.append(header.parent)
    # What the build generated shadows what was shipped; then the nearest folder gives a header its name.
    return sorted(set(folders), key=lambda folder: (not _is_built(folder), -len(folder.parts), folder))


def common_defines(units: Sequence[CompileUnit]) -> list[str]:
    flags = dict.fromkeys(flag for unit in units[:1] for flag in unit.flags if flag.startswith("-D"))
    return [flag for flag in flags if not _BUILDERS_MACRO.fullmatch(flag) and all(flag in unit.flags for unit in units)]


def needed_dialect(units: Sequence[CompileUnit]) -> list[str]:
    """Harnesses are C++17, clang's default, unless the library needs more. The latest standard comes last, and wins."""
    return sorted(
        {flag for unit in units for flag in unit.flags if _NEEDED_DIALECT.fullmatch(flag)}, key=lambda f: f[-2:]
    )


def _is_built(path: Path) -> bool:
    return BUILD_FOLDER in path.parts
