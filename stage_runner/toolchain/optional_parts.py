"""Parts of a library that its build leaves out by default."""

from pathlib import Path

from stage_runner.contracts.library import CompileUnit
from stage_runner.toolchain.archives import make_unit
from stage_runner.toolchain.includes import Includes
from stage_runner.toolchain.sources import is_auxiliary, is_foreign, is_header, language_of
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
