"""Asking a model for another patch with the same meaning, and turning its answer into one."""

import re
import shutil
from contextlib import suppress
from pathlib import Path

from skills.rewrite_patch.schema import Answer
from stage_runner.contracts.base import ProblemError
from stage_runner.contracts.livepatch import Attempt, LivepatchFolder
from stage_runner.contracts.models import Question
from stage_runner.livepatch.kernel.includes import NOT_KERNEL
from stage_runner.livepatch.kernel.index import Index
from stage_runner.livepatch.patches import diffs
from stage_runner.livepatch.patches.applying import FUNCTION, HEADING, Sources, split, unified_diff

SKILL = "rewrite_patch"
READABLE = "work/kernel"  # the stage that asks the model sees only the task's folder
MAX_READABLE_FILES = 400
AROUND = 25
LONGEST_FUNCTION = 250


def question_id(name: str, retry: int) -> str:
    return f"{name}-{retry}"


def question(files: LivepatchFolder, index: Index, name: str, attempts: list[Attempt]) -> Question:
    original = files.patch(name).read_text()
    sources = Sources(index.kernel.source)
    hunks: dict[str, list[diffs.Hunk]] = {}
    for diff in (diff for commit in diffs.parse(original) for diff in commit):
        if sources.exists(path := sources.path_of(diff)) and not NOT_KERNEL.match(path):
            hunks.setdefault(path, []).extend(diff.hunks)
    _make_readable(index, list(hunks), files.root / READABLE)
    last = attempts[-1]
    assert last.problem
    history = [f"Attempt {number}: {each.problem.message}" for number, each in enumerate(attempts, 1) if each.problem]
    context = {
        "kernel": f"Linux {index.kernel.facts.version}, running as {index.kernel.facts.release}",
        "failure": f"{last.problem.code}: {last.problem.message} {last.problem.remedy}",
        "fix": original,
        "source": "\n".join(_excerpts(path, split(sources.original(path)), hunks[path]) for path in hunks),
        "last_rewrite": (files.root / last.patch).read_text() if last.patch and len(attempts) > 1 else "",
        "history": "\n".join(history[:-1]),
    }
    return Question(id=question_id(name, len(attempts)), skill=SKILL, context=context, folders=[READABLE])


def patch_from(answer: Answer, tree: Path) -> str:
    sources, texts = Sources(tree), dict[str, str]()
    for edit in answer.edits:
        path = edit.file.removeprefix(f"{READABLE}/")
        if not sources.is_in_tree(path) or not path.endswith((".c", ".h")):
            raise _unusable(f"{path[:200]} is not a C file of this kernel")
        text = texts.get(path) or sources.original(path)
        # Models rarely get the kernel's tabs right.
        places = list(re.finditer(r"\s+".join(map(re.escape, edit.old.split())), text)) if edit.old.strip() else []
        if len(places) != 1:
            raise _unusable(f"{path} has the text {edit.old.strip()[:120]!r} {len(places)} times, and not once")
        texts[path] = text[: places[0].start()] + edit.new.strip() + text[places[0].end() :]
    patch = "".join(unified_diff(path, sources.original(path), text) for path, text in texts.items())
    if not patch:
        raise _unusable("it changes nothing")
    return patch.encode(errors="replace").decode()


def _unusable(why: str) -> ProblemError:
    return ProblemError("does_not_apply", f"The rewrite cannot be applied: {why}.")


def _excerpts(path: str, lines: list[str], hunks: list[diffs.Hunk]) -> str:
    """The functions that the hunks name, and the surroundings of the lines that only they have."""
    places: dict[str, list[int]] = {}
    for number, line in enumerate(lines):
        places.setdefault(" ".join(line.split()), []).append(number)
    shown: set[int] = set()
    for hunk in hunks:
        unique = [found[0] for text in hunk.before if len(found := places.get(" ".join(text.split()), [])) == 1]
        for number in unique or [hunk.old_start]:
            shown.update(range(number - AROUND, number + AROUND))
        function = FUNCTION.search(hunk.heading)
        for start, line in enumerate(lines):
            if function and function[0] in line and HEADING.match(line) and not line.endswith(";"):
                with suppress(ValueError):
                    shown.update(range(start, min(lines.index("}", start) + 1, start + LONGEST_FUNCTION)))
    parts = []
    for number in sorted(shown & set(range(len(lines)))):
        parts += [] if number and number - 1 in shown else [f"==> {path}, from line {number + 1}"]
        parts.append(lines[number])
    return "\n".join(parts)


def _make_readable(index: Index, paths: list[str], folder: Path) -> None:
    """The fix's files, the headers that they include, and their neighbours."""
    included = [header for header, includers in index.includers.items() if any(path in includers for path in paths)]
    parents = {Path(path).parent for path in paths}
    neighbours = [path for path in index.units if Path(path).parent in parents]
    for path in list(dict.fromkeys(paths + included + neighbours))[:MAX_READABLE_FILES]:
        if (index.kernel.source / path).is_file():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(index.kernel.source / path, folder / path)
