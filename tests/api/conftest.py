import socket

import pytest
from fastapi.testclient import TestClient

from control_plane.api.access import Access
from control_plane.api.app import create_app
from control_plane.api.installation import Installation
from control_plane.api.settings import ApiSettings
from control_plane.scheduler import Scheduler
from tests.control.conftest import new_plane, own_environment, postgres, small_plane  # noqa: F401
from tests.support.scripting import ScriptedExecutor

TOKEN = "the-token-of-these-tests"
HOSTS = {"example.invalid": "93.184.215.14", "intranet.invalid": "192.168.1.5"}


@pytest.fixture(autouse=True)
def no_name_is_looked_up(monkeypatch):
    """These tests hand the server hosts of every sort. No real executor runs here, so none is contacted either."""
    real = socket.getaddrinfo

    def look_up(host, port, *_, **options):
        return real(HOSTS.get(host, host), port, **options | {"flags": socket.AI_NUMERICHOST})

    monkeypatch.setattr(socket, "getaddrinfo", look_up)


@pytest.fixture
def new_api(small_plane):  # noqa: F811
    """A client of the app. Tasks stay queued until the test starts a replica."""

    def make(service=None, *, token=TOKEN, **rules):
        service = service or small_plane.service
        service.output.root.mkdir(parents=True, exist_ok=True)
        scheduler = Scheduler(service.store, service.settings, ScriptedExecutor())
        app = create_app(Installation(service, scheduler, ApiSettings(**rules), Access(token)))
        return TestClient(app, headers={"Authorization": f"Bearer {token}"}, follow_redirects=False)

    return make


@pytest.fixture
def api(new_api):
    return new_api()
