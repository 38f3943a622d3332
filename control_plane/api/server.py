"""One replica: the API and a scheduler in one process."""

import ipaddress
import logging
import socket
import sys
import time
from contextlib import ExitStack, closing
from types import FrameType

import uvicorn

from control_plane.api.access import TOKEN_FILE, Access, stored_token
from control_plane.api.app import create_app
from control_plane.api.installation import Installation
from control_plane.api.settings import ApiSettings
from control_plane.scheduler import Scheduler
from control_plane.service import Service
from control_plane.settings import Settings, from_environment
from stage_runner.contracts.base import ProblemError

log = logging.getLogger(__name__)

SHORTEST_EXPOSED_TOKEN = 16
DATABASE_WAIT_SECONDS = 120
DRAIN_SECONDS = 5


def serve(settings: Settings, host: str, port: int) -> None:
    """Until SIGINT or SIGTERM. Running tasks are then handed to another replica, or to the next start."""
    rules = from_environment(ApiSettings)
    token = rules.token.get_secret_value() if rules.token else stored_token(settings.home)
    access = Access(token)
    with ExitStack() as stack:
        listener = stack.enter_context(_bind(host, port))
        address, port = listener.getsockname()[:2]
        if len(token.strip()) < SHORTEST_EXPOSED_TOKEN and not ipaddress.ip_address(address).is_loopback:
            message = f"A server that others can reach needs a token of {SHORTEST_EXPOSED_TOKEN} characters or more."
            raise ProblemError("bad_setting", message, "Make one with `openssl rand -hex 32`.")
        service = stack.enter_context(closing(_open_service(settings)))
        scheduler = stack.enter_context(closing(Scheduler(service.store, settings)))
        scheduler.start()
        installation = Installation(service, scheduler, rules, access)
        server = _Server(installation)
        listener.listen()

        url = _url(address, port)
        print(f"Harrow is listening on {url}")
        if not rules.token:
            print(f"The API token is in {settings.home / TOKEN_FILE}")
        # An operator who set the token is likely to collect this output, and the link is as good as the token.
        if not rules.token or sys.stdout.isatty():
            print(f"Sign in: {url}/signin?ticket={access.issue('link')}")
        sys.stdout.flush()
        server.run([listener])


class _Server(uvicorn.Server):
    def __init__(self, installation: Installation) -> None:
        # No access log: it would hold the sign-in ticket.
        options = uvicorn.Config(
            create_app(installation),
            log_config=None,
            log_level="warning",
            access_log=False,
            server_header=False,
            ws="none",
            timeout_graceful_shutdown=DRAIN_SECONDS,
        )
        super().__init__(options)
        self._installation = installation

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """Uvicorn's own handler raises the signal again on the way out, before the leases could be handed back."""
        self._installation.closing = True
        self.force_exit, self.should_exit = self.should_exit, True


def _bind(host: str, port: int) -> socket.socket:
    try:
        family, kind, protocol, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        listener = socket.socket(family, kind, protocol)
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind(address)
    except (OSError, UnicodeError) as failure:
        cause = getattr(failure, "strerror", failure)
        raise ProblemError(
            "bad_address", f"Cannot listen on {host}, port {port}: {cause}.", "Choose another --host or --port."
        ) from None
    return listener


def _open_service(settings: Settings) -> Service:
    """A database server may be starting at the same time as we are."""
    deadline, said = time.monotonic() + DATABASE_WAIT_SECONDS, ""
    while True:
        try:
            return Service(settings)
        except ProblemError as failure:
            may_come = failure.problem.code == "database_unavailable" and not settings.database.startswith("sqlite")
            if not may_come or time.monotonic() > deadline:
                raise
            if failure.problem.message != said:
                log.warning("%s Trying again.", said := failure.problem.message)
            time.sleep(0.5)


def _url(address: str, port: int) -> str:
    parsed = ipaddress.ip_address(address)
    host = "127.0.0.1" if parsed.is_unspecified else f"[{parsed}]" if parsed.version == 6 else address
    return f"http://{host}:{port}"
