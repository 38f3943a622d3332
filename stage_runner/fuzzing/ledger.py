"""What a round has spent, kept where it outlives the stage."""

from collections.abc import Iterator

from stage_runner.contracts.folder import TaskFolder
from stage_runner.contracts.fuzzing import RunLedger, RunOutput
from stage_runner.contracts.stage import StageResult
from stage_runner.documents import load

LEDGER = "ledger.json"


def unreported_rounds(folder: TaskFolder) -> Iterator[RunOutput]:
    """The figures of shards that failed, which the graph has never seen."""
    for ledger in sorted(folder.root.glob(f"stages/run-*/{LEDGER}")):
        result = ledger.with_name("result.json")
        if not result.exists() or load(result, StageResult).error:
            yield load(ledger, RunLedger).output
