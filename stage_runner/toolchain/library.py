"""From fetched source to an instrumented library."""

import logging
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from stage_runner.context import StageContext
from stage_runner.contracts.base import ProblemError
from stage_runner.contracts.library import LeftOut, LibraryBuild, RuntimeFacts
from stage_runner.contracts.stage import StageProgress
from stage_runner.documents import save, write_atomically
from stage_runner.project_file import ProjectFile, matching_files, read_project_file
from stage_runner.toolchain.archives import ARCHIVES, files_read, make_unit, pack_archive
from stage_runner.toolchain.cache import fingerprint, restore_build, store_build
from stage_runner.toolchain.description import common_defines, likely_public, needed_dialect, public_include_dirs
from stage_runner.toolchain.diagnosis import BuildFailure, explain
from stage_runner.toolchain.fitting import Fitting
from stage_runner.toolchain.flavours import FLAVOUR_FLAGS, LENIENCE
from stage_runner.toolchain.includes import Includes
from stage_runner.toolchain.llvm import find_llvm
from stage_runner.toolchain.optional_parts import optional_parts, uninstalled_interfaces
from stage_runner.toolchain.recording.flags import search_path
from stage_runner.toolchain.recording.recorder import Recorder, library_folders
from stage_runner.toolchain.runtime_facts import CANARY_RUNS, probe_sanitizers
from stage_runner.toolchain.sources import is_auxiliary, is_header, language_of, list_files
from stage_runner.toolchain.systems.discovery import LOOSE_SOURCES, USERS_COMMAND, Candidate, find_candidates
from stage_runner.toolchain.systems.loose import header_recipe, stands_for_header
from stage_runner.toolchain.systems.recipe import Recipe
from stage_runner.toolchain.tree import TREE, copy_source, keep_generated, remove_tree, removed_headers

log = logging.getLogger(__name__)


def build_library(context: StageContext) -> LibraryBuild:
    """Build the library for fuzzing, and write build_strategy.json, build_runtime_facts.json and build.py."""
    folder = context.folder
    project = read_project_file(folder.source)
    candidates = _candidates(context, project)
    llvm = find_llvm()
    folder.work.mkdir(exist_ok=True)
    with ThreadPoolExecutor(1) as beside:  # configuring keeps only one core busy
        leak_detection = beside.submit(probe_sanitizers, folder.work)
        try:
            key = fingerprint(context)
            built = restore_build(context, key) or store_build(
                context, key, *_first_that_builds(context, project, candidates)
            )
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


def _candidates(context: StageContext, project: ProjectFile) -> list[Candidate]:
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
    # A mistake in the file shows now, and not after the build.
    matching_files("seeds", project.seeds, files)
    return [USERS_COMMAND] if spec.build_command or project.build_command else find_candidates(files)


def _first_that_builds(
    context: StageContext, project: ProjectFile, candidates: list[Candidate]
) -> tuple[LibraryBuild, int]:
    failures: dict[str, BuildFailure] = {}
    for candidate in candidates:
        context.report(StageProgress(message=f"building the library ({candidate})"))
        try:
            broken = [source for each in failures.values() for source in each.sources]
            build, instrumented = _attempt(context, candidate, project.headers, broken)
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


def _attempt(
    context: StageContext, candidate: Candidate, named_headers: list[str], known_broken: list[str]
) -> tuple[LibraryBuild, int]:
    """The build, and how many of its units are seen to be instrumented."""
    folder = context.folder
    recorder = Recorder(context)
    recipe = _recipe(recorder, candidate, named_headers)
    searched = search_path([flag for unit in recipe.units for flag in unit.flags])
    includes = Includes(recorder.root, searched)
    optional = {} if candidate is LOOSE_SOURCES or named_headers else optional_parts(recipe, includes)
    context.report(StageProgress(message=f"compiling {len(recipe.units)} sources ({candidate})"))
    fitting = Fitting(context, recipe)
    fitting.fit(list(optional.values()), known_broken)

    units = [unit for unit in fitting.units if language_of(unit.source)]
    sources = [Path(unit.source) for unit in units]
    symbols = [fitting.symbols[unit.object] for unit in units]
    read = files_read(folder.root, fitting.units)
    system, headers = candidate.system, recipe.headers
    if all(map(stands_for_header, sources)):
        system = "single-header" if any(each.strong for each in symbols) else "header-only"
        headers = [header for header in headers if str(header) in read]
    elif headers and not named_headers:
        headers = headers + [header for header, unit in optional.items() if Path(unit.source) in sources]
        headers = list(dict.fromkeys(headers + uninstalled_interfaces(fitting, headers, includes)))
    instrumented = sum(each.instrumented for each in symbols)
    if not instrumented and system != "header-only":
        raise BuildFailure("none of its objects holds instrumented code")

    public = headers or likely_public(includes, sources)
    keep_generated(folder, {*read, *map(str, includes.closure(public))})
    remove_tree(recorder.recording)
    spare = {unit.source for unit in recipe.spare}
    build = LibraryBuild(
        build_system=system,
        tree=str(TREE),
        commands=recorder.commands,
        units=units,
        assembly=[unit for unit in fitting.units if not language_of(unit.source)],
        include_dirs=[*map(str, public_include_dirs(includes, public)), *(d for d in searched if d.startswith("/"))],
        installed_headers=[str(header) for header in headers],
        defines=common_defines([unit for unit in units if unit.source not in spare]),
        dialect=needed_dialect(units),
        link_flags=fitting.link_flags,
        removed_headers=removed_headers(folder),
        left_out=fitting.left_out,
    )
    return build, instrumented


def _recipe(recorder: Recorder, candidate: Candidate, named_headers: list[str]) -> Recipe:
    remove_tree(recorder.root / ARCHIVES)
    copy_source(recorder.context.folder.source, recorder.tree)
    recipe = candidate.recipe(recorder, recorder.tree / candidate.folder)
    if named_headers:
        built = filter(is_header, list_files(recorder.tree))  # those that the build wrote too
        recipe.headers = [TREE / path for path in matching_files("headers", named_headers, built)]
    if not recipe.units and recipe.headers and not _has_unbuilt_sources(recipe, recorder):
        recipe = header_recipe(recorder, recipe.headers)
    if not recipe.units:
        raise BuildFailure("it compiled no library code")
    _add_prefix(recipe, recorder.context.request.spec.dependency_prefix)
    return recipe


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
