from stage_runner.contracts.folder import TaskFolder
from stage_runner.contracts.proposals import LEDGER, Ledger, Matter
from stage_runner.documents import load, save
from stage_runner.proposals.ledger import close_ledger


def test_a_question_that_is_still_open_at_the_end_is_unanswered(tmp_path):
    folder = TaskFolder(tmp_path)
    close_ledger(folder)
    assert not folder.fuzz.exists()
    matters = [Matter(question=status, skill="plan", status=status) for status in ("kept", "asked")]
    save(folder.fuzz / LEDGER, Ledger(matters=matters))
    close_ledger(folder)
    assert [matter.status for matter in load(folder.fuzz / LEDGER, Ledger).matters] == ["kept", "unanswered"]
