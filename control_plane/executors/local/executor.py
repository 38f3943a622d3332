"""The local executor."""

import compileall
import os
import resource
import sys
import threading
from collections.abc import Callable, Sequence

from control_plane.executors.base import Launch, Observation
from control_plane.executors.local.process import StageProcess
from control_plane.executors.local.sandbox import PACKAGES, Sandbox, stage_environment
from control_plane.settings import Settings
from stage_runner.contracts.folder import MOUNT_POINT

STAGE_RUNNER = (sys.executable, "-m", "stage_runner")
THREADS_PER_PROCESS = 4
# With no sandbox to die with us: end the stage's process group when our end of its input closes.
LIFELINE = 'exec 3<&0; (read -r _ <&3; kill -KILL 0) >/dev/null 2>&1 & exec "$@" </dev/null 3<&-'
NO_INPUT = 'exec "$@" </dev/null'


class LocalExecutor:
    def __init__(
        self, settings: Settings, *, share_ssh_agent: bool = False, program: Sequence[str] = STAGE_RUNNER
    ) -> None:
        self._settings = settings
        self._share_ssh_agent = share_ssh_agent
        self._program = program
        self._sandbox: Sandbox | None = None
        self._wake: Callable[[], None] = lambda: None
        self._processes: dict[str, dict[tuple[str, int], StageProcess]] = {}

    def open(self, wake: Callable[[], None]) -> None:
        self._wake = wake
        self._sandbox = None if self._settings.no_sandbox else Sandbox.find(self._settings)
        threading.Thread(target=_compile_stage_runner, name="bytecode", daemon=True).start()

    def hindrance(self) -> None:
        """Whatever could be wrong, `open` has raised."""

    def start(self, launch: Launch) -> None:
        of_task = self._processes.setdefault(launch.request.task_id, {})
        if _key(launch) not in of_task:
            environment = stage_environment(launch, self._settings, share_ssh_agent=self._share_ssh_agent)
            command = self._command(launch, environment)
            of_task[_key(launch)] = StageProcess(launch, command, environment, self._settings, self._wake)

    def observe(self, launch: Launch) -> Observation:
        return self._processes[launch.request.task_id][_key(launch)].observation

    def release(self, launch: Launch) -> None:
        """Waits, so that nothing of this stage still writes when the next one starts."""
        if process := self._processes.get(launch.request.task_id, {}).pop(_key(launch), None):
            process.cancel()
            process.wait()

    def stop(self, task_id: str) -> bool:
        processes = self._processes.pop(task_id, {}).values()
        for process in processes:
            process.cancel()
        for process in processes:
            process.wait()
        return True

    def abandon(self, task_id: str) -> None:
        self.stop(task_id)

    def close(self) -> None:
        for task_id in list(self._processes):
            self.stop(task_id)

    def _command(self, launch: Launch, environment: dict[str, str]) -> list[str]:
        request = launch.folder.stage(launch.request) / "request.json"
        limits = ["prlimit", "--core=0", f"--fsize={self._settings.task_disk_mb << 20}"]
        if self._sandbox is None:
            return ["sh", "-c", LIFELINE, "sh", *limits, *self._program, str(request)]
        # Set inside the user namespace, this counts the sandbox's own threads, and stops a fork bomb between checks.
        limits.append(f"--nproc={_allowed_threads(self._settings.stage_processes)}")
        inside = MOUNT_POINT / request.relative_to(launch.folder.root)
        return [
            *self._sandbox.around(launch, environment),
            "sh",
            "-c",
            NO_INPUT,
            "sh",
            *limits,
            *self._program,
            str(inside),
        ]


def _key(launch: Launch) -> tuple[str, int]:
    return launch.request.key, launch.retry


def _allowed_threads(processes: int) -> int:
    _, hard = resource.getrlimit(resource.RLIMIT_NPROC)
    wanted = processes * THREADS_PER_PROCESS
    return wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)


def _compile_stage_runner() -> None:
    """A stage sees its code read-only, and would otherwise compile it again at every start."""
    for package in PACKAGES:
        if os.access(package, os.W_OK):
            compileall.compile_dir(package, quiet=2)
