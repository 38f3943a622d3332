"""The commands that look at tasks, stop them and remove them."""

import time
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from control_plane.cli import options
from control_plane.cli.connection import connect
from control_plane.cli.durations import format_duration

if TYPE_CHECKING:
    from control_plane.cli.client import Client
    from control_plane.views import JobView

POLL_SECONDS = 0.25
STOP_PATIENCE_SECONDS = 60
LAST_LINES_SECONDS = 20  # a pod's can arrive after its result


def tasks(
    status: Annotated[
        Literal["queued", "running", "success", "error", "stopped"] | None, typer.Option(help="Only these.")
    ] = None,
    kind: Annotated[
        Literal["fuzz", "harness", "repro", "audit", "livepatch", "ask"] | None, typer.Option(help="Only these.")
    ] = None,
    repository: options.Repository = None,
    search: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Part of a repository's name, or the start of an id.")
    ] = None,
    limit: options.Limit = 20,
    cursor: options.Cursor = None,
    server: options.Server = None,
    json: options.Json = False,
) -> None:
    """List tasks, newest first."""
    from control_plane.cli import terminal
    from control_plane.cli.wording import styled
    from control_plane.views import TaskFilter

    with connect(server) as client:
        page = client.tasks(TaskFilter(status=status, kind=kind, repository=repository, search=search), cursor, limit)
    rows = [
        [
            job.job_id,
            job.kind,
            styled(job.status),
            job.error.code if job.error else job.stage or "",
            f"{job.created_at.astimezone():%Y-%m-%d %H:%M}",
            format_duration(job.elapsed_seconds),
            job.repository or "",
        ]
        for job in page.items
    ]
    terminal.print_page(page, ["TASK", "KIND", "STATUS", "STAGE", "CREATED", "TOOK", "REPOSITORY"], rows, json=json)


def show(task: options.TaskOrLatest = None, server: options.Server = None, json: options.Json = False) -> None:
    """Show a task's stages and what it found."""
    from control_plane.cli import summaries
    from control_plane.cli.following import status_line
    from control_plane.cli.terminal import output, print_json, say
    from control_plane.cli.wording import styled

    with connect(server) as client:
        job = _find(client, task)
        if json:
            print_json(job)
            return
        source = f"  {job.spec.code_url}" + (f" at {job.commit[:12]}" if job.commit else "") if job.spec else ""
        say(output, "Task ", (job.job_id, "bold"), f"  {job.kind}  ", styled(job.status), source)
        for stage in job.stages:
            summaries.print_stage(stage, output)
        if job.status == "running":
            output.print(status_line(job))
        summaries.print_summary(client, job)
        if job.output_dir and not job.result:
            say(output, (f"Output: {job.output_dir}", "dim"))


def logs(
    task: options.TaskOrLatest = None,
    stage: Annotated[str | None, typer.Option(help="Only this stage, such as analysis or run-2-0.")] = None,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Keep printing until the task ends.")] = False,
    server: options.Server = None,
) -> None:
    """Print what a task's stages wrote."""
    from control_plane.cli.terminal import plain
    from control_plane.views import ACTIVE
    from stage_runner.contracts.base import ProblemError

    offsets: dict[str, int] = {}
    quiet_at: dict[str, float] = {}
    current = None
    with connect(server) as client:
        job = _find(client, task)
        while True:
            chosen = [each for each in job.stages if stage in (None, each.stage, each.key)]
            for each in chosen:
                key, now = each.key, time.monotonic()
                has_more = not each.finished_at or now < quiet_at.setdefault(key, now + LAST_LINES_SECONDS)
                while has_more and (chunk := client.log(job.job_id, key, offsets.get(key, 0))).text:
                    typer.echo(("" if key == current else f"==> {key} <==\n") + plain(chunk.text), nl=False)
                    offsets[key], current, has_more = chunk.next_offset, key, not chunk.is_at_end
            if not follow or job.status not in ACTIVE:
                break
            time.sleep(2 * POLL_SECONDS)
            job = client.get(job.job_id)
    if job.children:
        raise ProblemError("conflict", f"{job.job_id} is a batch.", "`harrow show` lists its tasks.")
    if stage and not chosen:
        names = ", ".join(dict.fromkeys(each.stage for each in job.stages))
        raise ProblemError("not_found", f"Task {job.job_id} has no stage {stage!r}.", f"Its stages so far: {names}")


def stop(task: options.Task, server: options.Server = None, json: options.Json = False) -> None:
    """Stop a task. It can be resumed."""
    from control_plane.cli.terminal import print_json
    from control_plane.views import ACTIVE

    with connect(server) as client:
        job = client.stop(task)
        deadline = time.monotonic() + STOP_PATIENCE_SECONDS
        while job.stopping and time.monotonic() < deadline:
            time.sleep(POLL_SECONDS)
            job = client.get(job.job_id)
    if json:
        print_json(job)
    else:
        typer.echo(f"Task {job.job_id}: {'still stopping' if job.status in ACTIVE else job.status}.")


def prune(
    older_than: Annotated[
        float,
        options.duration("--older-than", "How long ago a task must have ended; days by default. [default: 30d]", "d"),
    ] = 30 * 86_400,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would be removed.")] = False,
    server: options.Server = None,
    json: options.Json = False,
) -> None:
    """Remove old tasks and their kernels. Open findings and each repository's latest corpus are kept."""
    from control_plane.cli.terminal import output, print_json, say
    from control_plane.cli.wording import counted

    with connect(server) as client:
        report = client.prune(older_than, dry_run)
    if json:
        print_json(report)
        return
    for task_id, reason in report.kept.items():
        say(output, f"Kept {task_id}: {reason}.")
    verb = "Would remove" if dry_run else "Removed"
    for kernel in report.kernels:
        say(output, f"{verb} the downloaded kernel {kernel}.")
    say(output, f"{verb} {counted(len(report.removed), 'task')}.")


def _find(client: "Client", task: str | None) -> "JobView":
    from control_plane.views import TaskFilter
    from stage_runner.contracts.base import ProblemError

    if task is not None:
        return client.get(task)
    if newest := client.tasks(TaskFilter(), limit=1).items:
        return client.get(newest[0].job_id)
    raise ProblemError("not_found", "There are no tasks yet.", "Start one with `harrow fuzz SOURCE`.")
