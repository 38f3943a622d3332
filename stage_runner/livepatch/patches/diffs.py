"""Reading unified diffs, as git, diff and mail clients leave them."""

import email
import email.policy
import re
from dataclasses import dataclass, field

from stage_runner.contracts.base import ProblemError

HUNK = re.compile(r"@@ -(\d{1,9})(?:,(\d{1,9}))? \+(\d{1,9})(?:,(\d{1,9}))? @@ ?(.*)")
COMMIT = re.compile(r"(From|commit) [0-9a-f]{40}\b")
ENCODED_MAIL = re.compile(r"^Content-Transfer-Encoding: *(quoted-printable|base64)", re.IGNORECASE | re.MULTILINE)
NO_FILE = "/dev/null"
MAIL_SIGNATURE = ("--", "-- ")
SAVE_AGAIN = "Save it again from its origin, with `git format-patch` or `diff -u`."


@dataclass
class Hunk:
    old_start: int
    new_start: int
    heading: str
    lines: list[tuple[str, str]] = field(default_factory=list)  # each with its mark: " ", "-" or "+"

    @property
    def before(self) -> list[str]:
        return [text for mark, text in self.lines if mark != "+"]

    def reversed(self) -> "Hunk":
        opposite = {" ": " ", "-": "+", "+": "-"}
        return Hunk(self.new_start, self.old_start, self.heading, [(opposite[mark], text) for mark, text in self.lines])


@dataclass
class FileDiff:
    old: str
    new: str
    hunks: list[Hunk] = field(default_factory=list)
    is_renaming: bool = False

    def reversed(self) -> "FileDiff":
        return FileDiff(self.new, self.old, [hunk.reversed() for hunk in self.hunks])


Commit = list[FileDiff]


def parse(patch: str) -> list[Commit]:
    lines = re.split(r"\r\n|\r|\n", _decoded(patch).removeprefix("\ufeff"))
    while lines and not lines[-1].strip():
        lines.pop()
    commits: list[Commit] = [[]]
    number = 0
    while number < len(lines):
        line, following = lines[number], "".join(lines[number + 1 : number + 2])
        number += 1
        if COMMIT.match(line):
            commits.append([])
        elif line.startswith("rename from ") and following.startswith("rename to "):
            names = (f"a/{line.removeprefix('rename from ')}", f"b/{following.removeprefix('rename to ')}")
            commits[-1].append(FileDiff(*names, is_renaming=True))
        elif line.startswith("--- ") and following.startswith("+++ "):
            commits[-1].append(FileDiff(_name(line), _name(following)))
            number = _read_hunks(lines, number + 1, commits[-1][-1])
        elif line.startswith("@@") and any(commits):
            raise _damaged(number, "has a hunk that follows no file's header")
    if not any(commits):
        raise ProblemError("bad_patch", "The patch holds no unified diff: it has no --- and +++ lines.", SAVE_AGAIN)
    return [commit for commit in commits if commit]


def subject(patch: str) -> str:
    found = re.search(r"^Subject: .*(\r?\n[ \t].*)*", patch, re.MULTILINE)
    title = email.message_from_string(found[0], policy=email.policy.default)["Subject"] if found else ""
    return re.sub(r"^\[[^]]*] *", "", " ".join(str(title).split()))[:200]


def _decoded(patch: str) -> str:
    if not ENCODED_MAIL.search(re.split(r"\r?\n\r?\n", patch, maxsplit=1)[0]):
        return patch
    body = email.message_from_bytes(patch.encode()).get_payload(decode=True)
    return body.decode(errors="replace") if isinstance(body, bytes) else patch


def _name(header: str) -> str:
    return header[4:].partition("\t")[0].strip().strip('"').replace("\\", "/")


def _read_hunks(lines: list[str], number: int, diff: FileDiff) -> int:
    """Gives the number of lines read so far."""
    while True:
        while number < len(lines) and (not lines[number].strip() or lines[number].startswith("\\")):
            number += 1
        line = "".join(lines[number : number + 1])
        if not (header := HUNK.match(line)):
            break
        diff.hunks.append(Hunk(int(header[1]), int(header[3]), header[5]))
        number = _read_lines(lines, number + 1, diff.hunks[-1], int(header[2] or 1), int(header[4] or 1))
    if not diff.hunks:
        raise _damaged(number + 1, "should begin a hunk, with @@ and its line numbers")
    # Lines past a hunk's stated length would be dropped without a word, and part of the fix with them.
    if line.startswith(("+", "-", " ")) and not line.startswith("--- ") and line not in MAIL_SIGNATURE:
        raise _damaged(number + 1, "goes on after its hunk should have ended")
    return number


def _read_lines(lines: list[str], number: int, hunk: Hunk, old: int, new: int) -> int:
    while old > 0 or new > 0:
        if number >= len(lines) and (old != new or old > 3):
            raise _damaged(number, "is the last, in the middle of a hunk")
        # Editors trim blank lines at the end of a file, and the space that marks a line as context.
        line = lines[number] if number < len(lines) else ""
        number += 1
        if line.startswith("\\"):
            continue
        mark, text = (line[0], line[1:]) if line[:1] in ("+", "-") else (" ", line.removeprefix(" "))
        old, new = old - (mark != "+"), new - (mark != "-")
        if min(old, new) < 0 or (mark == " " and line[:1].strip()):
            raise _damaged(number, "does not fit its hunk, whose lines were wrapped, added or lost")
        if mark == "+" and "\ufffd" in text:
            raise _damaged(number, "is not UTF-8")
        hunk.lines.append((mark, text))
    return number


def _damaged(number: int, what: str) -> ProblemError:
    return ProblemError("bad_patch", f"The patch is damaged: line {number} {what}.", SAVE_AGAIN)
