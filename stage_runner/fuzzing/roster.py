"""The harnesses of a round, kept up to date while other stages rebuild them."""

import contextlib
import shutil
from dataclasses import dataclass, field
from pathlib import Path

from stage_runner.contracts.folder import TaskFolder
from stage_runner.contracts.harnesses import Harness, HarnessIndex
from stage_runner.documents import load_or_empty, save
from stage_runner.fuzzing.aside import restore_seeds
from stage_runner.fuzzing.fuzzer import Fuzzer
from stage_runner.fuzzing.prospects import Prospect, Prospects

# Two processes of one harness repeat some of each other's work, and the second must first load the corpus.
TWIN_DISCOUNT, NEW_TWIN_DISCOUNT = 0.8, 0.4
MAX_FALSE_STARTS = 3
LIGHTEST_WEIGHT = 1e-3


@dataclass
class Entry:
    harness: Harness
    binary: Path
    prospect: Prospect
    fuzzers: list[Fuzzer] = field(default_factory=list)
    false_starts: int = 0  # in a row

    @property
    def paused(self) -> Fuzzer | None:
        return next((fuzzer for fuzzer in self.fuzzers if not fuzzer.running), None)

    @property
    def weight(self) -> float:
        return max(self.harness.weight, LIGHTEST_WEIGHT)


class Roster:
    def __init__(self, folder: TaskFolder, shared: Path) -> None:
        self._folder = folder
        self._path = shared / "prospects.json"
        self._pins = shared / "bin"
        self._prospects = load_or_empty(self._path, Prospects)
        shutil.rmtree(self._pins, ignore_errors=True)
        self.entries: dict[str, Entry] = {}

    def refresh(self) -> list[Fuzzer]:
        """Gives the fuzzers that are out of date."""
        known, self.entries = self.entries, {}
        for harness in load_or_empty(self._folder.harness_index, HarnessIndex).harnesses:
            # One that is being rebuilt is `written` for a moment, and its last binary is still good.
            if harness.status == "ready" or (harness.status == "written" and harness.name in self._prospects.harnesses):
                self.entries[harness.name] = self._entry(harness, known)
        return [fuzzer for entry in known.values() for fuzzer in entry.fuzzers]

    def best(self) -> Entry | None:
        usable = [entry for entry in self.entries.values() if entry.false_starts < MAX_FALSE_STARTS]
        usable = [entry for entry in usable if not any(each.running and each.dozing for each in entry.fuzzers)]
        return max(usable, key=self.promise, default=None)

    def promise(self, entry: Entry) -> float:
        average_weight = sum(other.weight for other in self.entries.values()) / len(self.entries)
        running = sum(fuzzer.running for fuzzer in entry.fuzzers)
        discount = TWIN_DISCOUNT if entry.paused else NEW_TWIN_DISCOUNT
        promised = sum(fuzzer.unspent_seconds for fuzzer in entry.fuzzers if fuzzer.running)
        return entry.prospect.rate(entry.weight / average_weight, promised) * discount**running

    def save(self) -> None:
        save(self._path, self._prospects)

    def _entry(self, harness: Harness, known: dict[str, Entry]) -> Entry:
        built = _stamp(self._folder.binary(harness.name))
        revision = f"{built} {_stamp(self._folder.dictionary(harness.name))}"
        prospect = self._prospects.harnesses.setdefault(harness.name, Prospect())
        if harness.name in known and prospect.revision == revision:
            known[harness.name].harness = harness
            return known.pop(harness.name)
        if prospect.revision and prospect.revision.split()[0] != built:
            restore_seeds(self._folder, harness.name)
        prospect.renew(revision)
        return Entry(harness, self._pin(harness.name, built), prospect)

    def _pin(self, name: str, built: str) -> Path:
        """A crash is symbolised against the binary that ran, whatever has been built since."""
        pinned = self._pins / built / name
        pinned.parent.mkdir(parents=True, exist_ok=True)
        with contextlib.suppress(FileExistsError, FileNotFoundError):  # a missing one shows as a failure to start
            try:
                pinned.hardlink_to(self._folder.binary(name))
            except PermissionError:  # some shared volumes have no hard links
                shutil.copy2(self._folder.binary(name), pinned)
        return pinned


def _stamp(path: Path) -> str:
    return str(path.stat().st_mtime_ns) if path.exists() else "none"
