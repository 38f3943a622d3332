"""Trying candidate inputs within a CPU budget. One is kept only if it takes a branch that its harness has not."""

import logging
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from stage_runner.coverage.index import Flags
from stage_runner.coverage.measurement import Measurement
from stage_runner.coverage.replaying import Replay, Status, replay
from stage_runner.seeds.corpus import add_inputs

log = logging.getLogger(__name__)

BATCH = 4000
MOST_CRASHING_SEEDS = 2  # of a harness
# A seed that is slower than this would cost the fuzzer more than it brings.
HANG_MILLISECONDS = 100


@dataclass(frozen=True)
class Kept:
    data: bytes
    opened: list[int]  # sides that no harness had taken


class Trials:
    def __init__(self, measurement: Measurement, cpu_seconds: float) -> None:
        self.measurement = measurement
        index = self.index = measurement.index
        self.taken = index.sides_of(measurement.counts())
        self.taken_by: dict[str, Flags] = {
            name: index.sides_of(subject.store.counts(index)) for name, subject in measurement.subjects.items()
        }
        self.seeds: Counter[str] = Counter()
        self.executions = 0
        self.cpu_seconds = 0.0
        self.most_cpu_seconds = cpu_seconds
        self._crashes: Counter[str] = Counter()

    @property
    def is_over(self) -> bool:
        return self.cpu_seconds >= self.most_cpu_seconds or self.measurement.seconds_left <= 0

    @property
    def branches_covered(self) -> int:
        return self.index.branches_covered(self.taken)

    def run(self, harness: str, inputs: list[bytes], share: float = 1, *, collect_outputs: bool = False) -> Replay:
        """With at most that `share` of the CPU that is left."""
        if self.is_over:
            return Replay()
        ran = replay(
            self.measurement.subjects[harness].binary,
            self.index,
            inputs,
            self.measurement.seconds_left,
            cpu_seconds=share * (self.most_cpu_seconds - self.cpu_seconds),
            hang_milliseconds=HANG_MILLISECONDS,
            collect_outputs=collect_outputs,
        )
        self.executions += len(ran.executions)
        self.cpu_seconds += ran.cpu_seconds
        return ran

    def keep_useful(self, kind: str, harness: str, candidates: Iterable[bytes], share: float = 0.5) -> list[Kept]:
        inputs, own = list(dict.fromkeys(candidates)), self.taken_by[harness]
        corpus = self.measurement.folder.corpus(harness)
        spent = self.cpu_seconds
        kept = []
        for start in range(0, len(inputs), BATCH):
            batch = inputs[start : start + BATCH]
            detector = self.index.detector_of(~own)
            for data, run in zip(batch, self.run(harness, batch, share).executions, strict=False):
                if run.status == Status.CRASHED and self._crashes[harness] < MOST_CRASHING_SEEDS:
                    # It may have found a bug. In the corpus, the next round meets and reports it.
                    self._crashes[harness] += add_inputs(corpus, [data])
                elif detector[run.counters] @ run.values:
                    new = self.index.sides_taken(run.counters, run.values) & ~own
                    if new.any():
                        kept.append(Kept(data, np.flatnonzero(new & ~self.taken).tolist()))
                        own |= new
                        self.taken |= new
        self.seeds[kind] += add_inputs(corpus, (one.data for one in kept))
        if inputs:
            figures = len(kept), len(inputs), kind, sum(len(one.opened) for one in kept), self.cpu_seconds - spent
            log.info("%s: kept %d of %d %s seeds, for %d new branches in %.2f CPU s", harness, *figures)
        return kept
