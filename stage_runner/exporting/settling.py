"""Whether a call-sequence harness may run where nothing judges its crashes."""

from stage_runner.contracts.folder import TaskFolder
from stage_runner.contracts.harnesses import Harness
from stage_runner.crashes.store import CrashFolder
from stage_runner.fuzzing.ledger import fuzzed_since

QUIET_CPU_SECONDS = 120


def is_settled(folder: TaskFolder, harness: Harness) -> bool:
    """It learns which orders of calls are misuse by crashing on them, so it has to have gone a while without."""
    if harness.shape != "sequence":
        return True
    misuses = [
        sample.seen_at
        for crash in CrashFolder.all(folder)
        if not crash.is_settled()
        for sample in crash.samples()
        if sample.harness == harness.name
    ]
    return fuzzed_since(folder, max(misuses, default=0)) >= QUIET_CPU_SECONDS
