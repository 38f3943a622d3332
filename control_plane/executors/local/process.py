"""One stage's process, and the thread that watches it."""

import fcntl
import logging
import os
import select
import signal
import subprocess
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import BinaryIO

import psutil

from control_plane.executors.base import Launch, Observation
from control_plane.executors.local.limits import Limits
from control_plane.settings import Settings
from stage_runner.contracts.base import Problem
from stage_runner.contracts.catalog import RUN

log = logging.getLogger(__name__)

CHECK_SECONDS, LONGEST_CHECK_SECONDS = 0.25, 1.0
POLL_SECONDS = 0.05
TAIL_BYTES = 64 << 10


class StageProcess:
    def __init__(
        self,
        launch: Launch,
        command: list[str],
        environment: dict[str, str],
        settings: Settings,
        wake: Callable[[], None],
    ) -> None:
        self.observation = Observation("running")
        self._launch = launch
        self._command = command
        self._environment = environment
        self._settings = settings
        self._wake = wake
        self._cancelled = threading.Event()
        # The kernel ties a sandbox's life to the thread that made it, so that thread has to outlive it.
        self._thread = threading.Thread(target=self._supervise, name=f"stage {launch.request.key}", daemon=True)
        self._thread.start()

    def cancel(self) -> None:
        self._cancelled.set()

    def wait(self) -> None:
        self._thread.join()

    def _supervise(self) -> None:
        try:
            self.observation = self._run_alone()
        except Exception as failure:
            log.debug("Stage %s could not be run", self._launch.request.key, exc_info=True)
            message = f"The {self._launch.request.stage} stage could not be run: {failure}"
            self.observation = Observation("exited", Problem(code="stage_crashed", message=message), retryable=True)
        self._wake()

    def _run_alone(self) -> Observation:
        """A replica that froze and lost its lease may still have this stage running. Its result is as good as ours."""
        launch = self._launch
        with launch.log.open("ab", buffering=0) as file:
            while not _try_lock(file):
                message = "An earlier holder of the task still runs this stage."
                self.observation = Observation("running", Problem(code="stage_busy", message=message))
                if self._cancelled.wait(POLL_SECONDS):
                    return Observation("exited")
            self.observation = Observation("running")
            if os.path.lexists(launch.folder.stage(launch.request) / "result.json"):
                return Observation("exited")
            return self._run(BoundedLog(file, int(self._settings.stage_log_mb * (1 << 20))))

    def _run(self, output: "BoundedLog") -> Observation:
        pipe = subprocess.PIPE
        with subprocess.Popen(
            self._command,
            env=self._environment,
            cwd=self._launch.folder.root,
            stdin=pipe,  # never written: it closes when we die
            stdout=pipe,
            stderr=subprocess.STDOUT,
            bufsize=0,
            start_new_session=True,  # Ctrl-C is for the control plane to handle
        ) as process:
            root = psutil.Process(process.pid)
            try:
                problem = self._watch(process, root, output)
            finally:
                _kill_all(process, root)
                assert process.stdout
                os.set_blocking(process.stdout.fileno(), False)
                output.write(process.stdout.read(1 << 20) or b"")
                output.close()
        return self._diagnose(process.returncode, problem)

    def _watch(self, process: "subprocess.Popen[bytes]", root: psutil.Process, output: "BoundedLog") -> Problem | None:
        assert process.stdout
        request, settings = self._launch.request, self._settings
        limits = Limits(
            root,
            self._launch.folder.root,
            memory_mb=request.memory_mb,
            processes=settings.stage_processes,
            disk_mb=settings.task_disk_mb,
        )
        readable = select.poll()
        readable.register(process.stdout, select.POLLIN)
        # Fuzzers keep to a memory limit of their own, which they look at far more often.
        shortest = LONGEST_CHECK_SECONDS if request.stage == RUN.name else CHECK_SECONDS
        next_check = time.monotonic() + CHECK_SECONDS
        while not self._cancelled.is_set():
            ready = readable.poll(POLL_SECONDS * 1000)
            if ready and (chunk := process.stdout.read(1 << 16)):
                output.write(chunk)
            elif process.poll() is not None:
                break
            elif ready:
                time.sleep(0.002)  # its output is closed, and it is about to exit
            if time.monotonic() >= next_check:
                began = time.thread_time()
                with suppress(psutil.NoSuchProcess):
                    if problem := limits.enforce():
                        return problem
                # Watching may take 1% of a core, unless that would mean looking less than once a second.
                pause = min(max(shortest, 100 * (time.thread_time() - began)), LONGEST_CHECK_SECONDS)
                next_check = time.monotonic() + pause
        return limits.memory_problem

    def _diagnose(self, status: int, problem: Problem | None) -> Observation:
        number = -status if status < 0 else status - 128  # bubblewrap and sh report a signal as 128 more
        if problem or number not in (signal.SIGKILL, signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
            return Observation("exited", problem)
        message = f"The {self._launch.request.stage} stage was killed by {signal.Signals(number).name}."
        killed = Problem(code="stage_killed", message=message, remedy="Check whether the machine ran out of memory.")
        return Observation("exited", killed, retryable=True)


class BoundedLog:
    """Keeps the start of a flood, and its end, which usually says what went wrong."""

    def __init__(self, file: BinaryIO, limit: int) -> None:
        self._file = file
        self._room = max(0, limit - file.tell())
        self._tail: deque[bytes] = deque()
        self._tail_bytes = 0
        self._dropped = 0

    def write(self, chunk: bytes) -> None:
        head, rest = chunk[: self._room], chunk[self._room :]
        self._room -= len(head)
        self._append(head)
        if rest:
            self._tail.append(rest)
            self._tail_bytes += len(rest)
        while self._tail and self._tail_bytes - len(self._tail[0]) >= TAIL_BYTES:
            self._dropped += len(self._tail[0])
            self._tail_bytes -= len(self._tail.popleft())

    def close(self) -> None:
        notice = f"\n[{self._dropped} bytes of output left out]\n".encode() if self._dropped else b""
        self._append(notice + b"".join(self._tail))

    def _append(self, content: bytes) -> None:
        with suppress(OSError):  # a full volume is the scheduler's to report
            self._file.write(content)


def _try_lock(file: BinaryIO) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _kill_all(process: "subprocess.Popen[bytes]", root: psutil.Process) -> None:
    members: list[psutil.Process] = []
    if process.poll() is None:
        with suppress(psutil.Error):
            members = root.children(recursive=True)
        os.killpg(process.pid, signal.SIGKILL)
    for member in members:
        with suppress(psutil.Error):
            member.kill()
    # A sandbox's first process ends only once the kernel has removed all the others.
    deadline = time.monotonic() + 10
    while any(map(_is_alive, members)) and time.monotonic() < deadline:
        time.sleep(0.005)


def _is_alive(member: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return member.is_running() and member.status() != psutil.STATUS_ZOMBIE
    return False
