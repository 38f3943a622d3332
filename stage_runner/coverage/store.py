"""The coverage of each input of one harness, in files of up to a thousand inputs that are written once."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from stage_runner.coverage.arrays import load_arrays, save_arrays
from stage_runner.coverage.index import BranchIndex, Flags, Numbers, Table
from stage_runner.coverage.replaying import Execution, Status

BATCH = 1000


@dataclass(frozen=True)
class Batch:
    names: Table
    sizes: Table
    statuses: Table
    microseconds: Table
    sides: Table  # a row of packed bits for each input

    def took(self, sides: Numbers) -> Flags:
        """A row for each input, and a column for each of those sides."""
        # Sides that were numbered after this batch was written lie beyond its rows.
        known = sides < 8 * self.sides.shape[1]
        taken = np.zeros((len(self.names), len(sides)), bool)
        taken[:, known] = self.sides[:, sides[known] >> 3] & (0x80 >> (sides[known] & 7)).astype(np.uint8) != 0
        return taken


class InputStore:
    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.statuses: dict[str, int] = {}
        self._counts = np.zeros(0, np.int64)
        for path in self._paths():
            self._include(**load_arrays(path, "names", "statuses", "counts"))

    @property
    def unknown(self) -> int:
        return sum(status != Status.FINISHED for status in self.statuses.values())

    def counts(self, index: BranchIndex) -> Numbers:
        """Each counter's sum over the inputs."""
        return np.pad(self._counts, (0, index.counters - len(self._counts)))

    def batches(self) -> Iterator[Batch]:
        for path in self._paths():
            yield Batch(**load_arrays(path, "names", "sizes", "statuses", "microseconds", "sides"))

    def add(self, index: BranchIndex, names: Sequence[str], sizes: Sequence[int], runs: Sequence[Execution]) -> None:
        if not runs:
            return
        counts = np.zeros(index.counters, np.int64)
        for run in runs:
            np.add.at(counts, run.counters, run.values.astype(np.int64))
        summary = {"names": np.array(names), "statuses": np.array([run.status for run in runs], np.uint8)}
        save_arrays(
            self.directory / f"{hashlib.sha256(summary['names'].tobytes()).hexdigest()[:16]}.npz",
            **summary,
            counts=counts,
            sizes=np.array(sizes, np.uint32),
            microseconds=np.array([run.microseconds for run in runs], np.uint32),
            sides=np.array([np.packbits(index.sides_taken(run.counters, run.values)) for run in runs]),
        )
        self._include(**summary, counts=counts)

    def _include(self, names: Table, statuses: Table, counts: Table) -> None:
        self.statuses.update(zip(names.tolist(), statuses.tolist(), strict=True))
        self._counts = np.pad(self._counts, (0, max(len(counts) - len(self._counts), 0)))
        self._counts[: len(counts)] += counts

    def _paths(self) -> list[Path]:
        return sorted(self.directory.glob("*.npz"))
