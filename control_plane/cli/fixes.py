"""What FIX, --check and --kernel name, read on the user's machine so that a server needs none of its files."""

import os
import re
import subprocess
from pathlib import Path

from stage_runner.contracts.base import ProblemError
from stage_runner.contracts.cve import CVE_ID
from stage_runner.contracts.livepatch_spec import DEBIAN_RELEASE, MAX_FIXES, MAX_PATCH_CHARACTERS, Fix, GuestCheck

PATCH_SUFFIXES = (".patch", ".diff", ".mbox", ".mbx", ".eml")
LOOKS_LIKE_A_DIFF = re.compile(r"^(\+\+\+ |@@ -|diff -)", re.MULTILINE)
COMMIT = re.compile(r"[0-9a-fA-F]{7,40}")
FORMS = "A fix is a patch file, a folder of them, a CVE id, a commit, or a file that lists those, one a line."


def read_fixes(words: list[str], folder: Path = Path(), git_tree: Path | None = None) -> list[Fix]:
    """Paths count from `folder`, and those in a list from the list's own. A fix that is named twice is taken once."""
    fixes = {fix.model_dump_json(): fix for word in words for fix in _read(word, folder, git_tree, in_list=False)}
    if not 1 <= len(fixes) <= MAX_FIXES:
        raise ProblemError("bad_fix", f"A task takes 1 to {MAX_FIXES} fixes, and this names {len(fixes)}.", FORMS)
    return list(fixes.values())


def read_check(path: Path) -> GuestCheck:
    return GuestCheck(text=_text(path), language="c" if path.suffix == ".c" else "sh")


def kernel_named(word: str) -> str:
    """A release stays as it is, and anything else is a folder."""
    if DEBIAN_RELEASE.fullmatch(word.strip()):
        return word.strip()
    if not os.path.isdir(path := os.path.expanduser(word)):  # noqa: PTH111, PTH112 - Path raises on odd names
        remedy = "Give a release as `uname -r` prints it, such as 6.1.0-50-cloud-amd64, or the kernel's source tree."
        raise ProblemError("bad_kernel", f"{word[:200]!r} is neither a Debian amd64 release nor a folder.", remedy)
    return os.path.realpath(path)


def _read(word: str, folder: Path, git_tree: Path | None, *, in_list: bool) -> list[Fix]:
    path = folder / os.path.expanduser(word)  # noqa: PTH111
    if word and os.path.isdir(path):  # noqa: PTH112
        patches = sorted(each for each in path.iterdir() if _is_named_as_patch(each) and not each.name.startswith("."))
        return [_patch(each, _text(each)) for each in patches if not each.stem.endswith("-cover-letter")]
    if word and os.path.exists(path):  # noqa: PTH110
        text = _text(path)
        if _is_named_as_patch(path) or LOOKS_LIKE_A_DIFF.search(text):
            return [_patch(path, text)]
        if in_list:
            raise ProblemError("bad_fix", f"{path} is no patch, and a list cannot name another list.")
        return _read_list(path, text, git_tree)
    if cve := CVE_ID.fullmatch(word.strip()):
        return [Fix(cve=f"CVE-{cve[1]}-{cve[2]}")]
    if git_tree and not _is_named_as_patch(path):
        return [_commit(word, git_tree)]
    if COMMIT.fullmatch(word):
        return [Fix(commit=word.lower())]
    raise ProblemError("bad_fix", f"{word[:200]!r} is not a file, a CVE id or a commit's hash.", FORMS)


def _read_list(path: Path, text: str, git_tree: Path | None) -> list[Fix]:
    fixes = []
    for number, written in enumerate(text.split("\n"), 1):
        entry, _, check = (part.strip() for part in re.sub(r"(^|\s)#.*", "", written).partition(" --check "))
        several = [word for word in re.split(r"[\s,;]+", entry) if word]
        words = several if all(CVE_ID.fullmatch(word) for word in several) else [_unquoted(entry)]
        try:
            found = [fix for word in words for fix in _read(word, path.parent, git_tree, in_list=True)]
            own = {"check": read_check(path.parent / _unquoted(check))} if check else {}
        except ProblemError as failure:
            problem = failure.problem
            raise ProblemError(problem.code, f"{path}, line {number}: {problem.message}", problem.remedy) from None
        fixes += [fix.model_copy(update=own) for fix in found]
        if len(fixes) > MAX_FIXES:
            raise ProblemError("bad_fix", f"{path} lists more than {MAX_FIXES} fixes.", "Split it.")
    return fixes


def _unquoted(word: str) -> str:
    return word[1:-1] if len(word) > 2 and word[0] == word[-1] and word[0] in "\"'" else word


def _is_named_as_patch(path: Path) -> bool:
    return path.suffix.lower() in PATCH_SUFFIXES


def _patch(path: Path, text: str) -> Fix:
    name = path.stem if _is_named_as_patch(path) else path.name
    return Fix(id="".join(letter if letter.isprintable() else "?" for letter in name), patch=text)


def _text(path: Path) -> str:
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            text = file.read(MAX_PATCH_CHARACTERS + 1)
    except OSError as failure:
        raise ProblemError("bad_fix", f"{path} cannot be read: {failure.strerror}.") from None
    if "\0" in text:
        raise ProblemError("bad_fix", f"{path} is not UTF-8 text.", "Unpack it if it is packed, or save it as UTF-8.")
    if not text.strip():
        raise ProblemError("bad_fix", f"{path} is empty.")
    if len(text) > MAX_PATCH_CHARACTERS:
        raise ProblemError("bad_fix", f"{path} is longer than {MAX_PATCH_CHARACTERS:,} characters.")
    return text


def _commit(revision: str, tree: Path) -> Fix:
    """A range, A..B, is one fix. Git's plumbing runs no diff program or filter that the repository names."""

    def git(*arguments: str) -> str:
        done = subprocess.run(["git", "-C", tree, *arguments], capture_output=True, text=True, errors="replace")
        if done.returncode:
            cause = done.stderr.strip().partition("\n")[0].removeprefix("fatal: ")
            raise ProblemError("bad_fix", f"{revision[:200]!r} is not a file, nor a commit in {tree}: {cause}", FORMS)
        return done.stdout

    walk = ["--reverse", "--no-merges"] if ".." in revision else ["--no-walk"]
    commits = git(
        "rev-list", *walk, f"--max-count={MAX_FIXES if '..' in revision else 1}", "--end-of-options", revision, "--"
    )
    patch = "\n".join(git("diff-tree", "--patch", "--pretty=email", commit) for commit in commits.split())
    if not LOOKS_LIKE_A_DIFF.search(patch):
        raise ProblemError("bad_fix", f"{revision} is a merge, or changes nothing.", "Name the commits that it brings.")
    return Fix(id=revision, patch=patch)
