"""`run`: one shard's round of fuzzing."""

import tempfile
from contextlib import closing
from pathlib import Path

from stage_runner.context import StageContext
from stage_runner.contracts.fuzzing import RunOutput, RunParams
from stage_runner.contracts.library import RuntimeFacts
from stage_runner.documents import load
from stage_runner.fuzzing.fuzzer import Workplace
from stage_runner.fuzzing.round import Round
from stage_runner.fuzzing.status import TaskMap

RUNNING_SHARE = 0.5  # of the stage's memory, for the fuzzers that are running
SMALLEST_RSS_LIMIT_MB, LARGEST_RSS_LIMIT_MB = 256, 2560


def run(context: StageContext, params: RunParams) -> RunOutput:
    folder = context.folder
    shared = folder.work / "fuzzing" / f"shard-{context.request.shard}"
    shared.mkdir(parents=True, exist_ok=True)
    with (
        tempfile.TemporaryDirectory(prefix="harrow-run-", ignore_cleanup_errors=True) as scratch,
        closing(TaskMap(shared / "edges")) as task_map,
    ):
        workplace = Workplace(
            folder=folder,
            shared=shared,
            scratch=Path(scratch),
            task_map=task_map,
            rss_limit_mb=rss_limit_mb(context.request.memory_mb, context.request.cores),
            check_leaks=load(folder.runtime_facts, RuntimeFacts).leak_detection,
            background=params.background,
        )
        return Round(context, params, workplace).fuzz()


def rss_limit_mb(memory_mb: int, cores: int) -> int:
    """Below the stage's own limit, so that a greedy input is a finding and not the end of the stage."""
    share = int(memory_mb * RUNNING_SHARE)
    return min(max(share // cores, SMALLEST_RSS_LIMIT_MB), share, LARGEST_RSS_LIMIT_MB)
