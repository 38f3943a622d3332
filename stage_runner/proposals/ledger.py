"""What became of each question, once the task is over."""

from stage_runner.contracts.folder import TaskFolder
from stage_runner.contracts.proposals import LEDGER, Ledger
from stage_runner.documents import load_or_empty, save


def close_ledger(folder: TaskFolder) -> None:
    ledger = load_or_empty(folder.fuzz / LEDGER, Ledger)
    if waiting := [matter for matter in ledger.matters if matter.status == "asked"]:
        for matter in waiting:
            matter.status, matter.detail = "unanswered", "The task ended before an answer could be tried."
        save(folder.fuzz / LEDGER, ledger)
