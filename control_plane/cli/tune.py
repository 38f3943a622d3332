"""`harrow tune`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from control_plane.cli import options
from control_plane.cli.connection import connect

if TYPE_CHECKING:
    from control_plane.tuning.report import Recipe, Report


def tune(
    cases: Annotated[Path, typer.Argument(metavar="CASES", help="A file with one case a line, or JSON jobs.")],
    kind: Annotated[
        Literal["fuzz", "harness", "audit", "livepatch", "ask"] | None,
        typer.Option(help="Of cases that name none. [default: fuzz; with --kernel, livepatch]"),
    ] = None,
    source: Annotated[str | None, typer.Option(help="For a list of functions, or (task:ID) of questions.")] = None,
    kernel: Annotated[str | None, typer.Option(metavar="RELEASE", help="For a list of fixes.")] = None,
    fields: Annotated[
        list[str] | None, typer.Option("--set", metavar="FIELD=VALUE", help="Any field of a job, for every case.")
    ] = None,
    prompts: Annotated[str, typer.Option(metavar="LIST")] = "concise,few-shot,step-by-step",
    temperatures: Annotated[str, typer.Option(metavar="LIST")] = "0,0.4,0.8",
    repeats: Annotated[int, typer.Option(min=1, max=100, metavar="N", help="Runs of each recipe on each case.")] = 1,
    baseline: Annotated[bool, typer.Option(help="Also run each case once with no model.")] = True,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The report, which a later run carries on.")] = Path(
        "optimization_report.json"
    ),
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Print each case's job as JSON, and run none.")] = False,
    time: Annotated[
        float | None, options.duration("--time", "Each task's wall clock. [default: 10m; for fixes, no limit]")
    ] = None,
    model: options.Model = None,
    token_limit: options.TokenLimit = None,
    no_sandbox: options.NoSandbox = False,
    server: options.Server = None,
    json: options.Json = False,
) -> None:
    """Try prompt variants and temperatures on a list of cases, and report the best recipe."""
    from control_plane.cli.failures import COULD_NOT
    from control_plane.cli.following import follow_quietly
    from control_plane.cli.terminal import errors, print_json, say
    from control_plane.tuning.cases import read_cases, shared_fields
    from control_plane.tuning.search import MAX_TRIALS, Planned, Search, plan
    from control_plane.views import JobView
    from stage_runner.contracts.base import ProblemError

    recipes = _grid(prompts, temperatures)
    named = {"kind": kind or ("livepatch" if kernel else "fuzz"), "code_url": source, "kernel": kernel}
    named_too = {"total_time_budget": time, "model": model, "token_limit": token_limit}
    found = read_cases(cases.expanduser(), shared_fields(named | named_too, fields or []))
    if len(found) * len(recipes) * repeats > MAX_TRIALS:
        raise ProblemError("bad_option", f"That is more than {MAX_TRIALS:,} tasks.", "Use fewer cases or recipes.")
    # A question has no answer without a model.
    by_case = [plan(case, recipes, repeats, baseline and not case.spec.goal) for case in found]
    numbers = {planned.key: number for number, planned in enumerate((p for each in by_case for p in each), 1)}
    say(errors, f"Cases: {len(found)}. Recipes: {len(recipes)}. Tasks in all: {len(numbers)}.")
    if dry_run:
        for case in found:
            typer.echo(case.spec.model_dump_json(exclude_defaults=True))
        return
    with connect(server, no_sandbox=no_sandbox) as client:

        def watch(planned: Planned, job: JobView) -> JobView:
            heading = f"[{numbers[planned.key]}/{len(numbers)}] {planned.recipe or 'no model'}"
            say(errors, (heading, "bold"), f"  {planned.case.name}")
            return follow_quietly(client, job)

        report = Search(client, out.expanduser().absolute(), by_case, watch).run()
    print_json(report) if json else _print(report, out)
    raise typer.Exit(0 if report.best else COULD_NOT)


def _grid(prompts: str, temperatures: str) -> list["Recipe"]:
    from control_plane.tuning.report import Recipe
    from stage_runner.contracts.base import ProblemError

    variants, degrees = (typed.lower().replace(",", " ").split() for typed in (prompts, temperatures))
    recipes = (Recipe.model_validate({"prompt": p, "temperature": t}) for p in variants for t in degrees)
    if not (grid := list({repr(recipe): recipe for recipe in recipes}.values())):
        raise ProblemError("bad_option", "--prompts and --temperatures each need at least one value.")
    return grid


def _print(report: "Report", path: Path) -> None:
    from control_plane.cli.terminal import Piece, output, print_table, say

    rows: list[list[Piece]] = [
        [
            str(each.recipe or "no model"),
            f"{each.successes}/{each.trials}",
            f"{each.mean_score:.2f}",
            f"{each.mean_retries:.1f}",
            f"{each.mean_tokens:,.0f}",
            "" if each.cost is None else f"${each.cost:.2f}",
        ]
        for each in [*report.recipes, *filter(None, [report.without_model])]
    ]
    print_table(["RECIPE", "SUCCESS", "SCORE", "RETRIES", "TOKENS A TASK", "COST"], rows)
    if report.best:
        say(output, "\nBest: ", (str(report.best), "bold"), f". Give a task --recipe {path}")
    for note in report.notes:
        say(output, (note, "yellow"))
