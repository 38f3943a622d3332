"""The harnesses that a repository already has, and what each needs to compile."""

import re
from pathlib import Path

from stage_runner.contracts.folder import TaskFolder
from stage_runner.contracts.harnesses import Harness
from stage_runner.contracts.library import LibraryBuild
from stage_runner.toolchain.includes import Includes
from stage_runner.toolchain.recording.flags import search_path
from stage_runner.toolchain.sources import code_of, entry_points, is_peripheral, language_of

ENTRY_POINT = "LLVMFuzzerTestOneInput"
_CALL = re.compile(rb"(?<![\w.>])([A-Za-z_]\w*)\s*\(")
_DEFINITION = re.compile(
    rb"^(?!static\b)(?:[A-Za-z_][^\n(){};=]*?[\s*&])?(\w+)\s*\([^(){};]*\)\s*(?:const\s*)?\{", re.M
)
_DEMANDED_MACRO = re.compile(rb"#\s*if(?:ndef\s+|\s*!\s*defined[\s(]+)(\w+)\)?\s*#\s*error")
_BUILD_SCRIPT = re.compile(r"CMakeLists\.txt|Makefile.*|meson\.build|.*\.sh")


def existing_harnesses(folder: TaskFolder, build: LibraryBuild) -> list[Harness]:
    """Found by reading, not by compiling. Each stays where it is in the tree, and is its own format."""
    root = folder.root
    private_dirs = search_path([flag for unit in build.units for flag in unit.flags])
    includes = Includes(root, [*build.include_dirs, *private_dirs])
    built = {Path(unit.source) for unit in build.units}
    others = [path for path in includes.files if language_of(path) and path not in built]
    found = [path for path in others if _is_harness(root / path) and not _is_vendored(path)]
    library = set(includes.closure(built))
    public = set(includes.closure(map(Path, build.installed_headers)))
    harnesses: dict[str, Harness] = {}
    for source in found:
        files = [source, *_helpers(source, others, library, includes)]
        flags = [f"-I{path}" for path in includes.folders_needed(files) if str(path) not in build.include_dirs]
        if library.intersection(includes.closure(files)) - public:
            # It sees the library's private headers, which expect the library's own macros.
            flags += [flag for flag in build.units[0].flags if flag.startswith("-D") and flag not in build.defines]
        for name in _DEMANDED_MACRO.findall(code_of(root / source)):
            flags.append(f"-D{name.decode()}={_value_in_build_scripts(name.decode(), includes)}")
        if entry_points(root / source).get("main"):
            flags.append("-Dmain=standalone_main")
        name = _free_name(source, set(harnesses))
        harnesses[name] = Harness(
            name=name,
            shape="existing",
            language=language_of(source) or "c",
            source=str(source),
            targets=[],
            format=name,
            flags=[*flags, *map(str, files[1:])],
        )
    return list(harnesses.values())


def _is_harness(path: Path) -> bool:
    """One that calls nothing is a stub."""
    if ENTRY_POINT.encode() not in path.read_bytes() or ENTRY_POINT not in entry_points(path):
        return False
    return bool(set(re.findall(rb"\b(\w+)\s*\(", code_of(path))) - {ENTRY_POINT.encode()})


def _is_vendored(path: Path) -> bool:
    return is_peripheral(Path(*(part for part in path.parts if part not in ("contrib", "tools", "programs"))))


def _helpers(harness: Path, sources: list[Path], library: set[Path], includes: Includes) -> list[Path]:
    """Sources near the harness, or near a header of its own, that define a function which it calls."""
    root = includes.root
    chosen = [harness]
    while True:
        closure = includes.closure(chosen)
        code = b"\n".join(code_of(root / path) for path in closure if path not in library)
        called = set(_CALL.findall(code)) - set(_DEFINITION.findall(code))
        near = (
            path
            for path in sources
            if path not in closure and (path.parent == harness.parent or path.with_suffix(".h") in closure)
        )
        helper = next((path for path in near if _defines_any(root / path, called)), None)
        if helper is None:
            return chosen[1:]
        chosen.append(helper)


def _defines_any(path: Path, functions: set[bytes]) -> bool:
    return not functions.isdisjoint(_DEFINITION.findall(code_of(path))) and not entry_points(path)


def _value_in_build_scripts(macro: str, includes: Includes) -> str:
    scripts = [includes.root / path for path in includes.files if _BUILD_SCRIPT.fullmatch(path.name)]
    text = "\n".join(path.read_text(errors="replace") for path in scripts)
    match = re.search(rf"{macro}=([^\s)]+)", text)
    for _ in range(4):  # through CMake's loops and variables, to the first value of a list
        if match and (variable := re.fullmatch(r"\$\{(\w+)\}", match[1])):
            match = re.search(rf"(?:set|foreach)\s*\(\s*{variable[1]}\s+([^\s)]+)", text, re.IGNORECASE)
    return match[1] if match and re.fullmatch(r"[\w.+-]+", match[1]) else "1"


def _free_name(source: Path, taken: set[str]) -> str:
    base = "own_" + re.sub(r"\W", "_", source.stem[:100], flags=re.ASCII)
    return next(name for name in (base, *(f"{base}_{n}" for n in range(2, len(taken) + 3))) if name not in taken)
