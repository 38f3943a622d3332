"""The files that the agent may read, and whether a citation of them is true."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from importlib.util import decode_source
from pathlib import PurePosixPath

from skills.evidence import located
from skills.source_tree import SourceTree
from skills.tools import RefusedError
from skills.working import Evidence
from stage_runner.contracts.audit import AuditFolder, Step
from stage_runner.contracts.folder import TaskFolder
from stage_runner.investigation.syntax import Module
from stage_runner.reachability.project import project_files

SOURCE, PACKAGES = "source", "work/packages"
AROUND = 6
LONGEST_LINE = 300


class ObjectionError(Exception):
    """Why a claim is refused, in words that let the model mend it."""


class Code:
    """Paths are from the task's folder."""

    def __init__(self, folder: TaskFolder, installed: Sequence[tuple[str, str]], reports: Sequence[str] = ()) -> None:
        self.folder = folder
        self.tree = SourceTree(folder.root, [SOURCE, PACKAGES, *reports])
        releases = {AuditFolder(folder).release(name, version): name for name, version in installed}
        # The releases around a fix lie beside these. They may be read, but no call leads into them.
        self.packages = {str(path.relative_to(folder.root)): name for path, name in releases.items()}
        self._modules: dict[str, Module] = {}

    def text(self, path: str) -> str:
        try:
            text = self.tree.text(path)
        except RefusedError as refusal:
            raise ObjectionError(f"{path} cannot be read: {refusal}") from None
        return text.removeprefix("\ufeff").replace("\r\n", "\n")

    def is_verbatim(self, path: str) -> bool:
        """Whether `text` has all that Python would read. Call it only for a file that `text` has read."""
        with suppress(SyntaxError, ValueError):
            return decode_source((self.folder.root / path).read_bytes()) == self.text(path)
        return False

    def module(self, path: str) -> Module:
        if path not in self._modules:
            if "\r" in self.text(path):  # Python ends a line there, and citations do not
                raise ObjectionError(f"{path} has lines that end in a bare carriage return.")
            try:
                self._modules[path] = Module(self.text(path))
            except (SyntaxError, ValueError, RecursionError, MemoryError):
                raise ObjectionError(f"{path} cannot be read as Python.") from None
        return self._modules[path]

    def root_of(self, path: str) -> str | None:
        """The project's folder or an installed package's."""
        return next((root for root in (SOURCE, *self.packages) if path.startswith(f"{root}/")), None)

    def files(self, root: str) -> Iterator[str]:
        return (f"{root}/{name}" for name in project_files(self.folder.root / root))

    def cited(self, evidence: Evidence) -> Step:
        """The line as it really is. Raises ObjectionError unless the quotation stands there."""
        path = os.path.normpath(evidence.file)
        if PurePosixPath(path).is_absolute() or path.startswith(".."):
            raise ObjectionError(f"{evidence.file} is not a path from the task's folder, such as source/app.py.")
        lines = self.text(path).removesuffix("\n").split("\n")
        if evidence.line > len(lines):
            raise ObjectionError(f"{path} has {len(lines)} lines, so there is no line {evidence.line}.")
        line = located(evidence, self.tree)
        if line is None:
            said = lines[evidence.line - 1].strip()[:LONGEST_LINE]
            raise ObjectionError(f"{path}:{evidence.line} does not say {evidence.quote!r}, but {said!r}.")
        root = self.root_of(path)
        return Step(
            file=path.removeprefix(f"{root}/") if root else path,
            line=line,
            package=self.packages.get(root or ""),
            path=path,
            note=printable(evidence.shows),
            code=printable(lines[line - 1].strip()[:LONGEST_LINE]),
        )

    def excerpt(self, path: str, line: int, before: int = AROUND, after: int = AROUND) -> str:
        try:
            lines = self.text(path).split("\n")
        except ObjectionError as objection:
            return str(objection)
        shown = range(max(line - before, 1), min(line + after, len(lines)) + 1)
        numbered = (f"{'>' if number == line else ' '}{number}: {lines[number - 1][:LONGEST_LINE]}" for number in shown)
        return "\n".join([f"{path}:{line}", *numbered])


def printable(text: str) -> str:
    """A model's words end up in a database, reports and a terminal."""
    return "".join(each if each.isprintable() or each in "\n\t" else "\ufffd" for each in text)
