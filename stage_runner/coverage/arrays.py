"""Files of named NumPy arrays."""

import io
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stage_runner.documents import write_atomically


def save_arrays(path: Path, **arrays: NDArray[Any]) -> None:
    content = io.BytesIO()
    # As numpy.savez_compressed writes it, but at a level that takes a fifth of the time.
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, array in {"schema_version": np.array(1), **arrays}.items():
            with archive.open(f"{name}.npy", "w") as member:
                np.save(member, array, allow_pickle=False)
    write_atomically(path, content.getvalue())


def load_arrays(path: Path, *names: str) -> dict[str, NDArray[Any]]:
    with np.load(path) as arrays:
        return {name: arrays[name] for name in names}
