"""`harrow ask`."""

import sys
from collections.abc import Iterator
from typing import Annotated

import typer

from control_plane.cli import options
from control_plane.cli.connection import connect

LEAVING = ("exit", "quit")


def ask(
    task: options.Task,
    goal: Annotated[
        str | None, typer.Option(help="One question. Without it, each line of standard input is one.")
    ] = None,
    steps: Annotated[
        int, typer.Option(min=1, max=1000, metavar="N", help="Tool calls and answers, for a question or an advisory.")
    ] = 40,
    time: options.Time = 600,
    model: options.Model = None,
    temperature: options.Temperature = None,
    prompt: options.Prompt = None,
    token_limit: options.TokenLimit = None,
    no_sandbox: options.NoSandbox = False,
    server: options.Server = None,
    detach: options.Detach = False,
    json: options.Json = False,
) -> None:
    """Talk with the agent about a finished task. To go on with a conversation, name its last turn."""
    from control_plane.cli.following import follow_to_exit
    from control_plane.cli.terminal import errors, say
    from stage_runner.contracts.ask_spec import ABOUT
    from stage_runner.contracts.base import ProblemError
    from stage_runner.contracts.models import REPLAY
    from stage_runner.contracts.task import TaskSpec

    with connect(server, no_sandbox=no_sandbox, detach=detach) as client:
        about, statuses = client.get(task).job_id, []
        replayed = (model or "").removeprefix(REPLAY) if (model or "").startswith(REPLAY) else ""
        if goal is None and replayed.isalnum() and (earlier := client.get(replayed).spec):
            goal, steps = earlier.goal, earlier.step_limit
        if goal is None and (detach or json):
            raise ProblemError("bad_option", "--detach and --json need --goal.")
        for question in _questions() if goal is None else [goal]:
            spec = TaskSpec(
                kind="ask",
                code_url=f"{ABOUT}{about}",
                goal=question,
                step_limit=steps,
                total_time_budget=time,
                model=model,
                temperature=temperature,
                prompt=prompt,
                token_limit=token_limit,
            )
            job = client.submit([spec])
            about = job.job_id
            try:
                follow_to_exit(client, job, detach=detach, json=json)
            except typer.Exit as ended:
                statuses.append(ended.exit_code)
            if client.get(about).status == "stopped":
                break
        if not statuses and not sys.stdin.isatty():
            raise ProblemError("bad_option", "There is no question.", "Give --goal, or a line on standard input.")
        if statuses and not detach:
            say(errors, (f"To go on: harrow ask {about}", "dim"))
    raise typer.Exit(max(statuses, default=0))


def _questions() -> Iterator[str]:
    if sys.stdin.isatty():
        import readline  # noqa: F401 - it gives input() editing and history

        typer.echo("Ask about the task. Ctrl-D leaves.", err=True)
    while True:
        try:
            line = input("\n> " if sys.stdin.isatty() else "").strip()
        except EOFError:
            return
        if line.lower() in LEAVING:
            return
        if line:
            yield line
