"""What a `code_url` names, and placing local source in a task's folder. The user's own files are only ever read."""

import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote, urlsplit

from control_plane import untrusted
from control_plane.output import UPLOAD, OutputFolder
from control_plane.service.snapshots import take_snapshot
from control_plane.settings import Settings
from stage_runner.contracts.base import ProblemError
from stage_runner.contracts.folder import TaskFolder
from stage_runner.contracts.source import ORIGIN_FILE, PLACED_NAME, GitAddress, SourceBudget, SourceOrigin

ARCHIVE_SUFFIX = re.compile(r"(\.orig)?\.(tar(\.\w{2,4})?|tgz|tbz2?|txz|zip)$", re.IGNORECASE)
VERSION_SUFFIX = re.compile(r"[-_]v?\d+\.\d[\w.+~-]*$")
NAMELESS = re.compile(r"|v?\d[\d.]*|main|master|src|source|archive|download", re.IGNORECASE)  # as forges name downloads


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
        origin.fingerprint = take_snapshot(path, folder, budget.model_copy(), ours, earlier)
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
