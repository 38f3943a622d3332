"""Making one archive of local source, for a server that cannot see this machine."""

import subprocess
import tarfile
from pathlib import Path

from control_plane.output import OutputFolder
from control_plane.service import sources
from control_plane.settings import Settings
from stage_runner.contracts.base import ProblemError
from stage_runner.contracts.folder import TaskFolder
from stage_runner.contracts.source import PLACED_NAME


def pack(path: Path, ref: str | None, scratch: Path, settings: Settings) -> Path:
    """It holds the files that a local task would have seen."""
    if path.is_file() and not ref:
        return path
    folder = TaskFolder(scratch)
    folder.inputs.mkdir()
    folder.source.mkdir()
    sources.place(sources.locate(str(path), OutputFolder(settings.output)), ref, folder, settings, None)
    if (mirror := folder.inputs / PLACED_NAME).exists():
        _check_out(mirror, ref or "HEAD", folder.source)
    archive = scratch / "source.tar.gz"
    with tarfile.open(archive, "w:gz", compresslevel=1) as tar:
        tar.add(folder.source, "source")
    return archive


def _check_out(mirror: Path, ref: str, destination: Path) -> None:
    command = ["git", f"--git-dir={mirror}", f"--work-tree={destination}", "read-tree", "--reset", "-u", "--", ref]
    if subprocess.run(command, capture_output=True).returncode:
        raise ProblemError("bad_ref", f"The repository has no branch, tag or commit {ref!r}.", "Check --ref.")
    if (destination / ".gitmodules").exists():
        message = "A local repository's submodules cannot be sent to a server by ref."
        raise ProblemError("bad_ref", message, "Check the ref out and leave out --ref, or give the repository's URL.")
