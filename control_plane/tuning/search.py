"""Running every recipe on every case, one task at a time, and writing the report as it goes."""

import fcntl
import hashlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from control_plane import untrusted
from control_plane.cli.client import Client
from control_plane.tuning.cases import Case
from control_plane.tuning.measuring import measure
from control_plane.tuning.report import Measure, Recipe, Report, Trial, figures_of, rank, read_report
from control_plane.views import JobView
from stage_runner.contracts.base import ProblemError
from stage_runner.contracts.models import NO_MODEL
from stage_runner.contracts.task import TaskSpec

MAX_TRIALS = 20_000
CARRY_ON = "The same command carries on from here."


@dataclass(frozen=True)
class Planned:
    case: Case
    recipe: Recipe | None
    spec: TaskSpec
    key: str


def plan(case: Case, recipes: Sequence[Recipe], repeats: int, baseline: bool) -> list[Planned]:
    """No trial starts from what another has learned, nor does its corpus take the place of the repository's own."""
    apart = {"fresh": True, "repository": case.spec.repository or f"tuning:{case.spec.code_url[-200:]}"}
    runs: list[tuple[Recipe | None, int]] = [(recipe, repeat) for repeat in range(repeats) for recipe in recipes]
    planned = []
    for recipe, repeat in [*runs, *[(None, 0)] * baseline]:
        spec = case.spec.model_copy(update=apart | (recipe.model_dump() if recipe else {"model": NO_MODEL}))
        facts = f"{spec.model_dump_json(exclude_defaults=True)} {case.expected} {repeat}"
        planned.append(Planned(case, recipe, spec, hashlib.sha256(facts.encode()).hexdigest()[:16]))
    return planned


@dataclass
class Search:
    client: Client
    path: Path
    by_case: list[list[Planned]]
    follow: Callable[[Planned, JobView], JobView]  # returns when the task is no longer active

    def run(self) -> Report:
        with _only_one(self.path):
            self._report = read_report(self.path) if self.path.exists() else Report()
            self._trials = {trial.key: trial for trial in self._report.trials}
            for planned in (planned for trials in self.by_case for planned in trials):
                if self._measure_of(planned) is None:
                    self._try(planned)
            self._save()
        return self._report

    def _try(self, planned: Planned) -> None:
        job = self._carried_on(planned) or self._started(planned)
        job = self.follow(planned, job)
        if job.resumable:
            cause = job.error.message if job.error else "The search was stopped."
            raise ProblemError("unfinished", cause, CARRY_ON)
        if failure := _outage(job):
            del self._trials[planned.key]
            self._save()
            raise ProblemError("model_failed", f"The model failed, which says nothing of a recipe. {failure}", CARRY_ON)
        self._trials[planned.key].measure = measure(job, planned.case.expected)
        self._save()

    def _carried_on(self, planned: Planned) -> JobView | None:
        if planned.key not in self._trials:
            return None
        try:
            job = self.client.get(self._trials[planned.key].job_id)
        except ProblemError as failure:
            if failure.problem.code == "not_found":  # pruned, or on another server
                return None
            raise
        return self.client.resume(job.job_id) if job.resumable or job.status == "running" else job

    def _started(self, planned: Planned) -> JobView:
        job = self.client.submit([planned.spec])
        model = job.spec.model if job.spec else None
        if planned.recipe and (model is None or self._report.model not in (None, model)):
            with suppress(ProblemError):  # it has ended already
                self.client.stop(job.job_id)
            if model is None:
                raise ProblemError("bad_model", "There is no model to tune.", "Set HARROW_MODEL, or give --model.")
            message = f"{self.path} has the trials of {self._report.model}, not of {model}."
            raise ProblemError("bad_report", message, "Name another file with --out.")
        self._report.model = model or self._report.model
        trial = Trial(key=planned.key, case=planned.case.name, recipe=planned.recipe, job_id=job.job_id)
        self._trials[planned.key] = trial
        self._save()
        return job

    def _measure_of(self, planned: Planned) -> Measure | None:
        return self._trials[planned.key].measure if planned.key in self._trials else None

    def _save(self) -> None:
        report = self._report
        measured = [trials for trials in self.by_case if all(map(self._measure_of, trials))]
        groups: dict[str, tuple[Recipe | None, list[Measure]]] = {}
        for planned in (planned for trials in measured for planned in trials):
            if found := self._measure_of(planned):
                groups.setdefault(repr(planned.recipe), (planned.recipe, []))[1].append(found)
        rank(report, [figures_of(*group) for group in groups.values()])
        report.cases, report.cases_measured = len(self.by_case), len(measured)
        report.complete = report.cases == report.cases_measured
        report.trials = list(self._trials.values())  # also those outside today's grid, which were paid for
        untrusted.write_document(self.path.parent, Path(self.path.name), report)


def _outage(job: JobView) -> str:
    """Running out of tokens is a recipe's own doing."""
    usage = job.model
    if usage is None or usage.stopped.startswith("The limit of"):
        return ""
    return usage.stopped or ("No request was answered." if usage.requests and not usage.tokens else "")


@contextmanager
def _only_one(path: Path) -> Iterator[None]:
    path.parent.mkdir(parents=True, exist_ok=True)
    marker = path.with_name(f".{path.name}.lock")
    with marker.open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise ProblemError("conflict", f"Another `harrow tune` is writing {path}.", "Use --out.") from None
        try:
            yield
        finally:
            marker.unlink(missing_ok=True)
