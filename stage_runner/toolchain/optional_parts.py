"""Parts of a library that its build leaves out by default."""

import re
from collections.abc import Sequence
from pathlib import Path

from stage_runner.contracts.library import CompileUnit
from stage_runner.toolchain.archives import make_unit
from stage_runner.toolchain.fitting import Fitting
from stage_runner.toolchain.includes import Includes
from stage_runner.toolchain.sources import code_of, is_auxiliary, is_foreign, is_header, language_of
from stage_runner.toolchain.symbols import plain_name
from stage_runner.toolchain.systems.recipe import Recipe


def optional_parts(recipe: Recipe, includes: Includes) -> dict[Path, CompileUnit]:
    """By header: sources whose header lies beside a public one and builds on it, and which the library never uses."""
    sources = [Path(unit.source) for unit in recipe.units]
    used = set(includes.closure(sources))
    public = set(recipe.headers or (path for path in used if is_header(path)))
    public_folders = {header.parent for header in public}
    neighbours = {(Path(unit.source).parent, unit.language): unit for unit in recipe.units}
    unbuilt = {
        path.stem: (path, neighbour)
        for path in includes.files
        if (language := language_of(path)) and (neighbour := neighbours.get((path.parent, language)))
        if path not in used and not is_auxiliary(path) and not is_foreign(path)
    }
    parts = {}
    for header in includes.files:
        if is_header(header) and header.parent in public_folders and header not in used and header.stem in unbuilt:
            source, neighbour = unbuilt[header.stem]
            if header in public or public.intersection(includes.direct(header)):
                parts[header] = make_unit(str(source), neighbour.language, neighbour.flags)
    return parts


def uninstalled_interfaces(fitting: Fitting, public: Sequence[Path], includes: Includes) -> list[Path]:
    """Headers beside the public ones that are the only way into a unit: no other unit or public header names it."""
    words = {word.decode() for header in public for word in re.findall(rb"\w+", code_of(includes.root / header))}
    needed = {name for unit in fitting.units for name in fitting.symbols[unit.object].needed}
    folders = {header.parent for header in public}
    found = []
    for unit in fitting.units:
        names = fitting.symbols[unit.object].strong
        if names and names.isdisjoint(needed) and words.isdisjoint(map(plain_name, names)):
            own = [header for header in includes.direct(Path(unit.source)) if header.stem == Path(unit.source).stem]
            found += [each for each in own if each.parent in folders and set(public) & set(includes.direct(each))]
    return found
