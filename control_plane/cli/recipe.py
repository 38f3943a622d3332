"""`--recipe`: the prompt and temperature that `harrow tune` found best."""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

RecipeFile = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Take the prompt and temperature from a report of `harrow tune`.")
]


def offer_on(app: typer.Typer) -> None:
    """Every command that takes a prompt and a temperature gets the option."""
    for command in app.registered_commands:
        if command.callback and {"prompt", "temperature"} <= inspect.signature(command.callback).parameters.keys():
            command.callback = _with_recipe(command.callback)


def _with_recipe(command: Callable[..., None]) -> Callable[..., None]:
    @wraps(command)
    def run(recipe: Path | None, **given: Any) -> None:
        best = _best_in(recipe) if recipe else {}
        command(**given | {name: value for name, value in best.items() if given[name] is None})

    signature = inspect.signature(command)
    added = inspect.Parameter("recipe", inspect.Parameter.KEYWORD_ONLY, default=None, annotation=RecipeFile)
    run.__signature__ = signature.replace(parameters=[*signature.parameters.values(), added])  # type: ignore[attr-defined]
    run.__annotations__ = command.__annotations__ | {"recipe": RecipeFile}
    return run


def _best_in(path: Path) -> dict[str, Any]:
    from control_plane.tuning.report import read_report
    from stage_runner.contracts.base import ProblemError

    report = read_report(path.expanduser())
    if report.best is None:
        cause = " ".join(report.notes) or "No case has been tried with every recipe yet."
        raise ProblemError("bad_report", f"{path} names no best recipe. {cause}", "Leave out --recipe.")
    return report.best.model_dump()
