"""From fetched source to an instrumented library."""

import logging
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from stage_runner.context import StageContext
from stage_runner.contracts.base import ProblemError
from stage_runner.contracts.library import CompileUnit, LeftOut, LibraryBuild, RuntimeFacts
from stage_runner.contracts.stage import StageProgress
from stage_runner.documents import save, write_atomically
from stage_runner.toolchain.archives import ARCHIVES, files_read, make_unit, pack_archive
from stage_runner.toolchain.cache import fingerprint, restore_build, store_build
from stage_runner.toolchain.diagnosis import BuildFailure, explain
from stage_runner.toolchain.fitting import Fitting
from stage_runner.toolchain.flavours import FLAVOUR_FLAGS, LENIENCE
from stage_runner.toolchain.includes import Includes, public_include_dirs
from stage_runner.toolchain.llvm import find_llvm
from stage_runner.toolchain.optional_parts import optional_parts, uninstalled_interfaces
from stage_runner.toolchain.recording.flags import search_path
from stage_runner.toolchain.recording.recorder import Recorder, library_folders
from stage_runner.toolchain.runtime_facts import CANARY_RUNS, probe_sanitizers
from stage_runner.toolchain.sources import first_tier, is_auxiliary, is_header, is_peripheral, language_of, list_files
from stage_runner.toolchain.systems.discovery import LOOSE_SOURCES, USERS_COMMAND, Candidate, find_candidates
from stage_runner.toolchain.systems.loose import header_recipe
from stage_runner.toolchain.systems.recipe import Recipe
from stage_runner.toolchain.tree import BUILD_FOLDER, TREE, copy_source, keep_generated, remove_tree, removed_headers

log = logging.getLogger(__name__)

# These say that the library itself is being compiled, which is not true of a program that uses it.
_BUILDERS_MACRO = re.compile(
    r"-D(PIC|HAVE_CONFIG_H|PACKAGE\w*|VERSION|\w+_EXPORTS|\w*BUILDING\w*|\w+_IMPLEMENTATION)(=.*)?"
)
_LATER_CXX = re.compile(r"-std=(c|gnu)\+\+2\w")


def build_library(context: StageContext) -> LibraryBuild:
    """Build the library for fuzzing, and write build_strategy.json, build_runtime_facts.json and build.py."""
    folder = context.folder
    candidates = _candidates(context)
    llvm = find_llvm()
    folder.work.mkdir(exist_ok=True)
    with ThreadPoolExecutor(1) as beside:  # configuring keeps only one core busy
        leak_detection = beside.submit(probe_sanitizers, folder.work)
        try:
            key = fingerprint(context)
            built = restore_build(context, key) or store_build(context, key, *_first_that_builds(context, candidates))
        finally:
            leak_detection.result()  # a broken toolchain is the cause of whatever else failed
    build = built.build
    pack_archive(folder.root, build, "fuzz")
    facts = RuntimeFacts(
        compiler=str(llvm.cc),
        compiler_version=llvm.version,
        flags=[*LENIENCE, *FLAVOUR_FLAGS["fuzz"]],
        instrumented_units=built.instrumented_units,
        canary_runs=CANARY_RUNS,
        leak_detection=leak_detection.result(),
    )
    save(folder.runtime_facts, facts)
    write_atomically(folder.fuzz / "build.py", Path(__file__).with_name("standalone_build.py").read_bytes())
    save(folder.build_strategy, build)
    return build


def _candidates(context: StageContext) -> list[Candidate]:
    files = list_files(context.folder.source)
    spec = context.request.spec
    if not files:
        raise ProblemError("bad_source", "The repository is empty.", "Check the path, the ref and its submodules.")
    if not any(language_of(path) or is_header(path) for path in files):
        raise ProblemError(
            "bad_source", "The repository holds no C or C++ source.", "Harrow fuzzes C and C++ libraries."
        )
    if spec.dependency_prefix and not Path(spec.dependency_prefix).is_dir():
        message = f"The dependency prefix {spec.dependency_prefix} is not a folder."
        raise ProblemError("bad_dependency_prefix", message, "Name a folder that holds include/ and lib/.")
    return [USERS_COMMAND] if spec.build_command else find_candidates(files)


def _first_that_builds(context: StageContext, candidates: list[Candidate]) -> tuple[LibraryBuild, int]:
    failures: dict[str, BuildFailure] = {}
    for candidate in candidates:
        context.report(StageProgress(message=f"building the library ({candidate})"))
        try:
            build, instrumented = _attempt(context, candidate, [s for each in failures.values() for s in each.sources])
        except BuildFailure as failure:
            log.info("%s: %s\n%s", candidate, failure.summary, failure.excerpt)
            failures[str(candidate)] = failure
            continue
        for name, each in failures.items():
            build.left_out.append(
                LeftOut(name=name, reason=f"needs the {each.missing}" if each.missing else each.summary)
            )
        for part in build.left_out:
            log.info("Left out %s: %s", part.name, part.reason)
        return build, instrumented
    raise explain(failures)


def _attempt(context: StageContext, candidate: Candidate, known_broken: list[str]) -> tuple[LibraryBuild, int]:
    folder = context.folder
    recorder = Recorder(context)
    remove_tree(folder.root / ARCHIVES)
    copy_source(folder.source, recorder.tree)
    recipe = candidate.recipe(recorder, recorder.tree / candidate.folder)
    if not recipe.units and recipe.headers and not _has_unbuilt_sources(recipe, recorder):
        recipe = header_recipe(recorder, recipe.headers)
    if not recipe.units:
        raise BuildFailure("it compiled no library code")
    _add_prefix(recipe, context.request.spec.dependency_prefix)
    searched = search_path([flag for unit in recipe.units for flag in unit.flags])
    includes = Includes(recorder.root, searched)
    optional = {} if candidate is LOOSE_SOURCES else optional_parts(recipe, includes)
    context.report(StageProgress(message=f"compiling {len(recipe.units)} sources ({candidate})"))
    fitting = Fitting(context, recipe)
    fitting.fit(list(optional.values()), known_broken)

    units = [unit for unit in fitting.units if language_of(unit.source)]
    sources = [Path(unit.source) for unit in units]
    added = [header for header, unit in optional.items() if Path(unit.source) in sources]
    added += uninstalled_interfaces(fitting, recipe.headers, includes)
    installed = list(dict.fromkeys([*recipe.headers, *added])) if recipe.headers else []
    if only_headers := all(source.parent == TREE / BUILD_FOLDER and is_header(source.stem) for source in sources):
        installed = [header for header in installed if header in set(includes.closure(sources))]
    instrumented = sum(fitting.symbols[unit.object].instrumented for unit in units)
    has_code = any(fitting.symbols[unit.object].has_code for unit in units)
    if not instrumented and (has_code or not only_headers):
        raise BuildFailure("none of its objects holds instrumented code")
    public = installed or _likely_public(includes, sources)
    build = LibraryBuild(
        build_system=("single-header" if has_code else "header-only") if only_headers else candidate.system,
        tree=str(TREE),
        commands=recorder.commands,
        units=units,
        assembly=[unit for unit in fitting.units if unit not in units],
        include_dirs=[*map(str, public_include_dirs(includes, public)), *(d for d in searched if d.startswith("/"))],
        installed_headers=[str(header) for header in installed],
        defines=_common_defines([unit for unit in units if unit.source not in {u.source for u in recipe.spare}]),
        dialect=sorted({flag for unit in units for flag in unit.flags if _LATER_CXX.fullmatch(flag)})[-1:],
        link_flags=fitting.link_flags,
        removed_headers=removed_headers(folder),
        left_out=fitting.left_out,
    )
    keep_generated(folder, {*files_read(folder.root, fitting.units), *map(str, includes.closure(public))})
    remove_tree(recorder.recording)
    return build, instrumented


def _has_unbuilt_sources(recipe: Recipe, recorder: Recorder) -> bool:
    """Whether a build that compiled nothing has only missed the sources that go with its headers."""
    stems = {header.stem for header in recipe.headers}
    return any(
        language_of(path) and path.stem in stems and not is_auxiliary(path) for path in list_files(recorder.tree)
    )


def _add_prefix(recipe: Recipe, prefix: str | None) -> None:
    if prefix:
        for units in (recipe.units, recipe.spare):
            units[:] = [make_unit(unit.source, unit.language, [*unit.flags, f"-I{prefix}/include"]) for unit in units]
        recipe.link_flags[:0] = [
            flag for path in library_folders(prefix) for flag in (f"-L{path}", f"-Wl,-rpath,{path}")
        ]


def _likely_public(includes: Includes, sources: list[Path]) -> list[Path]:
    headers = [path for path in includes.closure(sources) if is_header(path)]
    stems = {source.stem for source in sources}
    # A source need not include its own header.
    headers += [path for path in includes.files if is_header(path) and (path.stem in stems or "include" in path.parts)]
    headers = first_tier(headers, lambda path: not is_auxiliary(path) and not is_peripheral(path))
    return headers or [path for path in includes.files if is_header(path) and not is_auxiliary(path)]


def _common_defines(units: list[CompileUnit]) -> list[str]:
    flags = dict.fromkeys(flag for unit in units[:1] for flag in unit.flags if flag.startswith("-D"))
    return [flag for flag in flags if not _BUILDERS_MACRO.fullmatch(flag) and all(flag in unit.flags for unit in units)]
