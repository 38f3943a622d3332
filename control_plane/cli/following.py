"""Following a task to its end, with live progress on standard error."""

import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

import typer
from rich.live import Live
from rich.text import Text

from control_plane.cli import summaries
from control_plane.cli.client import Client
from control_plane.cli.durations import format_duration
from control_plane.cli.terminal import errors, print_json, say, text
from control_plane.views import ACTIVE, JobView
from stage_runner.contracts.base import ProblemError

# The wait would be a good part of a short task, and frequent looks take CPU from a long one.
POLL_SECONDS, LONGEST_POLL_SECONDS, POLL_SHARE = 0.05, 1.0, 0.02
LOG_LINE_SECONDS = 10  # between progress lines, where they cannot be redrawn
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def follow_to_exit(client: Client, job: JobView, *, detach: bool, json: bool) -> NoReturn:
    if detach:
        print_json(job) if json else typer.echo(job.job_id)
        raise typer.Exit
    raise typer.Exit(summaries.exit_status(client, follow(client, job, json=json)))


def follow(client: Client, job: JobView, *, json: bool) -> JobView:
    """Prints how it ended."""
    job = follow_quietly(client, job)
    if json:
        print_json(job)
        summaries.print_problem(job, errors)
    else:
        summaries.print_summary(client, job)
    return job


def follow_quietly(client: Client, job: JobView) -> JobView:
    """Shows only its progress."""
    with _stop_requests() as requests:
        _announce(job)
        return _follow(client, job, requests)


@contextmanager
def _stop_requests() -> Iterator[list[int]]:
    """The first signal stops the task in good order. A second one does not wait for that."""
    requests: list[int] = []

    def note(number: int, _: object) -> None:
        if requests:
            raise KeyboardInterrupt
        requests.append(number)

    # A signal that was ignored, as under nohup, stays ignored.
    before = {n: signal.signal(n, note) for n in STOP_SIGNALS if signal.getsignal(n) is not signal.SIG_IGN}
    try:
        yield requests
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _announce(job: JobView) -> None:
    say(errors, "Task ", (job.job_id, "bold"), f"  {job.spec.code_url}" if job.spec else "")
    if job.started_from:
        say(errors, (f"Starting from the corpus of task {job.started_from}; --fresh starts from nothing.", "dim"))


def _follow(client: Client, job: JobView, stop_requests: list[int]) -> JobView:
    told = {stage.key for stage in job.stages if stage.finished_at}
    stop_sent = False
    next_line = time.monotonic() + LOG_LINE_SECONDS
    began = time.monotonic()
    with Live(console=errors, auto_refresh=False, transient=True, redirect_stdout=False) as live:
        while job.status in ACTIVE:
            due = time.monotonic() + min(POLL_SHARE * (time.monotonic() - began), LONGEST_POLL_SECONDS)
            time.sleep(POLL_SECONDS)
            while time.monotonic() < due and not stop_requests:
                time.sleep(POLL_SECONDS)
            if stop_requests and not stop_sent:
                stop_sent = True
                _stop(client, job)
            job = client.get(job.job_id)
            for stage in job.stages:
                if stage.finished_at and stage.key not in told:
                    told.add(stage.key)
                    summaries.print_stage(stage, errors)
            if errors.is_terminal:
                live.update(Text("\n").join(status_line(job).wrap(errors, errors.width - 1)), refresh=True)
            elif time.monotonic() >= next_line:
                next_line = time.monotonic() + LOG_LINE_SECONDS
                errors.print(status_line(job))
    return job


def _stop(client: Client, job: JobView) -> None:
    try:
        client.stop(job.job_id)
    except ProblemError as failure:
        if failure.problem.code != "conflict":  # it ended by itself just now
            raise


def status_line(job: JobView) -> Text:
    active = [stage for stage in job.stages if stage.status in ("waiting", "running")]
    doing = "stopping" if job.stopping else " + ".join(dict.fromkeys(stage.stage for stage in active)) or job.status
    budget = job.spec and job.spec.total_time_budget
    parts = [format_duration(job.elapsed_seconds) + (f" of {format_duration(budget)}" if budget else "")]
    if (progress := job.progress) and progress.executions:
        speed = f" ({progress.executions_per_second:,.0f}/s)" if progress.executions_per_second else ""
        parts.append(f"{progress.executions:,} executions{speed}")
        parts.append(f"{progress.edges:,} edges")
        if progress.branches_total:
            parts.append(f"{progress.branches_covered:,}/{progress.branches_total:,} branches")
        parts.append(f"{progress.crashes:,} crash" + ("" if progress.crashes == 1 else "es"))
    elif progress and progress.message:
        parts.append(progress.message)
    parts += [stage.error.message for stage in active if stage.error][:1]
    return text("  ", (doing, "bold cyan"), "  ", ", ".join(parts))
