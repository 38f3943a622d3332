"""Seeds that crash a harness wait outside its corpus until it is rebuilt."""

from pathlib import Path

from stage_runner.contracts.folder import TaskFolder
from stage_runner.contracts.harnesses import Harness
from stage_runner.seeds.corpus import input_name, input_names, read_input


def aside_folder(folder: TaskFolder, harness: str) -> Path:
    return folder.work / "fuzzing" / "aside" / harness


def set_aside(folder: TaskFolder, harness: Harness, crashing: set[bytes]) -> None:
    corpus = folder.corpus(harness.name)
    aside = aside_folder(folder, harness.name)
    unplaced = {data for data in crashing if data and not _move(corpus, aside, input_name(data))}
    # A seed may have any name, and libFuzzer executes only the start of a long one.
    for name in input_names(corpus) if unplaced else []:
        if (read_input(corpus, name) or b"")[: harness.max_len] in unplaced:
            _move(corpus, aside, name)


def restore_seeds(folder: TaskFolder, harness: str) -> None:
    aside = aside_folder(folder, harness)
    for name in input_names(aside):
        _move(aside, folder.corpus(harness), name)


def _move(source: Path, destination: Path, name: str) -> bool:
    destination.mkdir(parents=True, exist_ok=True)
    try:
        (source / name).replace(destination / name)
    except FileNotFoundError:
        return False
    return True
