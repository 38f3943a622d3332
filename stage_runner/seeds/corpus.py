"""A harness's corpus: a folder of inputs, each named by its SHA-1 as libFuzzer names them."""

import hashlib
import os
from collections.abc import Iterable
from pathlib import Path

from stage_runner.documents import write_atomically


def input_name(data: bytes) -> str:
    return hashlib.sha1(data, usedforsecurity=False).hexdigest()


def input_names(corpus: Path) -> list[str]:
    if not corpus.is_dir():
        return []
    return sorted(entry.name for entry in os.scandir(corpus) if not entry.name.startswith(".") and entry.is_file())


def read_input(corpus: Path, name: str) -> bytes | None:
    """None if it is gone: a running fuzzer replaces inputs with smaller ones."""
    try:
        return (corpus / name).read_bytes()
    except FileNotFoundError:
        return None


def add_inputs(corpus: Path, inputs: Iterable[bytes]) -> int:
    """Say how many were new."""
    corpus.mkdir(parents=True, exist_ok=True)
    added = 0
    for data in inputs:
        if not (path := corpus / input_name(data)).exists():
            write_atomically(path, data)
            added += 1
    return added
