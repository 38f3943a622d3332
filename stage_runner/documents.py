"""Reading and writing a task's JSON files from inside a stage."""

import os
from pathlib import Path
from typing import TypeVar

from stage_runner.contracts.base import Model

M = TypeVar("M", bound=Model)


def load(path: Path, model: type[M]) -> M:
    return model.model_validate_json(path.read_bytes())


def load_or_empty(path: Path, model: type[M]) -> M:
    return load(path, model) if path.exists() else model()


def save(path: Path, document: Model) -> None:
    write_atomically(path, document.model_dump_json(indent=1).encode() + b"\n")


def write_atomically(path: Path, content: bytes) -> None:
    """A stage can be killed at any moment, and its readers must never see half a file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.urandom(4).hex()}.partial")
    partial.write_bytes(content)
    partial.replace(path)
