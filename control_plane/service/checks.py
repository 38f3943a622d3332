"""Whether this machine can run tasks. The toolchain is examined from inside the sandbox, where stages will need it."""

import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import closing

from pydantic import ValidationError

from control_plane.executors.local.sandbox import Sandbox, base_environment
from control_plane.output import OutputFolder
from control_plane.scheduler.loop import executor_for
from control_plane.service.remedies import as_typed_here, check_dashboard, packages_by_kind
from control_plane.settings import Settings
from control_plane.store.database import Store
from stage_runner.contracts.base import ProblemError
from stage_runner.contracts.checkup import Check, Checkup

TOOLCHAIN_SECONDS = 120


def check_machine(settings: Settings) -> Checkup:
    checks = [_check("database", _database, settings), _check("output", _output, settings), check_dashboard()]
    if settings.executor == "kubernetes":
        return Checkup(checks=[*checks, _check("kubernetes", _cluster, settings)])
    sandbox = None
    if settings.no_sandbox:
        checks.append(Check(name="sandbox", ok=False, required=False, detail="off: builds run with all your rights"))
    else:
        checks.append(_check("sandbox", lambda given: Sandbox.find(given).bwrap, settings))
        sandbox = Sandbox.find(settings) if checks[-1].ok else None
    checks += _toolchain(settings, sandbox)
    return Checkup(checks=[as_typed_here(check) for check in [*checks, *packages_by_kind(checks)]])


def _check(name: str, examine: Callable[[Settings], str], settings: Settings) -> Check:
    try:
        return Check(name=name, ok=True, detail=examine(settings))
    except ProblemError as failure:
        return Check(name=name, ok=False, detail=failure.problem.message, remedy=failure.problem.remedy)
    except OSError as failure:
        return Check(name=name, ok=False, detail=str(failure), remedy="Set HARROW_HOME to a folder that you can write.")


def _database(settings: Settings) -> str:
    with closing(Store(settings.database)) as store:
        return store.engine.url.set(query={}).render_as_string(hide_password=True)


def _output(settings: Settings) -> str:
    output = OutputFolder(settings.output)
    output.root.mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=output.root).close()
    if output.is_full():
        raise ProblemError(**output.disk_full().model_dump())
    return f"{output.root}, {shutil.disk_usage(output.root).free / 2**30:.1f} GB free"


def _cluster(settings: Settings) -> str:
    with closing(executor_for(settings)) as executor:
        executor.open(lambda: None)
    return "stages can run"


def _toolchain(settings: Settings, sandbox: Sandbox | None) -> list[Check]:
    command = [*(sandbox.bare(memory_mb=1024) if sandbox else []), sys.executable, "-m", "stage_runner.toolchain"]
    try:
        done = subprocess.run(command, env=base_environment(settings), capture_output=True, timeout=TOOLCHAIN_SECONDS)
        return Checkup.model_validate_json(done.stdout).checks
    except subprocess.TimeoutExpired:
        detail = f"no answer in {TOOLCHAIN_SECONDS} seconds"
    except ValidationError:
        detail = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
    remedy = "If Python or its packages lie in unusual places, add those to HARROW_SANDBOX_PATHS."
    return [Check(name="toolchain", ok=False, detail=detail, remedy=remedy)]
