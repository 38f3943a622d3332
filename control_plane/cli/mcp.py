"""`harrow mcp`."""

from typing import Annotated

import typer

from control_plane.cli import options
from control_plane.cli.connection import connect
from control_plane.cli.serve import serve


def mcp(
    context: typer.Context,
    http: Annotated[bool, typer.Option("--http", help="Run the control plane, with MCP at /api/mcp.")] = False,
    host: Annotated[str | None, typer.Option(help="With --http: the address. [default: 127.0.0.1]")] = None,
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, metavar="N", help="With --http. [default: 8000]")
    ] = None,
    no_sandbox: options.NoSandbox = False,
    server: options.Server = None,
) -> None:
    """Offer Harrow's tools to an MCP host, on standard input and output or over HTTP."""
    from stage_runner.contracts.base import ProblemError

    if http and server and getattr(context.get_parameter_source("server"), "name", "") == "COMMANDLINE":
        raise ProblemError("bad_option", "--http cannot be used with --server.", "That server has MCP at /api/mcp.")
    if not http and (host or port is not None):
        raise ProblemError("bad_option", "--host and --port need --http.")
    if http:
        typer.echo("Give the MCP host the address below with /api/mcp added, and the token as its bearer token.")
        serve(host or "127.0.0.1", 8000 if port is None else port, no_sandbox)
        return
    from control_plane.mcp.stdio import serve_stdio

    with connect(server, no_sandbox=no_sandbox) as client:
        serve_stdio(client)
