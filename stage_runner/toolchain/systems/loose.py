"""Libraries with no build that works: loose sources, single headers and header-only code."""

import re
from collections.abc import Sequence
from pathlib import Path

from stage_runner.contracts.library import CompileUnit, Language
from stage_runner.toolchain.archives import make_unit
from stage_runner.toolchain.includes import Includes
from stage_runner.toolchain.recording.recorder import Recorder
from stage_runner.toolchain.sources import (
    code_of,
    entry_points,
    first_tier,
    in_auxiliary_folder,
    is_auxiliary,
    is_foreign,
    is_header,
    is_peripheral,
    is_private,
    language_of,
)
from stage_runner.toolchain.systems.recipe import Recipe
from stage_runner.toolchain.tree import BUILD_FOLDER, TREE

MAX_HEADER_UNITS = 40
_IMPLEMENTATION_SWITCH = re.compile(
    rb"^[ \t]*#[ \t]*if(?:def\s+|[^\n!]*?defined[ \t(]+)(\w+_(?:IMPLEMENTATION|IMPL|IMPLEMENT))\b", re.MULTILINE
)
_FUNCTION_BODY = re.compile(rb"\)\s*(?:(?:const|noexcept|override)\s*)*\{")
_CXX = re.compile(rb"^\s*(namespace\s+\w+|template\s*<|class\s+\w+[^;]{0,200}\{)", re.MULTILINE)


def loose_recipe(recorder: Recorder, project: Path) -> Recipe:
    includes = Includes(recorder.root)
    files = [path for path in includes.files if not in_auxiliary_folder(path)]
    sources = [path for path in files if language_of(path) and not any(entry_points(recorder.root / path).values())]
    textually_included = {included for source in sources for included in includes.direct(source)}
    sources = [path for path in sources if path not in textually_included]
    core = [path for path in sources if not (is_auxiliary(path) or is_peripheral(path) or is_foreign(path))]
    headers = _own([path for path in files if is_header(path) and not is_foreign(path)])
    defined = b"".join(code_of(recorder.root / source) for source in core)
    single = {
        header: switch
        for header in headers
        if (switch := _implementation_switch(recorder.root / header))
        and not re.search(rb"define\s+%s\b" % switch.encode(), defined)
    }
    if not core and not single and not any(_has_code(recorder.root / header) for header in headers):
        core = _own(sources)
    if not core and not single:
        return header_recipe(recorder, headers)
    # Without its declaration a function returns int, and half a pointer would look like the library's bug.
    flags = ["-D_GNU_SOURCE", *(f"-I{folder}" for folder in includes.folders_needed([*core, *single]))]

    def unit(source: Path) -> CompileUnit:
        own = dict.fromkeys([*flags, *(f"-I{folder}" for folder in includes.folders_needed([source]))])
        return make_unit(str(source), language_of(source) or "c", list(own))

    return Recipe(
        units=[*map(unit, core), *(_unit_for(recorder, *item, flags) for item in single.items())],
        headers=[] if core else list(single),
        spare=[unit(source) for source in sorted(set(sources) - set(core))],
        guessed=True,
    )


def header_recipe(recorder: Recorder, headers: Sequence[Path]) -> Recipe:
    """A unit for each header that no other includes. Its code is instrumented where a harness includes it."""
    includes = Includes(recorder.root)
    if not any(_has_code(recorder.root / header) for header in includes.closure(headers)):
        return Recipe([])
    public = first_tier(list(headers), lambda header: not is_private(header))
    # An amalgamation repeats the headers that it was made from.
    public = first_tier(public, lambda header: not re.search("single|amalgam", str(header.parent)))
    inner = {included for header in public for included in includes.direct(header)}
    outer = sorted(first_tier(public, lambda header: header not in inner), key=lambda header: len(header.parts))
    flags = [f"-I{folder}" for folder in includes.folders_needed(public)]
    units = []
    for header in outer[:MAX_HEADER_UNITS]:
        is_cxx = any(_language_of_header(recorder.root / each) == "c++" for each in includes.closure([header]))
        switch = _implementation_switch(recorder.root / header)
        units.append(_unit_for(recorder, header, switch, flags, "c++" if is_cxx else "c"))
    reached = [header for header in includes.closure(outer[:MAX_HEADER_UNITS]) if header in public]
    return Recipe(units, headers=reached, guessed=True)


def stands_for_header(source: Path) -> bool:
    return source.parent == TREE / BUILD_FOLDER and is_header(source.stem)


def _own(paths: list[Path]) -> list[Path]:
    return first_tier(first_tier(paths, lambda path: not is_peripheral(path)), lambda path: not is_auxiliary(path))


def _has_code(header: Path) -> bool:
    return bool(_FUNCTION_BODY.search(code_of(header)))


def _implementation_switch(header: Path) -> str | None:
    """The macro that a single-header library wants defined in exactly one source."""
    switches = [name.decode() for name in _IMPLEMENTATION_SWITCH.findall(code_of(header))]
    own = first_tier(switches, lambda name: name.lower().startswith(header.stem.lower()))
    return own[0] if own and _has_code(header) else None


def _language_of_header(header: Path) -> Language:
    code = code_of(header)
    offers_c = b"__cplusplus" in code and re.search(rb"extern\s+\{", code)  # its "C" went with the other strings
    return "c++" if header.suffix != ".h" or (_CXX.search(code) and not offers_c) else "c"


def _unit_for(
    recorder: Recorder, header: Path, switch: str | None, flags: list[str], language: Language | None = None
) -> CompileUnit:
    language = language or _language_of_header(recorder.root / header)
    relative = header.relative_to(TREE)
    source = TREE / BUILD_FOLDER / f"{'-'.join(relative.parts)}.{'c' if language == 'c' else 'cc'}"
    (recorder.root / source).parent.mkdir(exist_ok=True)
    (recorder.root / source).write_text((f"#define {switch}\n" if switch else "") + f'#include "{header.name}"\n')
    return make_unit(str(source), language, [f"-iquote{header.parent}", *flags])
