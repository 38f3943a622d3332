"""Applying a diff in memory. A hunk may have moved, but its context must be whole and its place beyond doubt."""

import difflib
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from stage_runner.contracts.base import ProblemError
from stage_runner.livepatch.patches.diffs import NO_FILE, Commit, FileDiff, Hunk

HEADING = re.compile(r"[A-Za-z_$](?!\w*:\s*$)")  # as git finds the line for a hunk's header, and no label
FUNCTION = re.compile(r"(\w+)\(")


@dataclass(frozen=True)
class Line:
    text: str
    number: int | None  # in the kernel's own file


@dataclass
class Sources:
    """The kernel's tree, with the files that have been changed."""

    tree: Path
    changed: dict[str, list[Line]] = field(default_factory=dict)
    distance: int = 0  # of all the hunks from where they said that they belong

    def copy(self) -> "Sources":
        return Sources(self.tree, dict(self.changed), self.distance)

    def exists(self, path: str) -> bool:
        return bool(self.changed[path]) if path in self.changed else self.is_in_tree(path)

    def is_in_tree(self, path: str) -> bool:
        parts = PurePosixPath(path).parts
        is_inside = not path.startswith("/") and ".." not in parts and len(path.encode()) < 256
        return is_inside and (self.tree / path).is_file()

    def original(self, path: str) -> str:
        return (self.tree / path).read_bytes().decode(errors="surrogateescape") if self.is_in_tree(path) else ""

    def lines(self, path: str) -> list[Line]:
        if path in self.changed:
            return self.changed[path]
        return [Line(text, number) for number, text in enumerate(split(self.original(path)), 1)]

    def text(self, path: str) -> str:
        return "".join(f"{line.text}\n" for line in self.lines(path))

    def path_of(self, diff: FileDiff) -> str:
        """As `patch -p1` reads it, or else with as many folders left out as make it a file of the kernel."""
        named = [PurePosixPath(name).parts for name in (diff.new, diff.old) if name != NO_FILE]
        if not named or not named[0] or any(".." in parts for parts in named):
            raise ProblemError("bad_patch", f"The patch names {diff.new[:200]!r}, which is no file of a kernel.")
        usual = "/".join(named[0][1:] or named[0])
        others = ["/".join(parts[skip:]) for parts in named for skip in range(min(len(parts) - 1, 32))]
        return next((path for path in [usual, *others] if self.exists(path)), usual)


def split(text: str) -> list[str]:
    """Only at line feeds: source holds form feeds, at which `splitlines` would break too."""
    return text.removesuffix("\n").split("\n") if text else []


def unified_diff(path: str, before: str, after: str) -> str:
    old, new = f"a/{path}" if before else NO_FILE, f"b/{path}" if after else NO_FILE
    return "".join(f"{line}\n" for line in difflib.unified_diff(split(before), split(after), old, new, lineterm=""))


def apply(commits: list[Commit], tree: Path, matters: Callable[[str], bool]) -> Sources:
    """Files that do not matter are patched where that works. Commits that the kernel already has are passed over."""
    sources = Sources(tree)
    whole = [diff for commit in commits for diff in commit]
    if len(commits) == 1 or not _has(sources, whole, matters):
        for commit in commits:
            if not _has(sources, commit, matters):
                _apply_all(sources, commit, matters)
    if not any(map(matters, sources.changed)):
        raise ProblemError("already_fixed", "The kernel's source already has this fix.")
    return sources


def _has(sources: Sources, commit: Commit, matters: Callable[[str], bool]) -> bool:
    backwards, forwards = sources.copy(), sources.copy()
    try:
        _apply_all(backwards, [diff.reversed() for diff in reversed(commit)], matters)
    except ProblemError:
        return False
    try:
        _apply_all(forwards, commit, matters)
    except ProblemError:
        return True
    # Both work where lines repeat. The better fit decides, and failing that, the side with more lines to match.
    marks = [mark for diff in commit for hunk in diff.hunks for mark, _ in hunk.lines]
    return (backwards.distance, marks.count("-")) < (forwards.distance, marks.count("+"))


def _apply_all(sources: Sources, commit: Commit, matters: Callable[[str], bool]) -> None:
    for diff in commit:
        path = sources.path_of(diff)
        try:
            _apply_file(sources, path, diff)
        except ProblemError:
            if matters(path):
                raise


def _apply_file(sources: Sources, path: str, diff: FileDiff) -> None:
    creates = all(not hunk.before and not hunk.old_start for hunk in diff.hunks)
    if creates == sources.exists(path):
        raise _misfit(f"{path} {'already exists' if creates else 'does not exist'} in this kernel.")
    lines, result = sources.lines(path), []
    words = [line.text.split() for line in lines]
    done = shift = 0
    for count, hunk in enumerate(diff.hunks, 1):
        stated = max(hunk.old_start - 1, 0)
        position = 0 if creates else _locate(hunk, lines, words, stated + shift, done, f"Hunk {count} of {path}")
        shift = position - stated
        sources.distance += abs(shift)
        result += lines[done:position]
        for mark, text in hunk.lines:
            if mark != "-":
                result.append(Line(text, None) if mark == "+" else lines[position])
            position += mark != "+"
        done = position
    sources.changed[path] = result + lines[done:]


def _locate(hunk: Hunk, lines: list[Line], words: list[list[str]], expected: int, earliest: int, name: str) -> int:
    """The amount of white space is ignored, since mail and web pages turn tabs into spaces."""
    wanted = [text.split() for text in hunk.before]
    if not wanted:
        raise _misfit(f"{name} has no context, so nothing shows where it belongs.")
    if expected >= earliest and words[expected : expected + len(wanted)] == wanted:
        return expected
    starts = range(earliest, len(words) - len(wanted) + 1)
    places = [start for start in starts if words[start] == wanted[0] and words[start : start + len(wanted)] == wanted]
    if not places:
        missing = next((text for text in hunk.before if text.split() not in words), None)
        cause = f"the file has no line `{missing.strip()[:120]}`" if missing else "its lines are not together there"
        raise _misfit(f"{name}, for line {hunk.old_start}, does not apply: {cause}.")
    function = FUNCTION.search(hunk.heading)
    is_inside = not any(HEADING.match(text) for text in hunk.before)
    if function and is_inside and any(HEADING.match(line.text) and function[0] in line.text for line in lines):
        places = [start for start in places if function[0] in _heading(lines, start)]
        if not places:
            raise _misfit(f"{name} is for {function[1]}(), and here fits only another function.")
    if len(places) > 1:
        raise _misfit(f"{name} fits in {len(places)} places, such as lines {places[0] + 1} and {places[1] + 1}.")
    return places[0]


def _heading(lines: list[Line], start: int) -> str:
    return next((line.text for line in reversed(lines[:start]) if HEADING.match(line.text)), "")


def _misfit(message: str) -> ProblemError:
    return ProblemError("does_not_apply", message, "Use the fix's backport to this series, or let a model adapt it.")
