"""Finding the function: through clang where the tree builds, and tree-sitter where it does not."""

import logging
from dataclasses import replace

from stage_runner.context import StageContext
from stage_runner.contracts.base import ProblemError
from stage_runner.contracts.declaration import NoParams
from stage_runner.contracts.function import KnowledgeOutput
from stage_runner.contracts.library import LibraryBuild
from stage_runner.contracts.stage import StageProgress
from stage_runner.documents import load
from stage_runner.function.locating import Query, distinct, may_be_defined_by_a_macro, not_found
from stage_runner.function.study import Study, compiled_definitions, open_index
from stage_runner.knowledge.source_index import SourceIndex

log = logging.getLogger(__name__)

# A tree with more C and C++ files is an operating system or a browser: its build would outlast any task.
MAX_FILES_TO_BUILD = 10_000
BUILD_SHARE = 0.6  # of the stage's time
# With these, no harness could be compiled either.
FATAL = ("toolchain_", "sanitizer_", "bad_dependency_prefix")


def find_function(context: StageContext, query: Query, output: KnowledgeOutput) -> list[Study]:
    """Several where the name is ambiguous. A wrong or plainly ambiguous name costs no build."""
    context.report(StageProgress(message="indexing the source"))
    index = open_index(context)
    name, files = query.short_name, query.files(index)
    written = distinct(query.select(index.functions_named(name, files)))
    if len({each.file for each in written}) > 1:
        return [Study(index, each) for each in written]
    if not written and not may_be_defined_by_a_macro(name, index, files):
        raise not_found(query, index)

    if build := _build(context, index, output):
        likely = [each.file for each in written[:1]] or files or index.mentions.files_with(name)
        for unit, found in compiled_definitions(context, build, index, name, likely):
            if chosen := [each for each in query.select(found) if not files or each.file in files]:
                return [Study(index, each, unit) for each in chosen]
        if written:
            output.warnings.append(f"The library's build does not compile {query.name}, so tree-sitter read it.")
    if not written:
        raise not_found(query, index)
    return [Study(index, each) for each in written]


def _build(context: StageContext, index: SourceIndex, output: KnowledgeOutput) -> LibraryBuild | None:
    spec = context.request.spec
    context.folder.build_strategy.unlink(missing_ok=True)
    if len(index.mentions.files) > MAX_FILES_TO_BUILD and not spec.build_command:
        log.info("%d source files are too many to build.", len(index.mentions.files))
        return None
    from stage_runner.stages import analysis

    allowed = context.request.model_copy(update={"seconds": BUILD_SHARE * context.request.seconds})
    try:
        output.library_cpu_seconds = analysis.run(replace(context, request=allowed), NoParams()).library_cpu_seconds
    except ProblemError as failure:
        if spec.build_command or (failure.problem.code.startswith(FATAL) and not spec.knowledge_only):
            raise
        log.info("%s", failure)
        output.warnings.append(f"Without a build, tree-sitter read the source. {str(failure).splitlines()[0]}")
        return None
    return load(context.folder.build_strategy, LibraryBuild)
