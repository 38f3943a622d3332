"""Serving one host on standard input and output, with the rights of the user who started it."""

from control_plane.cli.client import Client
from control_plane.mcp.plane import Plane
from control_plane.mcp.server import HarrowServer
from control_plane.settings import load_settings


def server_for(client: Client) -> HarrowServer:
    return HarrowServer(Plane(client, load_settings, client.submit))


def serve_stdio(client: Client) -> None:
    """Until the host closes its end. Tasks that still run in this process are then left stopped and resumable."""
    server_for(client).run("stdio")
