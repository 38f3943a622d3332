"""Running a program that may never end, never stop printing, or leave children behind."""

import contextlib
import os
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

OUTPUT_LIMIT = 1 << 20


@dataclass(frozen=True)
class Completed:
    exit_code: int  # negative: the signal that ended it
    output: bytes  # standard output and error, interleaved
    timed_out: bool
    cpu_seconds: float  # its own, and that of the children it waited for
    wall_seconds: float

    @property
    def ok(self) -> bool:
        return self.exit_code == 0 and not self.timed_out

    @property
    def text(self) -> str:
        return self.output.decode(errors="replace")


class _Capture(threading.Thread):
    """Drains a pipe, and keeps the start and the end of what came through."""

    def __init__(self, pipe: int, limit: int) -> None:
        super().__init__(daemon=True)
        self._pipe = pipe
        self._half = limit // 2
        self._kept = bytearray()
        self._dropped = 0

    def run(self) -> None:
        with os.fdopen(self._pipe, "rb", buffering=0) as stream:
            while chunk := stream.read(1 << 16):
                self._kept += chunk
                if (excess := len(self._kept) - 2 * self._half) > 0:
                    del self._kept[self._half : self._half + excess]
                    self._dropped += excess

    def output(self) -> bytes:
        gap = b"\n[%d bytes left out]\n" % self._dropped if self._dropped else b""
        return bytes(self._kept[: self._half] + gap + self._kept[self._half :])


def run_bounded(
    command: Sequence[str | Path],
    *,
    seconds: float,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    output_limit: int = OUTPUT_LIMIT,
    watch: Callable[[int], None] | None = None,
) -> Completed:
    """Run `command` in a process group of its own, which is gone when this returns. `env` adds to ours.

    `watch` is called with the process's id, which stays valid until it returns.
    """
    started = time.monotonic()
    reader, writer = os.pipe()
    capture = _Capture(reader, output_limit)
    capture.start()
    try:
        process = subprocess.Popen(
            command,
            cwd=cwd,
            env={**os.environ, **(env or {})},
            stdin=subprocess.DEVNULL,
            stdout=writer,
            stderr=writer,
            process_group=0,
        )
    finally:
        os.close(writer)
    expired = threading.Event()

    def kill_group() -> None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)

    def expire() -> None:
        expired.set()
        _kill_descendants(process.pid)
        kill_group()

    timer = threading.Timer(min(max(seconds, 0), threading.TIMEOUT_MAX), expire)
    timer.start()
    try:
        if watch:
            watch(process.pid)
        # Left unreaped, the leader keeps its id, so the group that we kill is still ours.
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
    finally:
        timer.cancel()
        timer.join()
        kill_group()
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    capture.join(timeout=5)  # a daemon that left the group may hold the pipe for ever
    return Completed(
        exit_code=process.returncode,
        output=capture.output(),
        timed_out=expired.is_set(),
        cpu_seconds=usage.ru_utime + usage.ru_stime,
        wall_seconds=time.monotonic() - started,
    )


def _kill_descendants(pid: int) -> None:
    """Ninja, for one, gives each of its children a process group of its own."""
    import psutil  # only a time-out pays for this import

    for child in psutil.Process(pid).children(recursive=True):
        with contextlib.suppress(psutil.Error):
            child.kill()
