"""The `harrow` command."""

import gc
import sys

import typer

from control_plane.cli import (
    ask,
    audit,
    ci,
    doctor,
    export,
    findings,
    harness,
    livepatch,
    manage,
    mcp,
    recipe,
    run,
    serve,
    tune,
)

app = typer.Typer(
    help="Fuzz a C or C++ repository that has no harness, and report only real, reproducible bugs.",
    epilog="Exit status: 0 nothing found, 1 something found, 2 wrong usage or input, 3 the job could not be done.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,  # Rich alone would take half the time of `--help`
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (run.fuzz, harness.harness, manage.tasks, manage.show, manage.logs, manage.stop, run.resume, run.repro):
    app.command()(command)
app.add_typer(findings.app, name="findings")
app.command()(audit.audit)
app.command()(ci.ci)
app.command()(export.export)
app.command()(livepatch.livepatch)
app.command()(ask.ask)
app.command()(tune.tune)
app.command()(mcp.mcp)
app.command()(manage.prune)
app.command()(serve.serve)
app.command()(doctor.doctor)
recipe.offer_on(app)


@app.callback(invoke_without_command=True)
def _options(version: bool = typer.Option(False, "--version", help="Print the version.")) -> None:
    if version:
        from importlib import metadata

        typer.echo(f"harrow {metadata.version('harrow')}")
        raise typer.Exit


def main() -> None:
    gc.set_threshold(50_000)  # importing LangGraph and SQLAlchemy otherwise spends a fifth of its time collecting
    try:
        app(prog_name="harrow")
    except Exception as failure:
        from control_plane.cli.failures import report

        sys.exit(report(failure))
    finally:
        gc.freeze()  # and so does exiting
