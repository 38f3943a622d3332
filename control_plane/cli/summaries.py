"""How a task ended. Each kind of task has one function that prints, and one that judges."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from rich.console import Console

from control_plane.cli import failures
from control_plane.cli.ask_summary import concluded_reachable, print_ask
from control_plane.cli.audit_summary import found_reachable, print_audit
from control_plane.cli.client import Client
from control_plane.cli.durations import format_duration
from control_plane.cli.fuzz_summary import print_fuzz, print_repro, real_bugs
from control_plane.cli.harness_summary import has_real_bug, print_harness
from control_plane.cli.livepatch_summary import print_livepatch, shortfall
from control_plane.cli.terminal import errors, output, say
from control_plane.cli.wording import STATUS_STYLES, counted, styled
from control_plane.views import JobView, StageView
from stage_runner.contracts.models import ModelUsage


def print_stage(stage: StageView, console: Console) -> None:
    took = format_duration(stage.wall_seconds) if stage.finished_at else ""
    note = f"  {stage.error.code}" if stage.error else ""
    status = (f"{stage.status:<8}", STATUS_STYLES.get(stage.status, ""))
    say(console, f"  {stage.key:<24}", status, (f"{took:>7}", "dim"), note)
    for warning in stage.warnings:
        say(console, ("    Warning: ", "yellow"), warning)


def print_summary(client: Client, job: JobView) -> None:
    for child in job.children:
        say(output, "\nTask ", (child.job_id, "bold"), f"  {child.repository}  ", styled(child.status))
        print_summary(client, child)
    if job.result and job.kind in PRESENTERS:
        output.print()
        PRESENTERS[job.kind].print(client, job, job.result)
        if url := client.artifacts_url(job.job_id):
            say(output, f"These paths are the server's. The files are under {url}")
    if job.model:
        is_the_error = job.error is not None and job.error.message == job.model.stopped
        print_model(job.model, is_explained=is_the_error or "without the model" in str(job.result))
    if not job.children:
        print_problem(job, output if job.status != "error" else errors)


def print_model(usage: ModelUsage, *, is_explained: bool) -> None:
    tokens = "about " * usage.estimated + counted(usage.tokens, "token")
    cost = "" if usage.cost is None else f", ${usage.cost:,.{2 if usage.cost >= 0.1 else 4}f}"
    say(output, f"Model      {usage.name}: {counted(usage.requests, 'request')}, {tokens}{cost}")
    if usage.stopped and not is_explained:
        say(output, ("           Carried on without it. ", "yellow"), usage.stopped)


def print_problem(job: JobView, console: Console) -> None:
    if job.error:
        say(console, ("Error: ", "bold red"), job.error.message)
        if job.error.remedy:
            say(console, job.error.remedy)
        in_a_stage = failures.exit_status(job.error) == failures.COULD_NOT and any(stage.error for stage in job.stages)
        if in_a_stage and "harrow logs" not in job.error.remedy:
            say(console, (f"Logs: harrow logs {job.job_id}", "dim"))
    if job.resumable:
        say(console, f"Stopped{f' in {job.stage}' if job.stage else ''}. To carry on: harrow resume {job.job_id}")


def exit_status(client: Client, job: JobView) -> int:
    if job.children:
        statuses = [exit_status(client, child) for child in job.children]
        return failures.FOUND if failures.FOUND in statuses else max(statuses)
    if job.result and job.kind in PRESENTERS and PRESENTERS[job.kind].found(client, job.result):
        return failures.FOUND
    if job.error:
        return failures.exit_status(job.error)
    if job.status == "success" and job.result and job.kind in PRESENTERS:
        return PRESENTERS[job.kind].shortfall(job.result)
    return failures.NOTHING_FOUND if job.status == "success" else failures.COULD_NOT


@dataclass(frozen=True)
class Presenter:
    print: Callable[[Client, JobView, dict[str, Any]], None]
    found: Callable[[Client, dict[str, Any]], bool]
    # The exit status of a task that ran to its end and found nothing, for a kind whose parts can fail one by one.
    shortfall: Callable[[dict[str, Any]], int] = lambda _: failures.NOTHING_FOUND


PRESENTERS = {
    "ask": Presenter(print_ask, concluded_reachable),
    "fuzz": Presenter(print_fuzz, lambda client, result: bool(real_bugs(client, result))),
    "livepatch": Presenter(print_livepatch, lambda *_: False, shortfall),
    "harness": Presenter(print_harness, has_real_bug),
    "repro": Presenter(print_repro, lambda _, result: result["outcome"] != "fixed"),
    "audit": Presenter(print_audit, found_reachable),
}
