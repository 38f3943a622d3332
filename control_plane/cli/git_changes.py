"""The lines of a checkout that differ from where it left another branch."""

import re
import subprocess
from pathlib import Path

from stage_runner.contracts.base import ProblemError
from stage_runner.contracts.changes import MAX_CHANGES, ChangedLines

# With no context, every line of a hunk starts with + or -, and so cannot pass for one of these.
_FILE_OR_HUNK = re.compile(
    r"^diff --git .*(?:\n[a-z].*)*\n--- .*\n\+\+\+ (.*?)\t?$|^@@ -\S+ \+(\d+)(?:,(\d+))? @@", re.M
)


def changed_lines(checkout: Path, base: str) -> list[ChangedLines]:
    """Uncommitted changes count too. Past the limit, the rest are left out."""
    command = ["git", "-C", str(checkout), "-c", "core.quotePath=false", "-c", "core.fsmonitor=false", "diff"]
    command += ["--no-ext-diff", "--no-textconv", "--no-color", "--no-prefix", "--relative", "--inter-hunk-context=0"]
    command += ["--unified=0", "--diff-filter=d", "--merge-base", "--end-of-options", base, "--"]
    done = subprocess.run(command, capture_output=True)
    if done.returncode:
        cause = done.stderr.decode(errors="replace").partition("\n")[0]
        message = f"git cannot compare {checkout} with {base!r}: {cause}"
        raise ProblemError("bad_base", message, "Fetch that branch with its history, or leave --base out.")
    changes, file = [], ""
    for name, first, count in _FILE_OR_HUNK.findall(done.stdout.decode(errors="replace")):
        file = name or file
        if first:
            changes.append(ChangedLines(file=file, first=int(first), last=int(first) + max(int(count or 1) - 1, 0)))
    return changes[:MAX_CHANGES]
