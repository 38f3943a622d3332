"""Running an input again. Whether it ran and whether it crashed are separate answers."""

import contextlib
import os
import re
import select
import signal
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import psutil

from stage_runner.contracts.crashes import Signature, Trace
from stage_runner.crashes.signature import culprit, plain_name, signature_of
from stage_runner.crashes.sources import Sources
from stage_runner.toolchain.process import run_bounded
from stage_runner.toolchain.sanitizers import sanitizer_environment

MEMORY_LIMIT_MB = 2048
# Filling memory is slow, so a lower limit serves for an input that is known to fill it bit by bit.
FILLING_LIMIT_MB = 512
# libFuzzer objects to a huge block only once ASan has prepared it, which can take so long that it looks like a hang.
REFUSING: dict[str, str | int] = {"allocator_may_return_null": 0, "max_allocation_size_mb": MEMORY_LIMIT_MB - 1}
# A program that sleeps or waits spends no CPU, but is stuck all the same.
IDLE_STATES = (psutil.STATUS_SLEEPING, psutil.STATUS_STOPPED)
POLL_SECONDS = 0.02
STARTED = re.compile(r"^Running: (\d+)$", re.MULTILINE)


class OutOfTimeError(Exception):
    """An experiment has spent its allowance. It must not pass for a crash that was cured."""


@dataclass(frozen=True)
class Replay:
    ran: bool
    output: str
    cpu_seconds: float
    position: int = 0  # of the last input that was started
    trace: Trace | None = None
    signature: Signature | None = None


@dataclass
class Replayer:
    """Runs one binary, for one kind of crash."""

    sources: Sources
    binary: Path
    expected: Trace
    deadline: float  # by time.monotonic()
    cpu_spent: float = 0
    cpu_limit: float = 5  # for each run
    asan_options: Mapping[str, str | int] = field(default_factory=dict)

    def run(self, *inputs: bytes, cpu_limit: float | None = None, traced: bool = False) -> Replay:
        """One process takes the inputs in turn until one crashes, so those that do not cost next to nothing."""
        # A pointer left on the stack can hide a leak until the next run has overwritten it.
        times = 2 if self.expected.family == "leak" else 1
        with tempfile.TemporaryDirectory() as scratch:
            for position, data in enumerate(inputs):
                Path(scratch, str(position)).write_bytes(data)
            limits = [f"-rss_limit_mb={self._memory_limit()}", "-timeout=0"]
            # With one input the check at exit is enough. libFuzzer's own would cost more, and make the calls again.
            limits += ["-detect_leaks=0"] * (len(inputs) == 1)
            environment = {"FUZZ_TRACE": "1"} if traced else {}
            arguments = [*limits, *(str(position) for position in range(len(inputs)) for _ in range(times))]
            return self._execute(arguments, Path(scratch), cpu_limit, environment, takes_files=True)

    def screen(
        self, inputs: Sequence[bytes], is_wanted: Callable[[Replay], bool], cpu_limit: float | None = None
    ) -> list[bool]:
        """Of each input, up to the first that crashes, whether it gives the wanted crash. Empty if none could run."""
        replay = self.run(*inputs, cpu_limit=cpu_limit)
        if replay.trace is None:
            return [False] * len(inputs) if replay.ran else []
        # The time limit is that of one input, so a batch that meets it says nothing of its last. Where a hang is what
        # is wanted, a second try would double the cost of every step; the caller runs the result alone.
        is_open = replay.position > 0 and replay.trace.family == "timeout" != self.expected.family
        return [False] * replay.position + ([] if is_open else [is_wanted(replay)])

    def run_program(self, cpu_limit: float | None = None) -> Replay:
        """For a binary with its input built in."""
        with tempfile.TemporaryDirectory() as scratch:
            return self._execute([], Path(scratch), cpu_limit, {}, takes_files=False)

    def resembles(self, replay: Replay) -> bool:
        """The expected crash, allowing for another build, which may lay a statement out on another line."""
        seen, expected = replay.trace, self.expected
        if seen is None or seen.family != expected.family:
            return False
        if seen.family == "timeout" or not (seen.stack and expected.stack):
            return True
        if replay.signature == signature_of(expected, self.sources):
            return True
        here, there = culprit(seen, self.sources), culprit(expected, self.sources)
        return bool(here and there and plain_name(here.function) == plain_name(there.function))

    def _memory_limit(self) -> int:
        is_filling = self.expected.family == "out-of-memory" and not self.expected.size
        return FILLING_LIMIT_MB if is_filling else MEMORY_LIMIT_MB

    def _execute(
        self,
        arguments: Sequence[str],
        scratch: Path,
        cpu_limit: float | None,
        environment: Mapping[str, str],
        takes_files: bool,
    ) -> Replay:
        if (seconds := self.deadline - time.monotonic()) <= 0:
            raise OutOfTimeError
        watch = _Watch(cpu_limit or self.cpu_limit)
        is_one_request = self.expected.family == "out-of-memory" and bool(self.expected.size)
        options = {**(REFUSING if is_one_request else {}), **self.asan_options}
        variables = sanitizer_environment(leaks=self.expected.family == "leak", symbolize=False, **options)
        variables |= {"LSAN_OPTIONS": "report_objects=1", **environment}
        try:
            done = run_bounded([self.binary, *arguments], seconds=seconds, cwd=scratch, env=variables, watch=watch)
        except OSError as error:
            return Replay(False, str(error), 0)
        self.cpu_spent += done.cpu_seconds
        if done.timed_out:
            raise OutOfTimeError
        started = STARTED.findall(done.text)
        position = int(started[-1]) if started else 0
        if done.ok:
            return Replay(bool(started) or not takes_files, done.text, done.cpu_seconds, position)
        trace = self.sources.read_trace(done.text, self.binary)
        if is_one_request and trace.crash_type == "allocation-size-too-big":
            trace.crash_type = self.expected.crash_type
        if watch.fired and trace.family in ("abort", "unparsed"):
            message = f"still running after {watch.limit:g} s"
            trace = Trace(crash_type="timeout", family="timeout", message=message, stack=trace.stack)
        if trace.family == "unparsed" and takes_files and not started:
            return Replay(False, done.text, done.cpu_seconds)
        return Replay(True, done.text, done.cpu_seconds, position, trace, signature_of(trace, self.sources))


@dataclass
class _Watch:
    """Limits CPU rather than wall time, so that a busy machine makes no hang. ASan prints the stack on SIGABRT."""

    limit: float
    fired: bool = False

    def __call__(self, pid: int) -> None:
        process, idle = psutil.Process(pid), 0.0
        with os.fdopen(os.pidfd_open(pid), "rb") as exit_notice, contextlib.suppress(psutil.NoSuchProcess):
            while not select.select([exit_notice], [], [], POLL_SECONDS)[0]:
                idle += POLL_SECONDS * (process.status() in IDLE_STATES)
                spent = sum(process.cpu_times()[:2]) + max(0, idle - 1)
                if spent >= self.limit + 2:
                    process.kill()
                elif spent >= self.limit and not self.fired:
                    self.fired = True
                    process.send_signal(signal.SIGABRT)
