"""One libFuzzer process and its forks, which run only on CPU that they are granted."""

import contextlib
import ctypes
import fcntl
import hashlib
import mmap
import os
import signal
import socket
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Literal

from stage_runner.contracts.folder import TaskFolder
from stage_runner.contracts.harnesses import Harness
from stage_runner.crashes.parser import HEADLINE
from stage_runner.fuzzing.status import Status, TaskMap, Usage
from stage_runner.toolchain.sanitizers import sanitizer_environment

Event = Literal["paused", "crashed", "exited"]

LOG_BYTES = 1 << 20
LINES_BEFORE_REPORT = 4  # an assertion's own message comes just before it
LEAVING_SECONDS = 1.0
MALLOC_LIMIT_MB = 2048
BACKGROUND_NICENESS = 5

LIBFUZZER_FLAGS = [
    "-verbosity=0",
    "-print_funcs=0",
    # It adds each shorter input to the corpus folder, where the longer one stays if another process had put it there.
    "-reduce_inputs=0",
    # The runtime has its own limits, by CPU time, and keeps the input of a crash itself.
    "-timeout=0",
    "-rss_limit_mb=0",
    "-detect_leaks=0",
    "-purge_allocator_interval=-1",
    "-report_slow_units=1000000",
    "-exact_artifact_path=/dev/null",
]
# While a harness gains, its newest inputs are the best to mutate. After that, the rarest, and the faster the better.
GAINING_FLAGS = ["-entropic=0"]
STALLED_FLAGS = ["-entropic_scale_per_exec_time=1"]
ASAN_OPTIONS: dict[str, str | int] = {
    "quarantine_size_mb": 4,
    "allocator_release_to_os_interval_ms": -1,
    "print_legend": 0,
    "leak_check_at_exit": 0,
}


@dataclass(frozen=True)
class Workplace:
    """What the fuzzers of one shard have in common."""

    folder: TaskFolder
    shared: Path  # lasts from round to round
    scratch: Path
    task_map: TaskMap
    rss_limit_mb: int
    check_leaks: bool
    background: bool


@dataclass(frozen=True)
class Crash:
    data: bytes
    report: str
    was_loaded: bool  # rather than mutated


class Fuzzer:
    def __init__(self, workplace: Workplace, harness: Harness, binary: Path) -> None:
        self.harness = harness
        self.binary = binary
        self.running = False
        self.dozing = False  # it has a grant, but its input mostly waits, and so it needs no core of its own
        self.granted_at = self.active_at = time.monotonic()
        self._loading_seconds = 0.0
        self._prodded = False
        self._started = False
        self._counted = Usage()
        self._socket, far_end = socket.socketpair()
        self._log = _bounded_log()
        status_fd = os.memfd_create("status")
        os.ftruncate(status_fd, ctypes.sizeof(Status) + harness.max_len)
        self._memory = mmap.mmap(status_fd, 0)
        self.status = Status.from_buffer(self._memory)
        self.status.capacity = harness.max_len
        self.status.rss_limit_mb = workplace.rss_limit_mb
        self.status.malloc_limit_mb = MALLOC_LIMIT_MB
        self.status.check_leaks = workplace.check_leaks
        self._workplace = workplace
        self._far_fds = [far_end.detach(), status_fd]

    def fileno(self) -> int:
        return self._socket.fileno()

    @property
    def unspent_seconds(self) -> float:
        """Of its grant, as of the last `take_usage`."""
        return max(0.0, float(self.status.granted_seconds) - self._counted.cpu_seconds)

    def should_start_again(self, quiet_seconds: float) -> bool:
        """With the options for a stalled harness, once that has cost more than loading its corpus again will."""
        return not self.status.entropic and bool(self.status.loaded) and quiet_seconds > self._loading_seconds

    def grant(self, seconds: float, *, count_hits: bool) -> None:
        if not self._started:
            self.status.entropic = count_hits
        self.status.count_hits = count_hits and self.status.entropic
        self.status.granted_seconds = self._counted.cpu_seconds + seconds
        self.granted_at = self.active_at = time.monotonic()
        self.running, self.dozing = True, False
        if self._started:
            self._answer()
        else:
            self._start()

    def revoke(self) -> None:
        """It pauses after the current input."""
        self.status.granted_seconds = 0

    def carry_on(self) -> None:
        """After a crash, whose report must not be read as part of the next."""
        os.lseek(self._log, 0, os.SEEK_SET)
        self._answer()

    def next_event(self) -> Event:
        try:
            message = self._socket.recv(1)
        except ConnectionError:
            message = b""
        self.running = message == b"c"
        return "crashed" if message == b"c" else "paused" if message else "exited"

    def take_usage(self) -> Usage:
        """What it has done since the last call."""
        before, status = self._counted, self.status
        now = self._counted = Usage(max(status.cpu_seconds, before.cpu_seconds), status.executions, status.gain)
        if not status.loaded:
            self._loading_seconds = now.cpu_seconds
        if now != before:
            self.active_at, self._prodded = time.monotonic(), False
        return Usage(now.cpu_seconds - before.cpu_seconds, now.executions - before.executions, now.gain - before.gain)

    def crash(self) -> Crash:
        start = ctypes.sizeof(Status)
        return Crash(self._memory[start : start + self.status.size], self.last_words(), not self.status.mutated)

    def last_words(self) -> str:
        """The report, without what the library printed long before it."""
        text = os.pread(self._log, os.lseek(self._log, 0, os.SEEK_CUR), 0).decode(errors="replace")
        headline = HEADLINE.search(text)
        cut = text.rfind("\n", 0, headline.start()) + 1 if headline else len(text)
        return "".join(text[:cut].splitlines(keepends=True)[-LINES_BEFORE_REPORT:]) + text[cut:]

    def prod(self) -> None:
        """Have an input that waits for ever report where. If that was already tried in vain, kill it."""
        self._signal(signal.SIGKILL if self._prodded else signal.SIGALRM)
        self._prodded, self.active_at = True, time.monotonic()

    def is_asleep(self) -> bool:
        """Rather than waiting for a core. Its threads may still be at work."""
        try:
            return Path(f"/proc/{self.status.pid}/stat").read_bytes().rpartition(b")")[2].startswith(b" S")
        except OSError:
            return False

    def resident_mb(self) -> float:
        """Of the process that fuzzes, which shares most of its keeper's pages."""
        try:
            return int(Path(f"/proc/{self.status.pid}/statm").read_text().split()[1]) * mmap.PAGESIZE / 2**20
        except OSError:
            return 0

    def end(self) -> None:
        """It is asked to go first: only a keeper that reaps its worker passes that CPU on to the stage's record."""
        if self._started:
            self.revoke()
            with contextlib.suppress(OSError):
                self._socket.shutdown(socket.SHUT_WR)
                self._socket.settimeout(LEAVING_SECONDS)
                while self._socket.recv(1):
                    pass
            self._signal(signal.SIGKILL)
            _, status, usage = os.wait4(self._process.pid, 0)
            self._process.returncode = os.waitstatus_to_exitcode(status)
            if not self.status.pid:  # it ended before the runtime could count
                self.status.cpu_seconds = usage.ru_utime + usage.ru_stime
            self._started = False
        self.running = False

    def close(self) -> None:
        self.end()
        self._socket.close()
        os.close(self._log)

    def _answer(self) -> None:
        with contextlib.suppress(ConnectionError):  # it has died, which is the next event
            self._socket.send(b".")

    def _signal(self, number: int) -> None:
        if self._started:  # not yet reaped, so the group's id is still ours
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self._process.pid, number)

    def _start(self) -> None:
        workplace, harness = self._workplace, self.harness
        journal = workplace.shared / f"{hashlib.sha256(harness.format.encode()).hexdigest()[:16]}.journal"
        journal_fd = os.open(journal, os.O_RDWR | os.O_CREAT | os.O_APPEND, 0o644)
        fds = [*self._far_fds, workplace.task_map.fd, journal_fd]
        environment = sanitizer_environment(leaks=workplace.check_leaks, symbolize=False, **ASAN_OPTIONS)
        environment["HARROW_FUZZER"] = " ".join([*map(str, fds), PurePosixPath(harness.source).name])
        try:
            self._process = subprocess.Popen(
                self._command(),
                cwd=workplace.scratch,
                env=os.environ | environment | {"TMPDIR": str(workplace.scratch)},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=self._log,
                pass_fds=fds,
                process_group=0,
            )
            self._started = True
            if workplace.background:
                os.setpriority(os.PRIO_PROCESS, self._process.pid, min(os.nice(0) + BACKGROUND_NICENESS, 19))
        except OSError as error:  # shows as an exit, like any other failure to start
            os.write(self._log, str(error).encode())
        finally:
            for fd in [*self._far_fds, journal_fd]:
                os.close(fd)

    def _command(self) -> list[str]:
        folder, name = self._workplace.folder, self.harness.name
        corpus, dictionary = folder.corpus(name).absolute(), folder.dictionary(name).absolute()
        corpus.mkdir(parents=True, exist_ok=True)
        flags = [*LIBFUZZER_FLAGS, f"-max_len={self.harness.max_len}"]
        flags += STALLED_FLAGS if self.status.entropic else GAINING_FLAGS
        if dictionary.exists() and dictionary.stat().st_size:
            flags.append(f"-dict={dictionary}")
        return [str(self.binary.absolute()), *flags, str(corpus)]


def _bounded_log() -> int:
    """Cannot grow, whatever the library prints. Its writers rewind it, and its text ends at the file's position."""
    log = os.memfd_create("log", os.MFD_CLOEXEC | os.MFD_ALLOW_SEALING)
    os.ftruncate(log, LOG_BYTES)
    fcntl.fcntl(log, fcntl.F_ADD_SEALS, fcntl.F_SEAL_GROW)
    return log
