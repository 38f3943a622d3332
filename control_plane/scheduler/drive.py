"""Driving one held task. All that is kept here can be read back from the database, by this replica or another."""

from collections import Counter
from typing import Any

from sqlalchemy import Connection

from control_plane import untrusted
from control_plane.kinds import KINDS, Outcome
from control_plane.scheduler import resources
from control_plane.scheduler.context import HeldTask, Replica
from control_plane.scheduler.progress import ProgressTracker
from control_plane.scheduler.stage_run import StageRun, key_of
from control_plane.store import findings, stages, tasks
from control_plane.store.leases import Lease
from control_plane.views import Status
from stage_runner.contracts.base import Problem
from stage_runner.contracts.catalog import INIT
from stage_runner.contracts.stage import StageCall, StageResult
from workflow.opening import OPENINGS, opening_call
from workflow.protocol import Answer, Ask


class Drive:
    def __init__(self, replica: Replica, lease: Lease) -> None:
        with replica.holder.store.read() as connection:
            row = tasks.get(connection, lease.task_id)
            stage_rows = stages.of_task(connection, lease.task_id)
        self._replica = replica
        self._task = HeldTask(replica, lease, row)
        self._kind = KINDS[self._task.spec.kind]
        self._runs = {key_of(stage): StageRun(self._task, stage) for stage in stage_rows}
        self._asked: list[str] | None = row.asked
        self._result: dict[str, Any] | None = row.result
        self._outcome = self._kind.outcome(row.result) if row.result else Outcome()
        self._tracker = ProgressTracker(self._task)
        self._may_have_leftovers = any(stage.status == "stopped" for stage in stage_rows)

    def stop(self) -> bool:
        """True once the task has ended."""
        if not self._replica.executor.stop(self._task.id):
            return False
        with self._task.write() as connection:
            self._mark(connection, "stopped", None, resumable=True)
        return True

    def advance(self) -> bool:
        """True once the task has ended."""
        # A CLI that was killed could not remove its pods, and a new try must not run beside them.
        if self._may_have_leftovers and not self._replica.executor.stop(self._task.id):
            return False
        self._may_have_leftovers = False
        self._advance_stages()
        self._tracker.update(self._runs.values(), self._outcome.branches)
        if self._asked is None:
            return not self._open() and self._step()
        return bool(self._ended()) and self._step()

    def _ended(self) -> list[StageRun]:
        """Of what the graph waits for, the stages whose shards have all finished."""
        runs = [self._runs[key] for key in self._asked or []]
        unfinished = {run.row.stage for run in runs if not run.finished}
        return [run for run in runs if run.row.stage not in unfinished]

    def _advance_stages(self) -> None:
        for run in self._runs.values():
            if not run.finished:
                run.advance()

    def _open(self) -> bool:
        """Start the next opening stage if it is due. False once it is the graph's turn."""
        call = opening_call(self._task.spec, len(self._runs), self._task.elapsed)
        if call is None or any(run.row.status == "error" for run in self._runs.values()):
            return False
        if all(run.finished for run in self._runs.values()):
            with self._task.write() as connection:
                self._add(connection, [call])
                tasks.update(connection, self._task.id, stage=call.stage)
            self._advance_stages()
            self._replica.holder.store.changed.set()
        return True

    def _step(self) -> bool:
        task, graphs = self._task, self._replica.graphs
        graphs.load(task.spec.kind)
        with task.write() as connection:
            step = graphs.step(connection, task.id, task.spec, self._answer())
            self._store_fetch(connection)
            self._store_result(connection, step.result)
            if step.ask is None:
                # The graph's checkpoint is gone with this transaction, so the task must end in it too.
                self._mark(connection, "error" if step.error else "success", step.error, resumable=False)
            else:
                self._store_ask(connection, step.ask)
        if step.ask is None:
            self._replica.executor.stop(task.id)
        else:
            self._dismiss_all_but(step.ask)
            self._advance_stages()
        self._replica.holder.store.changed.set()
        return step.ask is None

    def _dismiss_all_but(self, ask: Ask) -> None:
        """The opening stages are spared: they run ahead of the graph."""
        wanted, opening = {call.key for call in [*ask.calls, *ask.background]}, OPENINGS.get(self._task.spec.kind, [])
        for key, run in self._runs.items():
            if not run.finished and key not in wanted and run.row.stage not in opening:
                run.dismiss()

    def _answer(self) -> Answer | None:
        if self._asked is None:
            return None
        results = [StageResult.model_validate(run.row.result) for run in self._ended()]
        return Answer(results=results, elapsed_seconds=self._task.elapsed)

    def _store_ask(self, connection: Connection, ask: Ask) -> None:
        keys = [call.key for call in ask.calls]
        if not keys or keys == self._asked:
            raise ValueError(f"the graph asks for nothing new: {keys}")
        self._add(connection, [*ask.calls, *ask.background])
        tasks.update(connection, self._task.id, asked=keys)
        # The graph catches up with the opening stages after they have run, and the task must not seem to go back.
        if not all(self._runs[key].finished for key in keys):
            tasks.update(connection, self._task.id, stage=ask.calls[0].stage)
        self._asked = keys

    def _add(self, connection: Connection, calls: list[StageCall]) -> None:
        settings = self._replica.settings
        shards = Counter(call.stage for call in calls)
        for call in calls:
            if call.key not in self._runs:
                cores = resources.cores_for(settings, shards[call.stage])
                row = stages.add(connection, self._task.id, call, cores, resources.memory_mb_for(settings, cores))
                self._runs[call.key] = StageRun(self._task, row)
            elif self._runs[call.key].row.params != call.params:
                raise ValueError(f"the graph asks for {call.key} again with other parameters")

    def _store_fetch(self, connection: Connection) -> None:
        for key in self._asked or []:
            row = self._runs[key].row
            if row.stage == INIT.name:
                commit = row.result["output"].get("commit")
                tasks.update(connection, self._task.id, commit=commit, credentials=None)

    def _store_result(self, connection: Connection, result: dict[str, Any] | None) -> None:
        if result is None or result == self._result:
            return
        earlier, self._outcome, self._result = self._outcome, self._kind.outcome(result), result
        tasks.update(connection, self._task.id, result=result)
        row = tasks.get(connection, self._task.id)
        announce = self._replica.settings.webhook_url is not None
        for finding in self._outcome.findings:
            if finding not in earlier.findings:
                findings.record_sighting(connection, row, finding, announce=announce)
        seen = {finding.id for finding in self._outcome.findings}
        for finding in earlier.findings:
            if finding.id not in seen:
                findings.withdraw(connection, row, finding.id)
        for finding_id, crashes in self._outcome.still_crashes.items():
            if finding_id not in seen:
                findings.record_replay(connection, row, finding_id, crashes=crashes, announce=announce)

    def _mark(self, connection: Connection, status: Status, error: Problem | None, *, resumable: bool) -> None:
        folder = self._task.folder
        self._tracker.close(connection, self._runs.values(), self._outcome.branches)
        has_corpus = untrusted.has_files(folder.root, folder.corpora.relative_to(folder.root))
        tasks.finish(connection, self._task.id, status, error, resumable=resumable, has_corpus=has_corpus)
