"""Per-input replay against a process, llvm-profdata and llvm-cov export for each input.

    python -m benchmarks.replay_speed TASK_FOLDER --inputs 2000

Works on a copy of a finished fuzz task, with the harness that has the largest corpus. A corpus that is too small is
filled up with variants of its inputs. Both sides start from a linked binary.
"""

import argparse
import itertools
import os
import random
import resource
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from benchmarks.llvm_reference import Reference, sides_by_replay
from stage_runner.contracts.folder import TaskFolder
from stage_runner.contracts.harnesses import Harness, HarnessIndex
from stage_runner.coverage.frontier import write_frontier
from stage_runner.coverage.measurement import Measurement
from stage_runner.coverage.replaying import Status
from stage_runner.documents import load, save
from stage_runner.seeds.corpus import add_inputs, input_names


@contextmanager
def timed(spent: dict[str, float], what: str) -> Iterator[None]:
    cpu, wall = sum(os.times()[:4]), time.monotonic()
    yield
    spent[what] = sum(os.times()[:4]) - cpu
    print(f"{what}: {spent[what]:.2f} CPU s, {time.monotonic() - wall:.2f} s at load {os.getloadavg()[0]:.1f}")


def filled_up(originals: list[bytes], count: int) -> set[bytes]:
    chance = random.Random(0)
    inputs = set(originals[:count])
    while len(inputs) < count:
        data = chance.choice(originals)
        at = chance.randrange(len(data) + 1)
        inputs.add(data[:at] + chance.randbytes(1) + data[at + 1 :])
    return inputs


def copy_with_one_harness(task: TaskFolder, copy: TaskFolder) -> tuple[Harness, list[bytes]]:
    harness = max(load(task.harness_index, HarnessIndex).ready, key=lambda one: len(input_names(task.corpus(one.name))))
    shutil.copytree(task.root, copy.root, symlinks=True)
    for directory in (copy.corpus(harness.name), copy.coverage):
        shutil.rmtree(directory)
    save(copy.harness_index, HarnessIndex(harnesses=[harness]))
    corpus = task.corpus(harness.name)
    return harness, [(corpus / name).read_bytes() for name in input_names(corpus)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("task_folder", type=Path)
    parser.add_argument("--inputs", type=int, default=2000)
    parser.add_argument("--compare", type=int, help="inputs to measure the ordinary way; default: all")
    options = parser.parse_args()
    spent: dict[str, float] = {}
    with tempfile.TemporaryDirectory() as scratch:
        folder = TaskFolder(Path(scratch, "task"))
        harness, originals = copy_with_one_harness(TaskFolder(options.task_folder), folder)
        Measurement(folder)
        add_inputs(folder.corpus(harness.name), filled_up(originals, options.inputs))
        print(f"{options.inputs} inputs of {harness.name}, {min(len(originals), options.inputs)} from its corpus")
        with timed(spent, "Replay"):
            measured = Measurement(folder)
        with timed(spent, "Again, with nothing new"):
            Measurement(folder)
        with timed(spent, "Frontier"):
            write_frontier(measured)
        size = sum(path.stat().st_size for path in (folder.coverage / "inputs").rglob("*.npz"))
        print(
            f"{size / 2**20:.1f} MB stored, peak memory {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10} MB"
        )
        if options.compare != 0:
            ratio = compare(measured, harness, options.compare) / (spent["Replay"] / options.inputs)
            print(f"Replay is {ratio:.0f}x as fast")


def compare(measured: Measurement, harness: Harness, count: int | None) -> float:
    """CPU seconds for an input the ordinary way. Only the three programs' time counts, not reading what they print."""
    reference = Reference(measured.folder, measured.build, harness)
    finished = (
        (name, row)
        for batch in measured.subjects[harness.name].store.batches()
        for name, status, row in zip(batch.names, batch.statuses, batch.sides, strict=True)
        if status == Status.FINISHED
    )
    before = sum(os.times()[2:4])
    agree = [
        reference.sides_taken(reference.export(measured.folder.corpus(harness.name) / name))
        == sides_by_replay(measured.index, np.unpackbits(row).astype(bool))
        for name, row in itertools.islice(finished, count)
    ]
    each = (sum(os.times()[2:4]) - before) / len(agree)
    print(f"The ordinary way: {1000 * each:.0f} CPU ms an input; the same branches for {sum(agree)} of {len(agree)}")
    return each


if __name__ == "__main__":
    main()
