"""`harrow harness`: one function."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from control_plane.cli import options
from control_plane.cli.connection import connect
from control_plane.cli.run import absolute_source

if TYPE_CHECKING:
    from stage_runner.contracts.function import FunctionPlace
    from stage_runner.contracts.function_spec import Artifact

ARTIFACTS_HELP = "Of report.json, report.md, source, bundle, calls and params, with commas; or none. [default: all]"


def harness(
    source: Annotated[
        str | None, typer.Argument(metavar="SOURCE", help="A folder, a git URL or a source archive.")
    ] = None,
    function: Annotated[
        str | None, typer.Option(metavar="NAME", help="As name, Class::name or name(int, char *). It may be static.")
    ] = None,
    file: Annotated[
        str | None, typer.Option(metavar="PATH[:LINE]", help="Where it is, if the name is ambiguous.")
    ] = None,
    artifacts: Annotated[str, typer.Option(metavar="LIST", help=ARTIFACTS_HELP, show_default=False)] = "all",
    knowledge_dir: Annotated[
        str | None, typer.Option(metavar="DIR", help="Reuse an earlier task's knowledge: its folder, or task:ID.")
    ] = None,
    knowledge_only: Annotated[
        bool, typer.Option("--knowledge-only", help="Write the artifacts, and no harness.")
    ] = False,
    trial: Annotated[float, options.duration("--trial", "CPU time for the harness's trial. [default: 10s]")] = 10,
    ref: options.Ref = None,
    time: options.Time = 600,
    build_command: options.BuildCommand = None,
    prefix: options.Prefix = None,
    image: options.Image = None,
    fresh: Annotated[bool, typer.Option("--fresh", help="Do not reuse an earlier task's build or index.")] = False,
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
    """Study one C or C++ function, write a harness for it, and try that."""
    from control_plane.cli.following import follow, follow_to_exit
    from control_plane.cli.summaries import exit_status
    from stage_runner.contracts.ask_spec import ABOUT
    from stage_runner.contracts.function import AMBIGUOUS, HarnessResult
    from stage_runner.contracts.task import TaskSpec

    chosen = _artifacts(artifacts)
    source = source or _ask("SOURCE", "Source (a folder, a git URL or an archive)")
    function = function or (None if knowledge_dir else _ask("--function", "Function"))
    spec = TaskSpec(
        kind="harness",
        code_url=absolute_source(source),
        function=function,
        file=file and _within(source, file),
        artifacts=chosen,
        knowledge_dir=knowledge_dir
        and (knowledge_dir if knowledge_dir.startswith(ABOUT) else absolute_source(knowledge_dir)),
        knowledge_only=knowledge_only,
        trial_seconds=trial,
        ref=ref,
        repository=repository,
        fresh=fresh,
        total_time_budget=time,
        build_command=build_command,
        dependency_prefix=prefix and absolute_source(prefix),
        image=image,
        model=model,
        temperature=temperature,
        prompt=prompt,
        token_limit=token_limit,
    )
    with connect(server, no_sandbox=no_sandbox, detach=detach) as client:
        job = client.submit([spec])
        while _is_interactive() and not (detach or json):
            job = follow(client, job, json=False)
            if not (job.error and job.error.code == AMBIGUOUS):
                raise typer.Exit(exit_status(client, job))
            place = _choose(HarnessResult.model_validate(job.result).candidates)
            spec.file = f"{place.file}:{place.line}"
            job = client.submit([spec])
        follow_to_exit(client, job, detach=detach, json=json)


def _is_interactive() -> bool:
    return sys.stdin.isatty() and sys.stderr.isatty()


def _ask(missing: str, question: str) -> str:
    if not _is_interactive():
        raise typer.BadParameter("it is missing.", param_hint=missing)
    return _prompt(question) or _ask(missing, question)


def _prompt(question: str) -> str:
    """On standard error, since standard output may be for JSON alone."""
    typer.echo(f"{question}: ", nl=False, err=True)
    if not (line := sys.stdin.readline()):
        raise typer.Exit(2)
    return line.strip()


def _choose(candidates: list["FunctionPlace"]) -> "FunctionPlace":
    """The task's error has listed them, with numbers."""
    numbered = {str(number): each for number, each in enumerate(candidates, 1)}
    while (answer := _prompt(f"Which one (1-{len(candidates)})")) not in numbered:
        pass
    return numbered[answer]


def _artifacts(typed: str) -> list["Artifact"]:
    from stage_runner.contracts.function import ARTIFACT_FILES

    names = {name: [artifact] for artifact, file in ARTIFACT_FILES.items() for name in (artifact, file)}
    names |= {"all": list(ARTIFACT_FILES), "none": [], "report": ["report.json", "report.md"]}
    words = typed.lower().replace(",", " ").split()
    if unknown := [word for word in words if word not in names]:
        raise typer.BadParameter(f"{unknown[0]!r} is none of {', '.join(ARTIFACT_FILES)}.", param_hint="--artifacts")
    return list(dict.fromkeys(artifact for word in words for artifact in names[word]))


def _within(source: str, file: str) -> str:
    """A shell completes paths from the working folder, not from the source's top."""
    path, top = Path(file).absolute(), Path(absolute_source(source))
    exists = Path(file.partition(":")[0]).is_file()
    return str(path.resolve().relative_to(top)) if exists and path.resolve().is_relative_to(top) else file
