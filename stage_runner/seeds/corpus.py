"""A harness's corpus: a folder of inputs, each named by its SHA-1 as libFuzzer names them."""

import hashlib
import os
from collections.abc import Iterable
from pathlib import Path


def input_name(data: bytes) -> str:
    return hashlib.sha1(data, usedforsecurity=False).hexdigest()


def input_names(corpus: Path) -> list[str]:
    if not corpus.is_dir():
        return []
    return sorted(entry.name for entry in os.scandir(corpus) if not entry.name.startswith(".") and entry.is_file())


def read_input(corpus: Path, name: str) -> bytes | None:
    """None if it is gone: a running fuzzer replaces inputs with smaller ones."""
    try:
        with open(f"{corpus}/{name}", "rb", buffering=0) as file:  # noqa: PTH123 - as in `add_inputs`
            return file.read()
    except FileNotFoundError:
        return None


def sample_inputs(corpus: Path, most: int) -> list[bytes]:
    """All of them, or as good a sample as any: names are hashes."""
    inputs = (read_input(corpus, name) for name in input_names(corpus)[:most])
    return [data for data in inputs if data is not None]


def add_inputs(corpus: Path, inputs: Iterable[bytes]) -> int:
    """Say how many were new."""
    corpus.mkdir(parents=True, exist_ok=True)
    added, partial = 0, corpus / f".{os.urandom(4).hex()}.partial"
    for data in inputs:
        # No Path for each: with tens of thousands of inputs, that would take longer than the file system.
        if not os.access(path := f"{corpus}/{input_name(data)}", os.F_OK):
            partial.write_bytes(data)
            os.rename(partial, path)  # noqa: PTH104
            added += 1
    return added
