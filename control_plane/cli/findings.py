"""`harrow findings`: bugs across the tasks of each repository."""

from typing import TYPE_CHECKING, Annotated, Literal

import typer

from control_plane.cli import options
from control_plane.cli.connection import connect

if TYPE_CHECKING:
    from control_plane.views import FindingView

app = typer.Typer(help="List findings across tasks; show, dismiss or reopen one.")


@app.callback(invoke_without_command=True)
def list_findings(
    context: typer.Context,
    status: Annotated[
        Literal["open", "fixed", "regressed", "dismissed", "unresolved"] | None,
        typer.Option(help="Only these; unresolved is open or regressed."),
    ] = None,
    verdict: Annotated[Literal["real_bug", "unknown"] | None, typer.Option(help="Only these.")] = None,
    repository: options.Repository = None,
    search: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Part of its id, title, type, file or repository.")
    ] = None,
    limit: options.Limit = 50,
    cursor: options.Cursor = None,
    server: options.Server = None,
    json: options.Json = False,
) -> None:
    if context.invoked_subcommand:
        if server:  # given before the subcommand, it must not be dropped in favour of the local database
            context.default_map = {context.invoked_subcommand: {"server": server}}
        return
    from control_plane.cli.terminal import Piece, print_page
    from control_plane.cli.wording import describe_finding
    from control_plane.views import FindingFilter

    with connect(server) as client:
        where = FindingFilter(status=status, verdict=verdict, repository=repository, search=search)
        page = client.findings(where, cursor, limit)
    rows: list[list[Piece]] = [
        [found.id, found.status, found.verdict, describe_finding(found), found.repository] for found in page.items
    ]
    print_page(page, ["FINDING", "STATUS", "VERDICT", "WHAT", "REPOSITORY"], rows, json=json)


@app.command()
def show(finding: options.Finding, server: options.Server = None, json: options.Json = False) -> None:
    """Show a finding's history, and where its report is."""
    with connect(server) as client:
        _print(client.finding(finding), json)


@app.command()
def dismiss(
    finding: options.Finding,
    reason: Annotated[str, typer.Option(help="Why it needs no fix.")],
    server: options.Server = None,
    json: options.Json = False,
) -> None:
    """Stop a finding from counting as a bug in later tasks."""
    with connect(server) as client:
        _print(client.set_finding(finding, "dismissed", reason), json)


@app.command()
def reopen(finding: options.Finding, server: options.Server = None, json: options.Json = False) -> None:
    """Make a dismissed or fixed finding open again."""
    with connect(server) as client:
        _print(client.set_finding(finding, "open"), json)


def _print(finding: "FindingView", json: bool) -> None:
    from control_plane.cli.terminal import print_facts, print_json
    from control_plane.cli.wording import describe_finding

    if json:
        print_json(finding)
        return
    facts = {
        "Finding": finding.id,
        "What": describe_finding(finding),
        "Verdict": finding.verdict + (f", {finding.severity} severity" if finding.severity else ""),
        "Status": finding.status + (f": {finding.reason}" if finding.reason else ""),
        "Repository": finding.repository,
        "First seen": f"{finding.first_seen.astimezone():%Y-%m-%d %H:%M}, task {finding.first_job_id}",
        "Last seen": f"{finding.last_seen.astimezone():%Y-%m-%d %H:%M}, task {finding.last_job_id}",
        "Report": finding.report_dir,
    }
    print_facts(facts.items())
