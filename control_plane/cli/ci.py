"""`harrow ci`: fuzz a change, and fail only for what it brought."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from control_plane.cli import options
from control_plane.cli.connection import connect
from control_plane.cli.run import FuzzCpu, absolute_source

if TYPE_CHECKING:
    from control_plane.cli.client import Client

MAX_SARIF_BYTES = 64 << 20


def ci(
    source: Annotated[str, typer.Argument(metavar="[CHECKOUT]", help="The repository's folder.")] = ".",
    base: Annotated[
        str | None, typer.Option(metavar="REF", help="Start with the harnesses that reach what changed since here.")
    ] = None,
    time: options.Time = 300,
    fuzz_cpu: FuzzCpu = 0,
    sarif: Annotated[Path, typer.Option(metavar="FILE", help="Where the findings go.")] = Path("harrow.sarif"),
    build_command: options.BuildCommand = None,
    prefix: options.Prefix = None,
    image: options.Image = None,
    repository: options.Repository = None,
    model: options.Model = None,
    temperature: options.Temperature = None,
    prompt: options.Prompt = None,
    token_limit: options.TokenLimit = None,
    no_sandbox: options.NoSandbox = False,
    server: options.Server = None,
    json: options.Json = False,
) -> None:
    """Fuzz a change in CI, and fail only on a new or regressed bug."""
    from control_plane.cli import failures
    from control_plane.cli.following import follow
    from control_plane.cli.fuzz_summary import real_bugs
    from control_plane.cli.git_changes import changed_lines
    from control_plane.cli.terminal import errors, say
    from control_plane.cli.wording import counted, describe_finding
    from control_plane.service.sources import repository_of
    from stage_runner.contracts.base import ProblemError
    from stage_runner.contracts.folder import TaskFolder
    from stage_runner.contracts.summary import FuzzResult
    from stage_runner.contracts.task import TaskSpec

    if sarif.is_dir() or not sarif.parent.is_dir():
        raise ProblemError("bad_sarif", f"{sarif} is not a place for a file.", "Name a file in a folder that exists.")
    checkout = absolute_source(source)
    spec = TaskSpec(
        code_url=checkout,
        repository=repository or repository_of(checkout),
        changes=changed_lines(Path(checkout), base) if base else [],
        total_time_budget=time,
        fuzz_cpu_budget=fuzz_cpu,
        build_command=build_command,
        dependency_prefix=prefix and absolute_source(prefix),
        image=image,
        model=model,
        temperature=temperature,
        prompt=prompt,
        token_limit=token_limit,
    )
    with connect(server, no_sandbox=no_sandbox) as client:
        known = _unfixed_bugs(client, spec.repository)
        job = follow(client, client.submit([spec]), json=json)
        if job.status == "success":
            sarif.write_bytes(client.read_file(job.job_id, str(TaskFolder(Path()).sarif), 0, MAX_SARIF_BYTES))
        new = [bug for bug in real_bugs(client, job.result or {}) if bug.id not in known]
    for bug in new:
        say(errors, ("New or regressed: ", "bold red"), f"{bug.id}  {describe_finding(bug)}")
    if new:
        raise typer.Exit(failures.FOUND)
    if job.status != "success":
        raise typer.Exit(failures.exit_status(job.error) if job.error else failures.COULD_NOT)
    fixed = known & set(FuzzResult.model_validate(job.result).fixed)
    history = f"; {counted(len(known), 'bug')} known before, {len(fixed)} now fixed" if known else ""
    say(errors, ("No new or regressed bug", "bold green"), f"{history}.")


def _unfixed_bugs(client: "Client", repository: str | None) -> set[str]:
    from control_plane.views import FindingFilter

    found: set[str] = set()
    cursor = None
    while True:
        page = client.findings(FindingFilter(repository=repository), cursor)
        found |= {each.id for each in page.items if each.verdict == "real_bug" and each.status != "fixed"}
        if not (cursor := page.next_cursor):
            return found
