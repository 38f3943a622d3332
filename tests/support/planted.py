"""The libraries with planted bugs, and how a task's findings compare with what was planted."""

import re
import shutil
from pathlib import Path

PLANTED = Path(__file__).parents[1] / "libraries" / "planted"
MARK = re.compile(r"planted: ([a-z-]+)")
# These are named for a function or a cycle rather than for a line.
UNPLACED = ("stack-overflow", "timeout")


def copy_library(name, destination, sound):
    shutil.rmtree(destination, ignore_errors=True)
    shutil.copytree(PLANTED / name, destination)
    (destination / "switch.h").write_text(f"#define SOUND {int(sound)}\n")
    return destination


def compare(source, findings, sound):
    """How many bugs were planted, those that were missed, and the real bugs that match none or repeat one."""
    planted = {
        (path.name, mark[1] if mark[1] in UNPLACED else number): f"{path.name}:{number} {mark[1]}"
        for path in ([] if sound else source.iterdir())
        for number, line in enumerate(path.read_text().splitlines(), 1)
        if (mark := MARK.search(line))
    }
    count, unexpected = len(planted), []
    for finding in findings:
        place = (finding["file"], finding["crash_type"] if finding["crash_type"] in UNPLACED else finding["line"])
        if finding["verdict"] == "real_bug" and not planted.pop(place, None):
            unexpected.append(f"{finding['id']} {finding['file']}:{finding['line']} {finding['crash_type']}")
    return count, list(planted.values()), unexpected
