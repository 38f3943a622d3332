"""The public API: what the headers declare and the build defines, with what else is known of it."""

import re
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from stage_runner.contracts.api import Api
from stage_runner.contracts.folder import TaskFolder
from stage_runner.contracts.library import CompileUnit, Language, LibraryBuild
from stage_runner.knowledge.bodies import ASSERT_HEADER, Body, BodyFacts, read_bodies
from stage_runner.knowledge.call_sites import add_call_sites
from stage_runner.knowledge.headers import PublicHeaders, find_public_headers
from stage_runner.knowledge.libclang.declarations import Declarations, read_declarations
from stage_runner.knowledge.macros import apply_macros
from stage_runner.knowledge.reach import add_reach
from stage_runner.knowledge.references import References
from stage_runner.toolchain.linking import harness_flags
from stage_runner.toolchain.llvm import find_llvm
from stage_runner.toolchain.process import run_bounded

LINE_MARKER = re.compile(rb'^# \d+ "([^"\n]*)".*\n', re.MULTILINE)
PREPROCESS_SECONDS = 60


def index_api(folder: TaskFolder, build: LibraryBuild, cores: int) -> Api:
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(cores) as pool:
        Path(scratch, "assert.h").write_text(ASSERT_HEADER)
        pending = [pool.submit(_preprocess, folder, build, unit, Path(scratch)) for unit in build.units]
        references = References(folder, build)
        found = _declared(folder, build, find_public_headers(folder, build), references)
        bodies: dict[tuple[str, int], Body] = {}
        for unit, text in zip(build.units, pending, strict=True):
            bodies = read_bodies(text.result(), unit.language, unit.source.removeprefix(f"{build.tree}/")) | bodies
    api = found.api
    apply_macros(api, found.macros)
    add_reach(api, references)
    add_call_sites(api, folder.source)
    facts = BodyFacts(bodies, api, set(found.macros))
    for function in api.functions:
        facts.describe(function)
    return api


def _declared(folder: TaskFolder, build: LibraryBuild, public: PublicHeaders, references: References) -> Declarations:
    """Headers are read as C where the library is C, and the rest as C++."""
    root = folder.root.resolve()
    defined = {name for name, symbol in references.globals.items() if symbol.source}
    result = Declarations(Api(defines=public.defines))
    remaining = dict(public.by_include)
    languages: list[Language] = ["c", "c++"] if any(unit.language == "c" for unit in build.units) else ["c++"]
    for language in languages:
        flags = [f"-working-directory={root}", *harness_flags(build, language), *(f"-D{m}" for m in public.defines)]
        found = read_declarations(remaining, language, flags, root, root / build.tree)
        known = {function.symbol for function in result.api.functions}
        usable = (defined | found.inline) - known
        result.api.functions += [function for function in found.api.functions if function.symbol in usable]
        result.api.headers += found.api.headers
        result.api.records = found.api.records | result.api.records
        result.api.enums = found.api.enums | result.api.enums
        result.api.integers |= found.api.integers
        result.macros |= found.macros
        for header in found.api.headers:
            del remaining[header.include]
    return result


def _preprocess(folder: TaskFolder, build: LibraryBuild, unit: CompileUnit, scratch: Path) -> bytes:
    """The unit with its macros expanded, less whatever came from outside the repository."""
    output = scratch / f"{build.units.index(unit)}.i"
    command = [
        str(find_llvm().compiler(unit.language)),
        "-E",
        "-w",
        f"-I{scratch}",
        *unit.flags,
        "-UNDEBUG",
        unit.source,
    ]
    if not run_bounded([*command, "-o", output], cwd=folder.root, seconds=PREPROCESS_SECONDS).ok:
        return b""
    _, *parts = LINE_MARKER.split(output.read_bytes())
    output.unlink()
    return b"".join(text for file, text in zip(parts[::2], parts[1::2], strict=True) if not file.startswith(b"/"))
