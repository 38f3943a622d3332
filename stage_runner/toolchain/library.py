"""From fetched source to an instrumented library."""

import shutil

from stage_runner.context import StageContext
from stage_runner.contracts.base import ProblemError
from stage_runner.contracts.library import LibraryBuild
from stage_runner.documents import save
from stage_runner.toolchain.archives import compile_units, make_unit, pack_archive
from stage_runner.toolchain.sources import entry_points, is_auxiliary, is_header, language_of, list_files

TREE = "work/tree"


def build_library(context: StageContext) -> LibraryBuild:
    """Build the library for fuzzing, and write fuzz/build_strategy.json."""
    folder = context.folder
    tree = folder.root / TREE
    shutil.rmtree(tree, ignore_errors=True)
    shutil.copytree(folder.source, tree, symlinks=True, ignore=shutil.ignore_patterns(".git"))
    files = [path for path in list_files(tree) if not is_auxiliary(path)]
    include_dirs = sorted({str(TREE / path.parent) for path in files if is_header(path)})
    units = [
        make_unit(str(TREE / path), language, [f"-I{directory}" for directory in include_dirs])
        for path in files
        if (language := language_of(path)) and not entry_points(tree / path)
    ]
    results = compile_units(folder.root, units, "fuzz", cores=context.request.cores, seconds=context.seconds_left)
    if not units or not all(result.ok for result in results):
        raise ProblemError("build_failed", "The library failed to build.\n" + "".join(r.text for r in results))
    build = LibraryBuild(
        build_system="loose", tree=TREE, units=units, include_dirs=include_dirs, installed_headers=[], link_flags=[]
    )
    pack_archive(folder.root, build, "fuzz")
    save(folder.build_strategy, build)
    return build
