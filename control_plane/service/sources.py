"""What a `code_url` names, and placing local source in a task's folder. The user's own files are only ever read."""

import os
import re
import shutil
import stat
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote, urlsplit

from control_plane import untrusted
from control_plane.output import UPLOAD, OutputFolder
from control_plane.settings import Settings
from stage_runner.contracts.base import ProblemError
from stage_runner.contracts.folder import TaskFolder
from stage_runner.contracts.source import ORIGIN_FILE, PLACED_NAME, GitAddress, SourceBudget, SourceOrigin

ARCHIVE_SUFFIX = re.compile(r"(\.orig)?\.(tar(\.\w{2,4})?|tgz|tbz2?|txz|zip)$", re.IGNORECASE)
VERSION_SUFFIX = re.compile(r"[-_]v?\d+\.\d[\w.+~-]*$")
NAMELESS = re.compile(r"|v?\d[\d.]*|main|master|src|source|archive|download", re.IGNORECASE)  # as forges name downloads
VERSION_CONTROL = {".git", ".hg", ".svn"}


@dataclass(frozen=True)
class Source:
    code_url: str  # without credentials
    repository: str
    path: Path | None = None
    credentials: str | None = None


def locate(code_url: str, output: OutputFolder) -> Source:
    if upload := UPLOAD.fullmatch(code_url):
        if (file := output.upload(upload[1])) is None:
            raise ProblemError("bad_source", f"There is no upload {upload[1]}.", "Upload the archive again.")
        return Source(code_url, repository_of(str(file)), file)
    if path := local_path(code_url):
        if not os.path.exists(path):  # noqa: PTH110 - Path.exists raises on a name that is too long
            raise ProblemError("bad_source", f"{path} does not exist.", "Give a folder, a git URL or a source archive.")
        return Source(str(path), repository_of(str(path)), path)
    address = GitAddress.parse(code_url)
    assert address
    if ARCHIVE_SUFFIX.search(address.path):
        raise ProblemError("bad_url", f"{address.url} is an archive.", "Download it, and give the file's path.")
    return Source(address.url, address.repository, credentials=address.credentials)


def local_path(code_url: str) -> Path | None:
    """None for a git URL."""
    if code_url.startswith("file://"):
        code_url = unquote(urlsplit(code_url).path)
    elif not os.path.lexists(code_url) and GitAddress.parse(code_url):
        return None
    return Path(os.path.realpath(os.path.expanduser(code_url)))  # noqa: PTH111 - Path raises on an unknown user


def repository_of(code_url: str) -> str:
    """A checkout is the same repository as its origin, and an archive the same as its other versions."""
    path = local_path(code_url)
    if path is None:
        address = GitAddress.parse(code_url)
        assert address
        return address.repository
    if not path.is_dir():
        name = VERSION_SUFFIX.sub("", ARCHIVE_SUFFIX.sub("", path.name))
        return str(path) if NAMELESS.fullmatch(name) else name
    if (remote := _remote(path)) and _commit(path):
        return f"{remote.repository}/{_git(path, 'rev-parse', '--show-prefix') or ''}".rstrip("/")
    return str(path)


def place(
    source: Source,
    ref: str | None,
    folder: TaskFolder,
    settings: Settings,
    private_hosts: list[str] | None,
    earlier: TaskFolder | None = None,
) -> None:
    """A snapshot, so that a queued task sees the files as they were when it was submitted."""
    budget = SourceBudget(max_bytes=settings.max_source_mb << 20, max_files=settings.max_source_files)
    origin = SourceOrigin(form="url", private_hosts=private_hosts, budget=budget)
    path, placed = source.path, folder.inputs / PLACED_NAME
    if path is None:
        pass
    elif path.is_dir() and (ref or ((path / "HEAD").is_file() and (path / "objects").is_dir())):
        remote = _remote(path)
        origin.form, origin.remote = "repository", remote.url if remote else None
        if _git(path, "clone", "--quiet", "--mirror", "--no-local", ".", str(placed)) is None:
            message = f"{path} is not the top folder of a git repository that can be read, so it has no refs."
            raise ProblemError("bad_ref", message, "Leave out --ref to use the files as they are.")
    elif ref:
        raise ProblemError("bad_ref", f"{path.name} is an archive, which has no refs.", "Leave out --ref.")
    elif path.is_dir():
        origin.form, origin.commit = "folder", _commit(path)
        ours = {settings.home.resolve(), settings.output.resolve()}
        _copy_folder(path, folder.source, budget.model_copy(), ours, earlier)
    elif path.is_file():
        origin.form = "archive"
        budget.model_copy().spend(path.stat().st_size)
        shutil.copyfile(path, placed)
    else:
        raise ProblemError("bad_source", f"{path} is neither a folder nor a file.")
    untrusted.write_document(folder.inputs, Path(ORIGIN_FILE), origin)


def place_file(named: str, destination: Path, settings: Settings) -> None:
    """An input besides the source: a local file or an upload."""
    upload = UPLOAD.fullmatch(named)
    path = OutputFolder(settings.output).upload(upload[1]) if upload else local_path(named)
    if path is None or not os.path.isfile(path):  # noqa: PTH113 - Path.is_file raises on a name that is too long
        raise ProblemError("bad_input", f"{path or named} is neither a file nor an upload.", "Check the path.")
    SourceBudget(max_bytes=settings.max_source_mb << 20, max_files=1).spend(path.stat().st_size)
    shutil.copyfile(path, destination)


def _copy_folder(
    root: Path, destination: Path, budget: SourceBudget, ours: set[Path], earlier: TaskFolder | None
) -> None:
    """Everything is counted before anything is copied, so that a wrong folder is refused quickly.

    Paths are plain strings here: on a tree the size of Linux, pathlib would take longer than the file system.
    """
    entries: list[tuple[str, os.stat_result]] = []
    pending, skipped, top = [str(root)], {*map(str, ours), str(destination.parent)}, len(str(root))
    while pending:
        for entry in os.scandir(pending.pop()):
            if entry.name in VERSION_CONTROL or entry.path in skipped:
                continue
            status = entry.stat(follow_symlinks=False)
            budget.spend(status.st_size)
            entries.append((entry.path, status))
            if stat.S_ISDIR(status.st_mode):
                pending.append(entry.path)
    snapshot, taken_at = _snapshot_of(earlier)
    for path, status in entries:
        copy = f"{destination}/{path[top:]}"
        if stat.S_ISDIR(status.st_mode):
            Path(copy).mkdir()
        elif stat.S_ISREG(status.st_mode):
            if status.st_ctime_ns < taken_at and _link_if_same(f"{snapshot}/{path[top:]}", status, copy):
                continue
            shutil.copy2(path, copy, follow_symlinks=False)  # with its times, which decide what `make` regenerates
            Path(copy).chmod(0o755 if status.st_mode & stat.S_IXUSR else 0o644)
        elif stat.S_ISLNK(status.st_mode):
            target = Path(path).readlink()
            Path(copy).symlink_to(os.path.relpath(target, Path(path).parent) if target.is_relative_to(root) else target)


def _snapshot_of(earlier: TaskFolder | None) -> tuple[str, int]:
    """Its source, which no stage can write, and when that was copied."""
    with suppress(OSError):
        if earlier and not earlier.source.is_symlink():
            return str(earlier.source), (earlier.inputs / ORIGIN_FILE).lstat().st_mtime_ns
    return "", 0


def _link_if_same(earlier: str, status: os.stat_result, copy: str) -> bool:
    """Tasks on an unchanged file share one copy of it, which saves a gigabyte each on a large tree."""
    try:
        found = os.lstat(earlier)
        same = (found.st_size, found.st_mtime_ns) == (status.st_size, status.st_mtime_ns) and stat.S_ISREG(
            found.st_mode
        )
        if same:
            os.link(earlier, copy, follow_symlinks=False)
    except OSError:  # it is new, or the volume has no hard links
        return False
    return same


def _commit(folder: Path) -> str | None:
    """Only of a folder that git tracks: one that merely lies under some checkout is not part of it."""
    return _git(folder, "rev-parse", "HEAD") if _git(folder, "ls-tree", "HEAD") else None


def _remote(folder: Path) -> GitAddress | None:
    try:
        return GitAddress.parse(_git(folder, "config", "--get", "remote.origin.url") or "")
    except ProblemError:
        return None


def _git(folder: Path, *arguments: str) -> str | None:
    """Only for commands that run nothing that the repository's own configuration names."""
    if not shutil.which("git"):
        return None
    environment = {"PATH": os.environ.get("PATH", os.defpath), "GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": "file"}
    done = subprocess.run(
        ["git", "-C", folder, *arguments], env=environment, capture_output=True, text=True, errors="replace"
    )
    return done.stdout.strip() if done.returncode == 0 else None
