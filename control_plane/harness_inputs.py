"""What a `harness` task takes over from an earlier one."""

import zipfile
from pathlib import Path

from control_plane import untrusted
from stage_runner.contracts.base import ProblemError
from stage_runner.contracts.function import ARTIFACT_FILES, MANIFEST, MAX_ARTIFACT_BYTES, FunctionFolder


def pack_knowledge(directory: Path, packed: Path) -> None:
    """From a task's folder, or its knowledge/."""
    inside = Path() if (directory / MANIFEST).is_file() else FunctionFolder(Path()).knowledge
    if not (directory / inside / MANIFEST).is_file():
        message = f"{directory} holds no knowledge: it has no {MANIFEST}."
        raise ProblemError("bad_knowledge", message, "Give a harness task's folder, or its knowledge/.")
    with zipfile.ZipFile(packed, "w") as archive:
        for name in (MANIFEST, *ARTIFACT_FILES.values()):
            if (directory / inside / name).exists():
                with untrusted.open_file(directory, inside / name) as file:
                    archive.writestr(name, file.read(MAX_ARTIFACT_BYTES + 1))
