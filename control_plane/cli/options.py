"""Options that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from control_plane.cli.durations import parse_duration


def duration(name: str, description: str, bare_unit: str = "s") -> Any:
    def parse(typed: str | float) -> float:
        try:
            return parse_duration(typed, bare_unit) if isinstance(typed, str) else typed
        except ValueError as failure:
            raise typer.BadParameter(str(failure)) from None

    parser: Callable[[str], float] = parse
    return typer.Option(name, parser=parser, metavar="T", help=description, show_default=False)


def _model(typed: str) -> str:
    """A transcript is told from a task's id by the dot or the slash in its path."""
    kind, _, named = typed.strip().partition(":")
    if kind == "replay" and not named.isalnum():
        return f"replay:{Path(named).expanduser().absolute()}"
    return typed.strip()


Task = Annotated[str, typer.Argument(metavar="TASK", help="A task's id, or its first characters.")]
TaskOrLatest = Annotated[
    str | None, typer.Argument(metavar="[TASK]", help="A task's id, or its first characters. The newest by default.")
]
Finding = Annotated[str, typer.Argument(metavar="FINDING", help="A finding's id, or its first characters.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON, and nothing else, on standard output.")]
Server = Annotated[
    str | None,
    typer.Option(metavar="URL", envvar="HARROW_SERVER", help="Use this control plane, with the token in HARROW_TOKEN."),
]
Detach = Annotated[bool, typer.Option("--detach", help="With --server: return at once.")]
NoSandbox = Annotated[
    bool, typer.Option("--no-sandbox", help="Run the repository's code with all your rights. Only if you trust it.")
]
Time = Annotated[
    float, duration("--time", "The task's wall clock, such as 90s or 1h30m; 0 is unlimited. [default: 10m]")
]
Ref = Annotated[str | None, typer.Option(help="A git branch, tag or commit.")]
BuildCommand = Annotated[
    str | None, typer.Option(metavar="COMMAND", help="A shell command that builds the library with $CC and $CXX.")
]
Prefix = Annotated[
    str | None, typer.Option("--prefix", metavar="DIR", help="A folder with the dependencies' include/ and lib/.")
]
Image = Annotated[str | None, typer.Option(help="On Kubernetes: an allowed image that holds the build's dependencies.")]
Repository = Annotated[
    str | None, typer.Option(metavar="NAME", help="The name under which tasks share findings and corpus.")
]
Model = Annotated[
    str | None,
    typer.Option(
        "--model",
        metavar="NAME",
        parser=_model,
        help="The model to ask; none; or replay:TASK or replay:FILE, for a transcript. [default: HARROW_MODEL]",
    ),
]
Temperature = Annotated[float | None, typer.Option(min=0, max=2, metavar="X", help="The model's temperature.")]
Prompt = Annotated[
    Literal["concise", "few-shot", "step-by-step"] | None, typer.Option(help="The variant of the model's prompts.")
]
TokenLimit = Annotated[
    int | None, typer.Option(min=0, metavar="N", help="The most tokens that the task may use; 0 is unlimited.")
]
Limit = Annotated[int, typer.Option(min=1, max=500, metavar="N", help="How many to list.")]
Cursor = Annotated[str | None, typer.Option(help="Go on from an earlier page.")]
