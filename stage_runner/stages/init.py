"""`init`: leave the repository's files in source/."""

import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from stage_runner.context import StageContext
from stage_runner.contracts.base import ProblemError
from stage_runner.contracts.declaration import NoParams
from stage_runner.contracts.source import ORIGIN_FILE, PLACED_NAME, GitAddress, InitOutput, SourceOrigin
from stage_runner.documents import load


def run(context: StageContext, params: NoParams) -> InitOutput:
    folder = context.folder
    origin = load(folder.inputs / ORIGIN_FILE, SourceOrigin)
    output = InitOutput(commit=origin.commit, files=0)
    if origin.form != "folder":
        staging = folder.root / ".fetching"
        shutil.rmtree(staging, ignore_errors=True)
        try:
            top = (
                _unpack(context, origin, staging)
                if origin.form == "archive"
                else _fetch(context, origin, staging, output)
            )
            shutil.rmtree(folder.source, ignore_errors=True)
            top.rename(folder.source)
        finally:
            shutil.rmtree(staging, ignore_errors=True)
    entries = list(_files_under(str(folder.source)))
    output.files = len(entries)
    if not output.files:
        raise ProblemError("bad_source", "The source is empty: it holds no files.", "Check the path, URL or ref.")
    if dangling := [Path(each) for each in entries if each.is_symlink() and _leaves(Path(each), folder.source)]:
        first = str(dangling[0].relative_to(folder.source))
        output.warnings.append(
            f"Builds cannot follow links out of the source: {len(dangling)} found, such as {first!a}."
        )
    return output


def _files_under(top: str) -> Iterator[os.DirEntry[str]]:
    """An entry knows its type, which spares a system call for each file of a large tree."""
    pending = [top]
    while pending:
        for entry in os.scandir(pending.pop()):
            if entry.is_dir(follow_symlinks=False):
                pending.append(entry.path)
            elif not entry.is_dir():
                yield entry


def _leaves(link: Path, source: Path) -> bool:
    target = Path(os.path.normpath(link.parent / link.readlink()))
    return not target.is_relative_to(source) and not target.is_relative_to("/usr")


def _unpack(context: StageContext, origin: SourceOrigin, staging: Path) -> Path:
    from stage_runner.fetching.archives import unpack

    return unpack(context.folder.inputs / PLACED_NAME, staging, origin.budget)


def _fetch(context: StageContext, origin: SourceOrigin, staging: Path, output: InitOutput) -> Path:
    from stage_runner.fetching.git import Fetcher

    spec = context.request.spec
    address = GitAddress.parse(spec.code_url) if origin.form == "url" else None
    with tempfile.TemporaryDirectory() as scratch:
        fetcher = Fetcher(origin, Path(scratch), time.monotonic() + context.seconds_left, output.warnings)
        output.commit = fetcher.fetch(address or context.folder.inputs / PLACED_NAME, spec.ref, staging)
    return staging
