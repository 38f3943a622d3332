"""`harrow export`: a task's harnesses, ready for OSS-Fuzz and ClusterFuzzLite."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from control_plane.cli import options
from control_plane.cli.connection import connect

if TYPE_CHECKING:
    from control_plane.cli.terminal import Piece

MAX_BYTES = 1 << 30
TO_DO = "# To do: "


def export(
    task: options.Task,
    to: Annotated[Path, typer.Option(metavar="DIR", help="A new or empty folder.")] = Path("harrow-export"),
    server: options.Server = None,
) -> None:
    """Write the best harnesses and corpora for OSS-Fuzz and ClusterFuzzLite."""
    import io
    from zipfile import ZipFile

    from control_plane.cli.terminal import output, print_table, say
    from control_plane.cli.wording import counted
    from stage_runner.contracts.base import ProblemError
    from stage_runner.contracts.folder import TaskFolder

    if to.exists() and (not to.is_dir() or any(to.iterdir())):
        raise ProblemError("conflict", f"{to} is there already, and is not an empty folder.", "Name another with --to.")
    with connect(server) as client:
        job = client.get(task)
        try:
            content = client.read_file(job.job_id, str(TaskFolder(Path()).export), 0, MAX_BYTES)
        except ProblemError as failure:
            if failure.problem.code != "not_found":
                raise
            message = f"Task {job.job_id} ({job.kind}, {job.status}) has nothing to export."
            raise ProblemError("conflict", message, "Name a finished fuzz task that wrote harnesses.") from None
    with ZipFile(io.BytesIO(content)) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
            raise ProblemError("export_too_large", f"The export unpacks to more than {MAX_BYTES >> 30} GB.")
        archive.extractall(to)
    for script in to.rglob("build.sh"):
        script.chmod(0o755)
    say(output, f"Exported {counted(len(list(to.glob('.clusterfuzzlite/*/inputs/*.options'))), 'fuzzer')}.")
    rows: list[list[Piece]] = []
    for project in to.glob("oss-fuzz/projects/*"):
        rows += [[("OSS-Fuzz", "dim"), f"Copy {project} into projects/ of a clone of OSS-Fuzz"], *_to_do(project)]
    own = to / ".clusterfuzzlite"
    rows += [[("ClusterFuzzLite", "dim"), f"Copy {own} to the top of the repository"], *_to_do(own)]
    print_table(["", ""], rows)


def _to_do(project: Path) -> "list[list[Piece]]":
    """What only the maintainer knows, as the templates mark it."""
    files = (path for name in ("Dockerfile", "project.yaml", "build.sh") for path in project.glob(name))
    lines = ((path.name, line) for path in files for line in path.read_text(errors="replace").splitlines())
    return [["", f"In its {name}, {line.removeprefix(TO_DO)}"] for name, line in lines if line.startswith(TO_DO)]
