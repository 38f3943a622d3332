"""`harrow doctor`: whether this machine can run tasks, and how to mend what it cannot."""

from contextlib import closing

import typer

from control_plane.cli import options


def doctor(no_sandbox: options.NoSandbox = False, server: options.Server = None, json: options.Json = False) -> None:
    """Check this machine, or the server, and name whatever is missing."""
    from control_plane.cli.failures import COULD_NOT
    from control_plane.cli.terminal import Piece, print_json, print_table
    from control_plane.service.checks import check_machine
    from control_plane.settings import load_settings

    if server:
        from control_plane.cli.remote import RemoteService

        with closing(RemoteService(server)) as remote:
            report = remote.checkup()
    else:
        report = check_machine(load_settings(no_sandbox=True) if no_sandbox else load_settings())
    rows: list[list[Piece]] = []
    for check in report.checks:
        mark = ("ok", "green") if check.ok else ("missing", "red") if check.required else ("warning", "yellow")
        rows.append([mark, check.name, check.detail])
        if not check.ok and check.remedy:
            rows.append(["", "", (check.remedy, "bold")])
    print_json(report) if json else print_table(["", "", ""], rows)
    if any(check.required and not check.ok for check in report.checks):
        raise typer.Exit(COULD_NOT)
