"""One shard's round: hands out CPU in slices, takes in crashes, and knows when to stop."""

import logging
import math
import selectors
import time
from collections import defaultdict

from stage_runner.context import StageContext
from stage_runner.contracts.fuzzing import RunLedger, RunOutput, RunParams, RunSignal
from stage_runner.contracts.stage import StageProgress
from stage_runner.crashes.intake import record_crash
from stage_runner.documents import load_or_empty, save
from stage_runner.fuzzing.aside import seek_and_set_aside, set_aside
from stage_runner.fuzzing.fuzzer import Fuzzer, Workplace
from stage_runner.fuzzing.ledger import LEDGER
from stage_runner.fuzzing.roster import Entry, Roster
from stage_runner.fuzzing.status import Usage

PLATEAU_SECONDS = 30.0
IDLE_SECONDS = 10.0
FINALIZE_SECONDS = 3.0
POLL_SECONDS = 0.5
# A fuzzer sees that its grant is spent within two ticks of its timer, or once a fork or a leak check is over.
OVERRUN_SECONDS = 0.08
SHORTEST_GRANT = 0.02
# One that mostly waits gives up its core after this much wall time, however little CPU it has used.
LONGEST_TURN = 3.0
DOZING_SHARE = 0.2  # of a core
# A process that ends sooner than this has cost more in start-up than it gave.
SHORTEST_USEFUL_LIFE = 100  # executions
RESIDENT_SHARE = 0.4  # of the stage's memory, for fuzzers that are paused
SIGNAL_OF_CRASH: dict[str, RunSignal] = {"timeout": "run_timeout", "out-of-memory": "run_resource_exhaustion"}

log = logging.getLogger(__name__)


class Round:
    def __init__(self, context: StageContext, params: RunParams, workplace: Workplace) -> None:
        self._context = context
        self._params = params
        self._workplace = workplace
        self._ledger_path = context.folder.stage(context.request) / LEDGER
        self._ledger = load_or_empty(self._ledger_path, RunLedger)
        self._output = self._ledger.output
        self._output.cores = context.request.cores
        # What a killed try had granted may have been spent.
        self._output.cpu_seconds += self._ledger.granted_seconds
        self._roster = Roster(context.folder, workplace.shared)
        self._entries: dict[Fuzzer, Entry] = {}
        self._selector = selectors.DefaultSelector()
        # For each fuzzer that has met any: those that are still in its corpus, and their crashes.
        self._crashing_seeds: dict[Fuzzer, dict[bytes, str]] = defaultdict(dict)
        self._deadline = context.started + params.wall_seconds - context.request.seconds_spent
        self._grew_at = self._polled_at = time.monotonic()
        self._polled_executions = self._output.executions

    def fuzz(self) -> RunOutput:
        self._roster.refresh()
        try:
            while not self._is_over() and self._fill_cores():
                self._await_events(min(self._deadline, self._polled_at + POLL_SECONDS))
                if time.monotonic() >= self._polled_at + POLL_SECONDS:
                    self._poll()
            self._wind_up()
        finally:
            for fuzzer in list(self._entries):
                self._dismiss(fuzzer)
        self._publish()
        for name, entry in self._roster.entries.items():
            log.info("%s: %d executions in %.1f CPU s", name, entry.prospect.executions, entry.prospect.cpu_seconds)
        return self._output

    @property
    def _running(self) -> list[Fuzzer]:
        return [fuzzer for fuzzer in self._entries if fuzzer.running]

    @property
    def _granted_seconds(self) -> float:
        return sum(fuzzer.unspent_seconds + OVERRUN_SECONDS for fuzzer in self._running)

    def _is_over(self) -> bool:
        now = time.monotonic()
        if now - self._grew_at >= PLATEAU_SECONDS:
            self._signal("run_no_progress")
            if self._params.stop_at_plateau:
                return True
        return now >= self._deadline or (self._params.stop_at_crash and bool(self._output.new_crashes))

    def _fill_cores(self) -> bool:
        """False when nothing runs and nothing more can."""
        cores = self._context.request.cores
        while sum(not fuzzer.dozing for fuzzer in self._running) < cores and (entry := self._roster.best()):
            granted = self._granted_seconds
            budget = math.inf if self._params.cpu_seconds is None else self._params.cpu_seconds
            seconds = min(entry.prospect.slice_seconds, budget - self._output.cpu_seconds - granted - OVERRUN_SECONDS)
            if seconds < SHORTEST_GRANT:
                break
            if self._params.cpu_seconds is not None:
                self._save_ledger(granted + seconds + OVERRUN_SECONDS)
            self._fuzzer_for(entry).grant(seconds, count_hits=entry.prospect.counts_hits)
        return bool(self._running)

    def _fuzzer_for(self, entry: Entry) -> Fuzzer:
        """Were a fuzzer to begin counting hits with no new start, it would find anew what its corpus folder holds, and
        favour these ever longer inputs for being new."""
        prospect = entry.prospect
        while (paused := entry.paused) and prospect.counts_hits and paused.should_start_again(prospect.quiet_seconds):
            self._dismiss(paused)
        return paused or self._recruit(entry)

    def _recruit(self, entry: Entry) -> Fuzzer:
        self._make_room()
        fuzzer = Fuzzer(self._workplace, entry.harness, entry.binary)
        entry.fuzzers.append(fuzzer)
        self._entries[fuzzer] = entry
        self._selector.register(fuzzer, selectors.EVENT_READ, fuzzer)
        return fuzzer

    def _dismiss(self, fuzzer: Fuzzer) -> None:
        self._selector.unregister(fuzzer)
        fuzzer.close()
        self._count(fuzzer)
        self._entries.pop(fuzzer).fuzzers.remove(fuzzer)
        seek_and_set_aside(self._context.folder, fuzzer.harness, self._crashing_seeds.pop(fuzzer, {}))

    def _make_room(self) -> None:
        paused = {fuzzer: fuzzer.resident_mb() for fuzzer in self._entries if not fuzzer.running}
        while sum(paused.values()) > RESIDENT_SHARE * self._context.request.memory_mb:
            victim = min(paused, key=lambda fuzzer: self._roster.promise(self._entries[fuzzer]) / (paused[fuzzer] + 1))
            del paused[victim]
            self._dismiss(victim)

    def _await_events(self, until: float) -> None:
        for key, _ in self._selector.select(max(0, until - time.monotonic())):
            fuzzer: Fuzzer = key.data
            event = fuzzer.next_event()
            self._count(fuzzer)
            if event == "crashed":
                self._take_in_crash(fuzzer)
                fuzzer.carry_on()
            elif event == "exited":
                self._bury(fuzzer)

    def _count(self, fuzzer: Fuzzer) -> Usage:
        usage = fuzzer.take_usage()
        self._entries[fuzzer].prospect.record(usage, loading=not fuzzer.status.loaded)
        self._output.cpu_seconds += usage.cpu_seconds
        self._output.executions += usage.executions
        self._output.first_execution_at = self._output.first_execution_at or fuzzer.status.first_execution_at or None
        return usage

    def _take_in_crash(self, fuzzer: Fuzzer) -> None:
        crash, name = fuzzer.crash(), fuzzer.harness.name
        if "LeakSanitizer has encountered a fatal error" in crash.report:
            fuzzer.status.check_leaks = False
            return
        sighting = record_crash(self._context.folder, name, fuzzer.binary, crash.data, crash.report)
        if crash.was_loaded:
            sought = self._crashing_seeds[fuzzer]
            if not set_aside(self._context.folder, fuzzer.harness, crash.data, sighting.id):
                sought[crash.data] = sighting.id
        if signal := SIGNAL_OF_CRASH.get(sighting.crash_type):
            self._signal(signal)
        if sighting.new and sighting.id not in self._output.new_crashes:
            log.info("%s: new %s, %s", name, sighting.crash_type, sighting.id)
            self._output.new_crashes.append(sighting.id)
            self._save_ledger(self._ledger.granted_seconds)

    def _bury(self, fuzzer: Fuzzer) -> None:
        """The keeper itself has gone: it could not start, could not fork, or crashed on an input that once passed."""
        entry = self._entries[fuzzer]
        fuzzer.end()
        if fuzzer.status.executing:
            self._take_in_crash(fuzzer)
        else:
            log.warning("%s ended: %s", fuzzer.harness.name, fuzzer.last_words()[-2000:].strip() or "no output")
        false_start = fuzzer.status.executions < SHORTEST_USEFUL_LIFE and fuzzer not in self._crashing_seeds
        entry.false_starts = entry.false_starts + 1 if false_start else 0
        self._dismiss(fuzzer)

    def _poll(self) -> None:
        now = time.monotonic()
        for fuzzer in self._running:
            is_slack = self._count(fuzzer).cpu_seconds < DOZING_SHARE * (now - max(self._polled_at, fuzzer.granted_at))
            fuzzer.dozing = is_slack and fuzzer.is_asleep()
            if now - fuzzer.granted_at > LONGEST_TURN:
                fuzzer.revoke()
            if now - fuzzer.active_at > IDLE_SECONDS:
                self._signal("run_idle_timeout")
                fuzzer.prod()
        for outdated in self._roster.refresh():
            self._dismiss(outdated)
            self._grew_at = now
        self._make_room()
        self._publish()

    def _wind_up(self) -> None:
        """Fuzzers pause between inputs, so that none is killed while it writes to its corpus."""
        deadline = time.monotonic() + FINALIZE_SECONDS
        for fuzzer in self._running:
            fuzzer.revoke()
        while self._running and time.monotonic() < deadline:
            self._await_events(deadline)
        if self._running:
            self._signal("run_finalize_timeout")

    def _signal(self, signal: RunSignal) -> None:
        if signal not in self._output.signals:
            log.info("Signal: %s", signal)
            self._output.signals.append(signal)

    def _publish(self) -> None:
        now, output = time.monotonic(), self._output
        if self._workplace.task_map.edges > output.edges:
            output.edges, self._grew_at = self._workplace.task_map.edges, now
        names = sorted({fuzzer.harness.name for fuzzer in self._running})
        progress = StageProgress(
            message=f"Round {self._params.round}" + (f": {', '.join(names)}" if names else ""),
            executions=output.executions,
            executions_per_second=(output.executions - self._polled_executions) / max(now - self._polled_at, 1e-3),
            fuzz_cpu_seconds=output.cpu_seconds,
            edges=output.edges,
            crashes=len(output.new_crashes),
        )
        self._polled_at, self._polled_executions = now, output.executions
        self._context.report(progress)
        self._save_ledger(self._granted_seconds)
        self._roster.save()

    def _save_ledger(self, granted_seconds: float) -> None:
        self._ledger.granted_seconds = granted_seconds
        save(self._ledger_path, self._ledger)
