"""The fixes that a task was given."""

from stage_runner.context import StageContext
from stage_runner.contracts.livepatch import FixList, LivepatchFolder
from stage_runner.contracts.livepatch_spec import Fix
from stage_runner.documents import load_or_empty


def given_fixes(context: StageContext) -> list[Fix]:
    """Empty in a task that verifies the modules of an earlier one."""
    return context.request.spec.fixes or load_or_empty(LivepatchFolder(context.folder.root).fix_list, FixList).fixes
