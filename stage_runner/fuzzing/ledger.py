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


def fuzzed_since(folder: TaskFolder, moment: float) -> float:
    """CPU seconds. A round that was under way counts in proportion."""
    results = (load(path, StageResult) for path in folder.root.glob("stages/run-*/result.json"))
    return sum(
        RunOutput.model_validate(each.output).cpu_seconds
        * min(max((each.started_at + each.wall_seconds - moment) / each.wall_seconds, 0), 1)
        for each in results
        if each.wall_seconds
    )
