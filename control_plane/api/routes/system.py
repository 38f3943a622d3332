"""The state of the installation, for people, Prometheus and probes."""

import shutil
from importlib.metadata import version
from typing import Literal, get_args

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from sqlalchemy.exc import SQLAlchemyError

from control_plane.api.errors import DOCUMENTED
from control_plane.api.installation import Here
from control_plane.api.metrics import CONTENT_TYPE, Metrics
from control_plane.api.schemas import Capacity, ExecutorState, Limits, ModelState, System
from control_plane.service.checks import check_machine
from control_plane.views import FindingStatus, Status
from stage_runner.contracts.base import Model, ProblemError
from stage_runner.contracts.checkup import Checkup

router = APIRouter(tags=["system"])
open_router = APIRouter(tags=["probes"], responses=DOCUMENTED)


class Health(Model):
    status: Literal["ok"] = "ok"


@router.get("/system")
def get_system(here: Here) -> System:
    settings, volume = here.settings(), shutil.disk_usage(here.service.output.root)
    tasks, findings = here.service.counts(), here.service.finding_counts()
    return System(
        version=version("harrow"),
        tasks={status: tasks.get(status, 0) for status in get_args(Status)},
        findings={status: findings.get(status, 0) for status in get_args(FindingStatus)},
        capacity=Capacity(
            max_running_tasks=settings.max_running_tasks,
            max_queued_tasks=here.rules.max_queued_tasks,
            volume_bytes=volume.total,
            volume_free_bytes=volume.free,
        ),
        executor=ExecutorState(kind=settings.executor, problem=here.hindrance()),
        model=ModelState(name=settings.model, key_set=bool(settings.model_api_key)),
        executions_per_second=here.service.executions_per_second(),
        tokens_used=here.service.tokens_used(),
        limits=Limits(upload_mb=here.rules.max_upload_mb),
    )


@router.get("/doctor")
def check_server(here: Here) -> Checkup:
    """What `harrow doctor` says on the server."""
    return check_machine(here.settings())


@router.get("/metrics", response_class=PlainTextResponse)
def get_metrics(here: Here, request: Request) -> Response:
    """Prometheus text. The counts of tasks and findings are the installation's, so every replica gives the same."""
    metrics: Metrics = request.app.state.metrics
    system = get_system(here)
    for status, count in system.tasks.items():
        metrics.tasks.labels(status).set(count)
    for finding_status, count in system.findings.items():
        metrics.findings.labels(finding_status).set(count)
    metrics.max_running_tasks.set(system.capacity.max_running_tasks)
    metrics.volume_free_bytes.set(system.capacity.volume_free_bytes)
    metrics.executor_ready.set(system.executor.problem is None)
    return Response(metrics.render(), media_type=CONTENT_TYPE)


@open_router.get("/healthz")
async def check_alive() -> Health:
    """The process answers. It does not ask the database, whose outage a restart would not mend."""
    return Health()


@open_router.get("/readyz")
def check_ready(here: Here) -> Health:
    """The database answers."""
    try:
        here.service.ping()
    except SQLAlchemyError:
        # Anyone may ask, so the cause, which names the database's host, is left out.
        raise ProblemError("database_unavailable", "The database does not answer.") from None
    return Health()
