"""`harrow audit`."""

from typing import Annotated

import typer

from control_plane.cli import options
from control_plane.cli.connection import connect
from control_plane.cli.run import absolute_source

DEPENDENCY_FILE_ENDINGS = (".txt", ".in", ".toml", ".lock", ".cfg", ".py", "pipfile")


def audit(
    source: Annotated[str, typer.Argument(metavar="SOURCE", help="A folder, a git URL or a source archive.")],
    advisories: Annotated[
        str | None, typer.Option(metavar="ZIP", help="OSV's bulk file PyPI/all.zip, in place of its API.")
    ] = None,
    files: Annotated[
        list[str] | None,
        typer.Option("--file", metavar="PATH", help="Read only this dependency file of the source. May be repeated."),
    ] = None,
    python: Annotated[
        str | None, typer.Option(metavar="VERSION", help="Resolve unpinned requirements for this Python, as 3.12.")
    ] = None,
    ref: options.Ref = None,
    time: options.Time = 600,
    fresh: Annotated[bool, typer.Option("--fresh", help="Reuse nothing from an earlier audit.")] = False,
    repository: options.Repository = None,
    model: options.Model = None,
    temperature: options.Temperature = None,
    prompt: options.Prompt = None,
    token_limit: options.TokenLimit = None,
    steps: Annotated[
        int | None, typer.Option(min=1, max=1000, metavar="N", help="With a model: its steps for each advisory.")
    ] = None,
    no_sandbox: options.NoSandbox = False,
    server: options.Server = None,
    detach: options.Detach = False,
    json: options.Json = False,
) -> None:
    """Say which known vulnerabilities in a Python project's dependencies its code can reach."""
    import shlex
    from pathlib import Path

    from control_plane.cli.following import follow_to_exit
    from stage_runner.contracts.base import ProblemError
    from stage_runner.contracts.task import TaskSpec

    root = absolute_source(source)
    if Path(root).is_file() and root.lower().endswith(DEPENDENCY_FILE_ENDINGS):
        message = f"{source} is one file, and an audit reads the project's code too."
        raise ProblemError("bad_source", message, f"Give the project's folder, with --file {shlex.quote(source)}.")
    # A file may be named from the source's folder, or as the shell completes it.
    named = [(name, Path(name).absolute()) for name in files or []]
    spec = TaskSpec(
        kind="audit",
        code_url=root,
        advisories=advisories and absolute_source(advisories),
        dependency_files=[
            str(path.relative_to(root)) if path.is_file() and path.is_relative_to(root) else name
            for name, path in named
        ],
        python_version=python,
        ref=ref,
        total_time_budget=time,
        fresh=fresh,
        repository=repository,
        model=model,
        temperature=temperature,
        prompt=prompt,
        token_limit=token_limit,
    )
    if steps:
        spec.step_limit = steps
    with connect(server, no_sandbox=no_sandbox, detach=detach) as client:
        follow_to_exit(client, client.submit([spec]), detach=detach, json=json)
