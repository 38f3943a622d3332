"""Seeds that crash a harness wait outside its corpus until it is rebuilt, in a folder for each crash."""

from pathlib import Path

from stage_runner.contracts.folder import TaskFolder
from stage_runner.contracts.harnesses import Harness
from stage_runner.crashes.store import CrashFolder
from stage_runner.seeds.corpus import input_name, input_names, read_input


def aside_folder(folder: TaskFolder, harness: str) -> Path:
    return folder.work / "fuzzing" / "aside" / harness


def set_aside(folder: TaskFolder, harness: Harness, data: bytes, crash: str) -> bool:
    """At once, so that no other fuzzer loads it. False if it is not under the name that libFuzzer would give it."""
    place, name = aside_folder(folder, harness.name) / crash, input_name(data)
    return not data or _move(folder.corpus(harness.name), place, name) or (place / name).exists()


def seek_and_set_aside(folder: TaskFolder, harness: Harness, crash_of: dict[bytes, str]) -> None:
    """A seed may have any name, and libFuzzer executes only the start of a long one."""
    corpus = folder.corpus(harness.name)
    for name in input_names(corpus) if crash_of else []:
        if crash := crash_of.get((read_input(corpus, name) or b"")[: harness.max_len]):
            _move(corpus, aside_folder(folder, harness.name) / crash, name)


def count_aside(folder: TaskFolder, harness: str) -> int:
    return sum(len(input_names(place)) for place in aside_folder(folder, harness).glob("*/"))


def restore_seeds(folder: TaskFolder, harness: str) -> None:
    """Those that meet a real bug stay: no change to a harness mends the library."""
    aside = aside_folder(folder, harness)
    for place in [aside, *(each for each in aside.glob("*/") if not CrashFolder.of(folder, each.name).is_settled())]:
        for name in input_names(place):
            _move(place, folder.corpus(harness), name)


def _move(source: Path, destination: Path, name: str) -> bool:
    destination.mkdir(parents=True, exist_ok=True)
    try:
        (source / name).replace(destination / name)
    except FileNotFoundError:
        return False
    return True
