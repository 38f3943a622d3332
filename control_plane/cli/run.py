"""The commands that run a task."""

from typing import TYPE_CHECKING, Annotated

import typer

from control_plane.cli import options
from control_plane.cli.connection import connect

if TYPE_CHECKING:
    from control_plane.cli.client import Client
    from control_plane.views import FindingView

FuzzCpu = Annotated[
    float, options.duration("--fuzz-cpu", "CPU time spent executing inputs, over all cores. [default: no cap]")
]


def fuzz(
    source: Annotated[str, typer.Argument(metavar="SOURCE", help="A folder, a git URL or a source archive.")],
    ref: options.Ref = None,
    time: options.Time = 600,
    fuzz_cpu: FuzzCpu = 0,
    round_time: Annotated[float, options.duration("--round-time", "The longest that one round of fuzzing may be.")] = 0,
    workers: Annotated[
        int | None, typer.Option(min=1, max=256, metavar="N", help="Fuzzers side by side. [default: one a core]")
    ] = None,
    stop_on_first: Annotated[bool, typer.Option("--stop-on-first", help="End at the first real bug.")] = False,
    build_command: options.BuildCommand = None,
    prefix: options.Prefix = None,
    image: options.Image = None,
    fresh: Annotated[bool, typer.Option("--fresh", help="Do not start from an earlier task's corpus.")] = False,
    repository: options.Repository = None,
    model: options.Model = None,
    temperature: options.Temperature = None,
    prompt: options.Prompt = None,
    token_limit: options.TokenLimit = None,
    no_sandbox: options.NoSandbox = False,
    server: options.Server = None,
    detach: options.Detach = False,
    json: options.Json = False,
) -> None:
    """Write harnesses for a C or C++ library, and fuzz it."""
    from control_plane.cli.following import follow_to_exit
    from stage_runner.contracts.task import TaskSpec

    spec = TaskSpec(
        code_url=absolute_source(source),
        ref=ref,
        repository=repository,
        fresh=fresh,
        total_time_budget=time,
        run_time_budget=round_time,
        fuzz_cpu_budget=fuzz_cpu,
        workers=workers,
        stop_on_first=stop_on_first,
        build_command=build_command,
        dependency_prefix=prefix and absolute_source(prefix),
        image=image,
        model=model,
        temperature=temperature,
        prompt=prompt,
        token_limit=token_limit,
    )
    with connect(server, no_sandbox=no_sandbox, detach=detach) as client:
        follow_to_exit(client, client.submit([spec]), detach=detach, json=json)


def repro(
    finding: options.Finding,
    source: Annotated[
        str | None, typer.Option(help="A folder, git URL or archive. By default, where it was found, as that is now.")
    ] = None,
    ref: options.Ref = None,
    time: options.Time = 600,
    build_command: options.BuildCommand = None,
    prefix: options.Prefix = None,
    no_sandbox: options.NoSandbox = False,
    server: options.Server = None,
    detach: options.Detach = False,
    json: options.Json = False,
) -> None:
    """Replay a finding: fixed, still crashes, or crashes differently."""
    from control_plane.cli.following import follow_to_exit
    from stage_runner.contracts.task import TaskSpec

    with connect(server, no_sandbox=no_sandbox, detach=detach) as client:
        found = client.finding(finding)
        code_url, ref = (absolute_source(source), ref) if source else _where_found(client, found, ref)
        spec = TaskSpec(
            kind="repro",
            finding=found.id,
            repository=found.repository,
            code_url=code_url,
            ref=ref,
            total_time_budget=time,
            build_command=build_command,
            dependency_prefix=prefix and absolute_source(prefix),
        )
        follow_to_exit(client, client.submit([spec]), detach=detach, json=json)


def _where_found(client: "Client", finding: "FindingView", ref: str | None) -> tuple[str, str | None]:
    from control_plane.output import UPLOAD
    from stage_runner.contracts.base import ProblemError

    remedy = "Name the source as it is now, with --source."
    try:
        original = client.get(finding.last_job_id).spec
    except ProblemError as failure:
        if failure.problem.code != "not_found":
            raise
        raise ProblemError("bad_source", f"The task that found {finding.id} was pruned.", remedy) from None
    assert original
    if UPLOAD.fullmatch(original.code_url):
        message = f"Finding {finding.id} was found in an upload, which no later fix can be in."
        raise ProblemError("bad_source", message, remedy)
    return original.code_url, ref or original.ref


def resume(
    task: options.Task,
    no_sandbox: options.NoSandbox = False,
    server: options.Server = None,
    detach: options.Detach = False,
    json: options.Json = False,
) -> None:
    """Carry on a stopped task from the stage that it was in."""
    from control_plane.cli.following import follow_to_exit

    with connect(server, no_sandbox=no_sandbox, detach=detach) as client:
        follow_to_exit(client, client.resume(task), detach=detach, json=json)


def absolute_source(source: str) -> str:
    from control_plane.service.sources import local_path

    return str(local_path(source) or source) if source else source
