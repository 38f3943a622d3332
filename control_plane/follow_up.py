"""Making an `ask` task: it gets its own view of the finished task, which is never changed."""

import os
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from control_plane import untrusted
from control_plane.output import OutputFolder
from control_plane.settings import Settings
from control_plane.store import tasks
from control_plane.store.database import Store
from control_plane.store.schema import Record
from control_plane.views import ACTIVE
from stage_runner.contracts.ask_spec import ABOUT
from stage_runner.contracts.audit import AuditFolder
from stage_runner.contracts.base import ProblemError
from stage_runner.contracts.folder import TaskFolder
from stage_runner.contracts.investigation import REPORTS, AgentFolder, AskResult, Subject, Turn
from stage_runner.contracts.task import TaskSpec

MAX_REPORT_FILES = 5000
MAX_REPORT_BYTES = 128 << 20
MAX_SUBJECT_BYTES = 128 << 20
MAX_TURNS = 50  # older ones no longer fit a prompt


def settle(given: TaskSpec, store: Store, settings: Settings) -> tuple[TaskSpec, Callable[[TaskFolder], None]]:
    if not given.code_url.startswith(ABOUT):
        raise ProblemError("bad_task", f"An ask task needs {ABOUT}ID as its `code_url`.")
    with store.read() as connection:
        row = tasks.find(connection, given.code_url.removeprefix(ABOUT))
    if given.model is None:
        raise ProblemError("bad_model", "Asking about a task needs a model.", "Set HARROW_MODEL.")
    if row.status in ACTIVE:
        raise ProblemError("conflict", f"Task {row.id} has not ended.", "Wait for it, or stop it.")
    spec = given.model_copy(update={"code_url": f"{ABOUT}{row.id}", "repository": row.repository})
    return spec, _Earlier(row, OutputFolder(settings.output).task(row.folder), recall=not given.fresh).place


@dataclass(frozen=True)
class _Earlier:
    """The task that the conversation is about, or its last turn."""

    row: Record
    old: TaskFolder
    recall: bool

    def place(self, folder: TaskFolder) -> None:
        old, new = AgentFolder(self.old), AgentFolder(folder)
        if not self.old.source.is_dir():
            raise ProblemError("conflict", f"The files of task {self.row.id} are gone.", "Run it again.")
        subject = self._subject()
        untrusted.write_document(folder.inputs, Path(new.subject.name), subject)
        _mirror(self.old.source, folder.source)
        for part in REPORTS:
            limits = {"max_files": MAX_REPORT_FILES, "max_bytes": MAX_REPORT_BYTES}
            untrusted.copy_files(self.old.root, part, folder.root / part, **limits)
        # An audit runs none of a repository's code, so what it left is Harrow's own.
        if subject.kind == "audit" and AuditFolder(self.old).releases.is_dir():
            _mirror(AuditFolder(self.old).releases, AuditFolder(folder).releases)
            if old.conclusions.exists() and self.recall:
                new.recalled.parent.mkdir(parents=True)
                shutil.copyfile(old.conclusions, new.recalled)

    def _subject(self) -> Subject:
        row = self.row
        if row.kind != "ask":
            return Subject(job_id=row.id, kind=row.kind, result=row.result, error=row.error and row.error["message"])
        subject = untrusted.read_document(
            self.old.inputs, AgentFolder(self.old).subject.name, Subject, MAX_SUBJECT_BYTES
        )
        if row.result:
            last = AskResult.model_validate(row.result)
            subject.turns = [*subject.turns, Turn(goal=last.goal, answer=last.answer)][-MAX_TURNS:]
        return subject


def _mirror(tree: Path, destination: Path) -> None:
    """Nothing writes to these files again, so the two tasks can share them."""
    shutil.copytree(tree, destination, symlinks=True, copy_function=_link, dirs_exist_ok=True)


def _link(file: str, copy: str) -> None:
    try:
        os.link(file, copy)
    except OSError:  # the volume has no hard links, or the file is another user's
        shutil.copyfile(file, copy)
