"""A tree that is the kernel's but for the patched files. The rest are links, since the kernel's own is read-only."""

import os
import re
from pathlib import Path

from stage_runner.livepatch.kernel.includes import NOT_KERNEL
from stage_runner.livepatch.patches.applying import Line, Sources
from stage_runner.livepatch.patches.lexing import lines_inside_comments

ENDS_A_BRANCH = re.compile(r"\s*#\s*(else|elif|endif)")


def link_tree(sources: Sources, root: Path, *, every_folder: bool) -> None:
    """A patched header needs `every_folder`: `#include "../x.h"` in a linked folder would lead back to the original."""
    real = {str(parent) for path in sources.changed for parent in Path(path).parents}
    pending = ["."]
    while pending:
        folder = pending.pop()
        (root / folder).mkdir()
        for entry in os.scandir(sources.tree / folder):
            path = f"{folder}/{entry.name}".removeprefix("./")
            if path in real or (every_folder and entry.is_dir(follow_symlinks=False) and not NOT_KERNEL.match(path)):
                pending.append(path)
            elif path not in sources.changed:
                os.symlink(entry.path, f"{root}/{path}")  # noqa: PTH211 - pathlib would double the time


def write_files(sources: Sources, root: Path, *, keep_numbers: bool) -> None:
    for path, lines in sources.changed.items():
        if lines:
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            text = with_old_numbers(lines) if keep_numbers else sources.text(path)
            (root / path).write_bytes(text.encode(errors="surrogateescape"))


def with_old_numbers(lines: list[Line]) -> str:
    """Otherwise __LINE__ would change every later function that prints it, __init code among them."""
    in_comment = lines_inside_comments("\n".join(line.text for line in lines))
    result: list[str] = []
    counted, has_moved, previous = 1, False, ""
    for index, line in enumerate(lines):
        # The preprocessor passes over a #line in a branch that it does not take.
        if has_moved and ENDS_A_BRANCH.match(previous):
            counted = -len(lines)
        if line.number and line.number != counted and index not in in_comment and not previous.endswith("\\"):
            result.append(f"#line {line.number}")
            counted, has_moved = line.number, True
        result.append(line.text)
        counted, previous = counted + 1, line.text
    return "\n".join(result) + "\n"
