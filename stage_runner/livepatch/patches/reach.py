"""What a fix touches of this kernel: which of its files matter, and which units see them."""

import difflib
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath

from stage_runner.contracts.base import ProblemError
from stage_runner.livepatch.kernel.includes import NOT_KERNEL
from stage_runner.livepatch.kernel.index import Index
from stage_runner.livepatch.kernel.units import Unit
from stage_runner.livepatch.patches import applying
from stage_runner.livepatch.patches.applying import Sources
from stage_runner.livepatch.patches.diffs import Commit
from stage_runner.livepatch.patches.lexing import declarations

CODE = (".c", ".h", ".S")
STEERS_THE_BUILD = re.compile(r"(Makefile|Kbuild|Kconfig).*|.*\.(tbl|asn1|lds|lds\.S)")
FEW_UNITS = 8  # so few are compiled sooner than reasoned about
NEW_MACRO = re.compile(r"# ?define (\w+)")
PLAIN_DECLARATION = re.compile(r"[a-z_]\w*[ *].*[;}]")  # not a macro's call, which may expand to anything


@dataclass(frozen=True)
class Reach:
    index: Index

    def is_built(self, path: str) -> bool:
        return path in self.index.units or path in self.index.includers

    def apply(self, commits: list[Commit]) -> Sources:
        pristine = Sources(self.index.kernel.source)
        diffs = [diff for commit in commits for diff in commit]
        paths = list(dict.fromkeys(pristine.path_of(diff) for diff in diffs))
        code = [path for path in paths if path.endswith(CODE) and not NOT_KERNEL.match(path)]
        mattering = {path for path in code if self.is_built(path) or not pristine.exists(path)}
        steering = [path for path in paths if self._steers_the_build(path)]
        if not mattering and (code or not steering):
            message = f"This kernel's configuration compiles nothing that the fix changes: {', '.join(paths[:5])}."
            raise ProblemError("not_in_config", message)
        renamed = [path for diff in diffs if diff.is_renaming and (path := pristine.path_of(diff)) in mattering]
        if renamed:
            raise _changed_build(f"renames {renamed[0]}")
        sources = applying.apply(commits, pristine.tree, {*mattering, *steering}.__contains__)
        if steering:
            raise _changed_build(f"changes {steering[0]}")
        return sources

    def units(self, sources: Sources) -> list[Unit]:
        """The nearest first."""
        changed = [path for path in sources.changed if self.is_built(path)]
        widely_seen = [path for path in changed if len(self._seeing([path])) > FEW_UNITS]
        inert = {path for path in widely_seen if self._only_adds(sources, path)}
        units = self._seeing([path for path in changed if path not in inert])
        for unit in units:
            if not sources.exists(unit.source) and unit.source in changed:
                raise _changed_build(f"deletes {unit.source}")
        return units

    def _seeing(self, paths: list[str]) -> list[Unit]:
        ordered, seen = list(paths), set(paths)
        for path in ordered:
            fresh = sorted(set(self.index.includers.get(path, ())) - seen)
            ordered += fresh
            seen.update(fresh)
        return [unit for path in ordered for unit in self.index.units.get(path, ())]

    @cached_property
    def _built_folders(self) -> set[PurePosixPath]:
        return {parent for source in self.index.units for parent in PurePosixPath(source).parents}

    def _steers_the_build(self, path: str) -> bool:
        file = PurePosixPath(path)
        return bool(STEERS_THE_BUILD.fullmatch(file.name)) and file.parent in self._built_folders

    def _only_adds(self, sources: Sources, header: str) -> bool:
        """A new prototype, type, inline function or macro changes no file that does not mention it."""
        before, after = declarations(sources.original(header)), declarations(sources.text(header))
        macros = []
        for action, _, _, start, end in difflib.SequenceMatcher(None, before, after, autojunk=False).get_opcodes():
            if action not in ("equal", "insert"):
                return False
            depth = 0
            for added in after[start:end] if action == "insert" else []:
                if macro := NEW_MACRO.match(added):
                    macros.append(macro[1])
                elif re.match(r"# ?if", added):
                    depth += 1
                elif re.match(r"# ?(else|elif|endif)", added) and depth:
                    depth -= added.endswith("endif")
                elif not PLAIN_DECLARATION.fullmatch(added):
                    return False
            if depth:
                return False
        return not macros or not self._is_mentioned(macros)

    def _is_mentioned(self, names: list[str]) -> bool:
        words = [name.encode() for name in names]
        whole = re.compile(rb"\b(%s)\b" % b"|".join(words))
        files = (self.index.kernel.source / path for path in {*self.index.units, *self.index.includers})
        texts = (file.read_bytes() for file in files if file.is_file())
        return any(any(word in text for word in words) and whole.search(text) for text in texts)


def _changed_build(what: str) -> ProblemError:
    message = f"The fix {what}, and a live patch cannot change what the kernel was built from."
    return ProblemError("changed_build", message, "Put the new code into files that are already compiled.")
