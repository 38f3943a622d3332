"""Making tasks. A folder is complete before its row exists, and a batch is stored whole or not at all."""

import errno
import hashlib
import os
import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sqlalchemy import Connection

from control_plane import untrusted
from control_plane.kinds import KINDS, InputFile
from control_plane.output import OutputFolder
from control_plane.service import inheritance, model_choice, sources
from control_plane.service.completing import completed
from control_plane.settings import Budgets, Settings
from control_plane.store import tasks
from control_plane.store.database import Lock, Store, exclude_others
from control_plane.store.leases import Holder
from control_plane.store.schema import submissions
from control_plane.views import MAX_BATCH
from stage_runner.contracts.ask_spec import ABOUT
from stage_runner.contracts.base import Problem, ProblemError
from stage_runner.contracts.folder import TaskFolder
from stage_runner.contracts.task import TaskSpec

MAX_REPOSITORY_BYTES = 1000  # Postgres cannot index much more
IDEMPOTENCY_KEY = re.compile(r"[ -~]{1,255}")


class JobError(ProblemError):
    """Says which job of a submission was refused."""

    def __init__(self, index: int, problem: Problem) -> None:
        super().__init__(**problem.model_dump())
        self.index = index


@contextmanager
def _blaming(index: int) -> Iterator[None]:
    try:
        yield
    except ProblemError as failure:
        raise JobError(index, failure.problem) from None


@dataclass
class Submission:
    store: Store
    settings: Settings
    specs: Sequence[TaskSpec]
    key: str | None = None
    private_hosts: list[str] | None = None
    holder: Holder | None = None  # takes the tasks at once, so that they never show in the queue
    _folders: list[TaskFolder] = field(default_factory=list)

    def submit(self, budgets: Budgets, admit: Callable[[list[TaskSpec]], None]) -> str:
        if not 1 <= len(self.specs) <= MAX_BATCH:
            raise ProblemError("bad_batch", f"A submission holds 1 to {MAX_BATCH} jobs.")
        if self.key is not None and not IDEMPOTENCY_KEY.fullmatch(self.key):
            raise ProblemError("bad_idempotency_key", "An idempotency key is 1 to 255 printable ASCII characters.")
        with self.store.read() as connection:
            if earlier := self._earlier_job(connection):
                return earlier
        specs = []
        for index, given in enumerate(self.specs):
            with _blaming(index):
                specs.append(completed(given, self.store, self.settings, budgets))
        admit(specs)
        try:
            return self._store(dict(self._prepare_each(specs)))
        except OSError as failure:
            raise self._explain(failure) from None
        finally:
            untrusted.remove_trees([folder.root for folder in self._folders])

    @property
    def _output(self) -> OutputFolder:
        return OutputFolder(self.settings.output)

    @property
    def _fingerprint(self) -> str:
        return hashlib.sha256("".join(spec.model_dump_json() for spec in self.specs).encode()).hexdigest()

    def _earlier_job(self, connection: Connection) -> str | None:
        if self.key is None:
            return None
        earlier = connection.execute(submissions.select().where(submissions.c.key == self.key)).first()
        if earlier and earlier.fingerprint != self._fingerprint:
            message = "This idempotency key was already used for a different submission."
            raise ProblemError("conflict", message, "Use a new key for new jobs.")
        return earlier.job_id if earlier else None

    def _prepare_each(self, specs: list[TaskSpec]) -> Iterator[tuple[str, dict[str, Any]]]:
        for index, spec in enumerate(specs):
            with _blaming(index):
                yield self._prepare(spec)

    def _prepare(self, given: TaskSpec) -> tuple[str, dict[str, Any]]:
        model = model_choice.settle_model(self.store, self.settings, given, by_operator=self.holder is not None)
        given = given.model_copy(update=model)
        source = place = None
        if settle := KINDS[given.kind].settle:
            spec, place = settle(given, self.store, self.settings)
        else:
            source = sources.locate(given.code_url, self._output)
            subject = {"code_url": source.code_url, "repository": given.repository or source.repository}
            spec = given.model_copy(update=subject)
        if len(os.fsencode(spec.repository or "")) > MAX_REPOSITORY_BYTES:
            message = f"The repository's name is longer than {MAX_REPOSITORY_BYTES} bytes."
            raise ProblemError("bad_task", message, "Give it a short one with --repository.")
        if spec.image and self.settings.executor == "local":
            raise ProblemError("bad_task", "An image needs the Kubernetes executor.", "Use a dependency prefix here.")
        self._check_prefix(spec)
        task_id, folder = self._new_folder(spec.repository or "")
        kind = KINDS[spec.kind]
        for field_name, file in kind.input_files.items():
            if named := getattr(spec, field_name):
                self._place_file(named, file, folder.inputs / file.name)
        if kind.place_inputs:
            kind.place_inputs(spec, folder, self.settings)
        model_choice.place_replay(self.store, self._output, spec, folder)
        if source:
            earlier = inheritance.last_on_same_source(self.store, self._output, spec)
            sources.place(source, spec.ref, folder, self.settings, self.private_hosts, earlier)
        if place:
            place(folder)
        return task_id, {
            "kind": spec.kind,
            "repository": spec.repository,
            "folder": folder.root.name,
            "spec": TaskSpec.model_validate(spec.model_dump()).model_dump(mode="json"),
            "credentials": source.credentials if source else None,
            "started_from": inheritance.place(self.store, self._output, spec, folder),
        }

    def _place_file(self, named: str, file: InputFile, destination: Path) -> None:
        if file.pack and named.startswith(ABOUT):
            with self.store.read() as connection:
                earlier = tasks.find(connection, named.removeprefix(ABOUT))
            file.pack(self._output.task(earlier.folder).root, destination)
        elif file.pack and os.path.isdir(named):  # noqa: PTH112 - Path.is_dir raises on a name that is too long
            file.pack(Path(named), destination)
        else:
            sources.place_file(named, destination, self.settings)

    def _check_prefix(self, spec: TaskSpec) -> None:
        if spec.dependency_prefix is None or self.settings.executor != "local":
            return
        prefix = Path(spec.dependency_prefix)
        if not prefix.is_absolute() or not prefix.is_dir():
            raise ProblemError("bad_prefix", f"The dependency prefix {prefix} is not the absolute path of a folder.")
        if private := self.settings.private_folder_in(prefix):
            message = f"The dependency prefix {prefix} would show {private} to the repository's build."
            raise ProblemError("bad_prefix", message, "Install the dependencies in a folder of their own.")

    def _new_folder(self, repository: str) -> tuple[str, TaskFolder]:
        plain = unicodedata.normalize("NFKD", repository.rstrip("/").rpartition("/")[2]).encode("ascii", "ignore")
        name = re.sub(r"[^\w.]+", "-", plain.decode())[:48].strip("-._") or "source"
        task_id = os.urandom(8).hex()
        folder = self._output.task(f"{name}-{task_id[:8]}")
        folder.root.mkdir(parents=True)
        self._folders.append(folder)
        for part in (folder.inputs, folder.source, folder.stages):
            part.mkdir()
        return task_id, folder

    def _store(self, rows: dict[str, dict[str, Any]]) -> str:
        batch_id = os.urandom(8).hex() if len(rows) > 1 else None
        job_id = batch_id or next(iter(rows))
        with self.store.write() as connection:
            if self.key is not None:
                exclude_others(connection, Lock.SUBMISSION)
                if earlier := self._earlier_job(connection):
                    return earlier
                insert = submissions.insert().values(key=self.key, fingerprint=self._fingerprint, job_id=job_id)
                connection.execute(insert)
            for task_id, row in rows.items():
                tasks.add(connection, task_id, batch_id=batch_id, **row)
                if self.holder:
                    self.holder.take(connection, task_id)
            # Before the commit: one whose answer is lost may still have made the tasks.
            self._folders.clear()
        self.store.changed.set()
        return job_id

    def _explain(self, failure: OSError) -> ProblemError:
        if failure.errno in (errno.ENOSPC, errno.EDQUOT):
            full = self._output.disk_full()
            return ProblemError(full.code, full.message, "Free some space: `harrow prune` removes old tasks.")
        if str(failure.filename).startswith(str(self._output.root)):
            message = f"{failure.filename} cannot be written: {failure.strerror}."
            return ProblemError("output_unwritable", message, "Check HARROW_HOME or HARROW_OUTPUT_DIR.")
        return ProblemError("bad_source", f"{failure.filename} cannot be read: {failure.strerror}.")
