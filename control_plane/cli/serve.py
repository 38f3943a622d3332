"""`harrow serve`."""

from typing import Annotated

import typer

from control_plane.cli import options


def serve(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, metavar="N", help="0 takes a free one.")] = 8000,
    no_sandbox: options.NoSandbox = False,
) -> None:
    """Run the API, and the tasks in the queue."""
    import logging

    from control_plane.api import server
    from control_plane.settings import load_settings

    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("control_plane").setLevel(logging.INFO)
    server.serve(load_settings(no_sandbox=no_sandbox), host, port)
