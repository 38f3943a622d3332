"""`python -m stage_runner REQUEST`: run one stage, and write its result beside the request."""

import gc
import importlib
import logging
import os
import sys
import time
from pathlib import Path

from stage_runner.context import StageContext
from stage_runner.contracts.base import ProblemError
from stage_runner.contracts.catalog import STAGES
from stage_runner.contracts.folder import TaskFolder
from stage_runner.contracts.stage import StageRequest, StageResult
from stage_runner.documents import load, save

OOM_COUNTERS = Path("/sys/fs/cgroup/memory/memory.oom_control")


def run_stage(request_path: Path) -> StageResult:
    started_at = time.time()
    request = load(request_path, StageRequest)
    context = StageContext(TaskFolder(request_path.absolute().parents[2]), request)
    result = StageResult(stage=request.stage, attempt=request.attempt, shard=request.shard, started_at=started_at)
    params = STAGES[request.stage].params.model_validate(request.params)
    module = importlib.import_module(f"stage_runner.stages.{request.stage.replace('-', '_')}")
    try:
        result.output = module.run(context, params).model_dump(mode="json")
    except ProblemError as failure:
        if _killed_for_memory():
            # With no result, the executor reports the true cause and the stage gets another try with more memory.
            raise SystemExit(f"Out of memory, after which: {failure}") from None
        result.error = failure.problem
    result.wall_seconds = time.time() - started_at
    result.cpu_seconds = sum(os.times()[:4])
    save(request_path.with_name("result.json"), result)
    return result


def _killed_for_memory() -> bool:
    """In a pod under cgroup v1 the kernel kills only the largest process, so a stage sees a mere failed build."""
    if "HARROW_IN_POD" not in os.environ or not OOM_COUNTERS.exists():
        return False
    return "oom_kill 0" not in OOM_COUNTERS.read_text().splitlines()


if __name__ == "__main__":
    gc.set_threshold(50_000)  # a stage makes many objects and few cycles
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # or importing numpy starts threads that spin on the other cores
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s", datefmt="%H:%M:%S")
    run_stage(Path(sys.argv[1]))
