"""Choosing the control plane that a command talks to."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from control_plane.cli.client import Client


@contextmanager
def connect(server: str | None, *, no_sandbox: bool = False, detach: bool = False) -> Iterator["Client"]:
    from stage_runner.contracts.base import ProblemError

    if server and no_sandbox:
        raise ProblemError("bad_option", "--no-sandbox cannot be used with --server, whose operator decides that.")
    if detach and not server:
        raise ProblemError("bad_option", "--detach needs --server.", "Start one with `harrow serve`.")
    with closing(_remote(server) if server else _local(no_sandbox)) as client:
        yield client


def _local(no_sandbox: bool) -> "Client":
    from control_plane.cli.local import LocalClient
    from control_plane.settings import load_settings

    return LocalClient(load_settings(no_sandbox=no_sandbox))


def _remote(server: str) -> "Client":
    from control_plane.cli.remote import RemoteService

    return RemoteService(server)
