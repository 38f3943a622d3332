"""A task's coverage, brought up to date with its harnesses and their corpora."""

import logging
import os
import shutil
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path, PurePosixPath

import numpy as np

from stage_runner.context import StageContext
from stage_runner.contracts.coverage import CoverageTotals
from stage_runner.contracts.folder import TaskFolder
from stage_runner.contracts.harnesses import Harness, HarnessIndex
from stage_runner.contracts.library import LibraryBuild
from stage_runner.coverage.index import BranchIndex, Numbers
from stage_runner.coverage.replaying import Status, compile_runtime, link_replay_binary, replay, replay_binary
from stage_runner.coverage.store import BATCH, InputStore
from stage_runner.documents import load, load_or_empty
from stage_runner.seeds.corpus import input_names, read_input
from stage_runner.toolchain.archives import library_archive
from stage_runner.toolchain.sources import is_auxiliary

log = logging.getLogger(__name__)

SHARE_OF_STAGE = 0.7  # of its time; the rest is for whatever the stage does with the result
MOST_BATCH_BYTES = 32 << 20
MANY_CRASHES = 200


@dataclass
class Subject:
    """A harness whose coverage can be measured."""

    harness: Harness
    binary: Path
    store: InputStore
    waiting: int = 0  # inputs that there was no time to replay


class Measurement:
    """Only what is new costs time: inputs that were not replayed before, and harnesses that changed."""

    def __init__(self, folder: TaskFolder, *, cores: int = 1, seconds: float = 3600, is_final: bool = True) -> None:
        self.folder = folder
        self.build = load(folder.build_strategy, LibraryBuild)
        self.library_cpu_seconds = 0.0
        self.subjects: dict[str, Subject] = {}
        self.unmeasured: list[str] = []
        self._cores, self._is_final = cores, is_final
        self._deadline = time.monotonic() + seconds
        self._directory = folder.coverage / "inputs"
        self.index = BranchIndex.load(self._directory / "index.npz")

        harnesses = load_or_empty(folder.harness_index, HarnessIndex).harnesses
        harnesses = [harness for harness in harnesses if harness.status != "dropped"]
        self._not_library = {os.path.normpath(word) for each in harnesses for word in (each.source, *each.flags)}
        self._units = {os.path.normpath(unit.source) for unit in self.build.units}
        self._add_subjects(harnesses)
        with ThreadPoolExecutor(cores) as pool:
            list(pool.map(self._replay_new_inputs, self.subjects.values()))

    @classmethod
    def for_stage(cls, context: StageContext, *, is_final: bool = True) -> "Measurement":
        seconds = SHARE_OF_STAGE * context.seconds_left
        return cls(context.folder, cores=context.request.cores, seconds=seconds, is_final=is_final)

    @property
    def seconds_left(self) -> float:
        return self._deadline - time.monotonic()

    @property
    def inputs(self) -> int:
        return sum(len(subject.store.statuses) + subject.waiting for subject in self.subjects.values())

    def counts(self) -> Numbers:
        counts = np.zeros(self.index.counters, np.int64)
        for subject in self.subjects.values():
            counts += subject.store.counts(self.index)
        return counts

    def totals(self) -> CoverageTotals:
        return self.index.totals(self.counts())

    def repository_path(self, file: str) -> str:
        return file.removeprefix(f"{self.build.tree}/")

    def is_library_file(self, file: str) -> bool:
        inside = self.repository_path(file)
        included = inside != file and file not in self._not_library and not is_auxiliary(PurePosixPath(inside))
        return file in self._units or included

    def _add_subjects(self, harnesses: list[Harness]) -> None:
        binaries = {harness.name: replay_binary(self.folder, harness) for harness in harnesses}
        self._link([harness for harness in harnesses if not binaries[harness.name].exists()], binaries)
        for harness in harnesses:
            if not (binary := binaries[harness.name]).exists():
                self.unmeasured.append(harness.name)
                continue
            # The store's folder is made last: once it is there, the index has this binary's functions.
            if not (directory := self._directory / binary.name).exists():
                if (index := self.index.extended(binary, cache(self.is_library_file))) is not self.index:
                    self.index = index
                    index.save(self._directory / "index.npz")
                for earlier in self._directory.glob(f"{harness.name}.*/"):
                    shutil.rmtree(earlier)
                directory.mkdir(parents=True)
            self.subjects[harness.name] = Subject(harness, binary, InputStore(directory))

    def _link(self, harnesses: list[Harness], binaries: dict[str, Path]) -> None:
        if not harnesses:
            return
        before = sum(os.times()[2:4])
        library_archive(self.folder, self.build, "coverage", cores=self._cores, seconds=self.seconds_left)
        self.library_cpu_seconds = sum(os.times()[2:4]) - before
        compile_runtime(self.folder)

        def link(harness: Harness) -> None:
            link_replay_binary(self.folder, self.build, harness, binaries[harness.name], self.seconds_left)

        with ThreadPoolExecutor(self._cores) as pool:
            list(pool.map(link, harnesses))

    def _replay_new_inputs(self, subject: Subject) -> None:
        corpus = self.folder.corpus(subject.harness.name)
        present, statuses = input_names(corpus), subject.store.statuses
        pending = [name for name in present if name not in statuses]
        ended = Counter(map(statuses.get, present))
        while pending and self.seconds_left > 0:
            if not self._is_final and ended[Status.CRASHED] > max(MANY_CRASHES, ended[Status.FINISHED]):
                break  # each costs a fork and shows nothing, and the fuzzer will soon have set them aside
            batch: dict[str, bytes] = {}
            size = 0
            while pending and len(batch) < BATCH and size < MOST_BATCH_BYTES:
                if (data := read_input(corpus, name := pending.pop())) is not None:
                    batch[name] = data
                    size += len(data)
            runs = replay(subject.binary, self.index, list(batch.values()), self.seconds_left).executions
            names = list(batch)[: len(runs)]
            ended.update(run.status for run in runs)
            subject.store.add(self.index, names, [len(batch[name]) for name in names], runs)
            if len(runs) < len(batch):
                pending += list(batch)[len(runs) :]
                break
        subject.waiting = len(pending)
        if pending:
            log.warning("%d inputs of %s were not replayed", len(pending), subject.harness.name)
