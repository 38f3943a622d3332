"""`analysis`: build the library, instrumented, and index its API."""

import os

from stage_runner.context import StageContext
from stage_runner.contracts.api import Api
from stage_runner.contracts.declaration import NoParams
from stage_runner.contracts.library import AnalysisOutput
from stage_runner.documents import load, save
from stage_runner.toolchain.cache import derived
from stage_runner.toolchain.library import build_library


def run(context: StageContext, params: NoParams) -> AnalysisOutput:
    cpu_before = sum(os.times()[:4])
    build = build_library(context)
    library_cpu_seconds = sum(os.times()[:4]) - cpu_before
    if (indexed := derived(context.folder) / "api.json").exists():
        api = load(indexed, Api)
    else:
        from stage_runner.knowledge.index import index_api  # libclang, tree-sitter and numpy are slow to import

        save(indexed, api := index_api(context.folder, build, context.request.cores))
    save(context.folder.analysis_context, api)
    return AnalysisOutput(
        build_system=build.build_system, functions=len(api.functions), library_cpu_seconds=library_cpu_seconds
    )
