import os
from contextlib import ExitStack, closing

import pytest

from control_plane.scheduler import Scheduler
from control_plane.service import Service
from control_plane.settings import Settings
from control_plane.views import ACTIVE
from tests.support.postgres import Postgres
from tests.support.scripting import ScriptedExecutor, scripted_graph
from tests.support.waiting import wait_for
from workflow.graphs import GRAPHS
from workflow.opening import OPENINGS


@pytest.fixture(autouse=True)
def own_environment(monkeypatch, tmp_path):
    for name in os.environ:
        if name.startswith("HARROW_"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HARROW_HOME", str(tmp_path / "home"))


@pytest.fixture(scope="session")
def postgres():
    with closing(Postgres()) as server:
        yield server


@pytest.fixture(params=["sqlite", "postgres"])
def database_url(request):
    return request.getfixturevalue("postgres").new_database() if request.param == "postgres" else None


class Plane:
    """A service, and as many replicas of the scheduler as a test starts."""

    def __init__(self, cleanup, database_url):
        self._cleanup = cleanup
        self.settings = Settings(database_url=database_url)
        self.service = self.new_service()

    def new_service(self, **settings):
        return self._cleanup.enter_context(closing(Service(self.settings.model_copy(update=settings))))

    def replica(self, held=(), *, executor=None, foreground=False, own_store=False, **settings):
        store = (self.new_service() if own_store else self.service).store
        changed = self.settings.model_copy(update=settings)
        scheduler = Scheduler(store, changed, executor or ScriptedExecutor(held), foreground=foreground)
        scheduler.start()
        return self._cleanup.enter_context(closing(scheduler))

    def submit(self, *specs, **options):
        return self.service.submit(specs, **options).job_id

    def until(self, job_id, condition):
        return wait_for(lambda: condition(job := self.service.get(job_id)) and job)

    def ended(self, job_id):
        return self.until(job_id, lambda job: job.status not in ACTIVE)

    def running(self, job_id, key):
        return self.until(
            job_id, lambda job: any((stage.key, stage.status) == (key, "running") for stage in job.stages)
        )


@pytest.fixture
def new_plane(monkeypatch):
    for kind in ("fuzz", "repro"):
        monkeypatch.setitem(GRAPHS, kind, scripted_graph)
        monkeypatch.setitem(OPENINGS, kind, ["init"])
    with ExitStack() as cleanup:
        yield lambda database_url=None: Plane(cleanup, database_url)


@pytest.fixture
def plane(new_plane, database_url):
    """On each database in turn."""
    return new_plane(database_url)


@pytest.fixture
def small_plane(new_plane):
    """On SQLite, for behaviour that no database takes part in."""
    return new_plane()
