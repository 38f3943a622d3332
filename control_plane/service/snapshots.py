"""A task's own copy of a local folder. Tasks on one folder share each unchanged file, through a hard link.

Paths are plain strings here: on a tree the size of Linux, pathlib would take longer than the file system.
"""

import hashlib
import json
import os
import shutil
import stat
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from control_plane import untrusted
from stage_runner.contracts.folder import TaskFolder
from stage_runner.contracts.source import SourceBudget

VERSION_CONTROL = {".git", ".hg", ".svn"}
LISTING_FILE = "listing-1.json"
FOLDER = "folder"
LINKERS, MOST_ARGUMENTS = 6, 200  # linking takes longer than all the rest of a snapshot

Listing = dict[str, str]  # for each path, what any change to it would change; a folder comes before its entries


def take_snapshot(
    root: Path, folder: TaskFolder, budget: SourceBudget, ours: set[Path], earlier: TaskFolder | None
) -> str:
    """Fills source/, and gives its fingerprint. All is counted before any copying, so a wrong folder fails quickly."""
    if earlier and (earlier.source.is_symlink() or not (earlier.inputs / LISTING_FILE).is_file()):
        earlier = None
    with ThreadPoolExecutor(1) as beside:
        linking = beside.submit(_link_all, earlier.source, folder.source) if earlier else None
        listing = _list(str(root), budget, {*map(str, ours), str(folder.root)})
        linked = _stored_listing(earlier) if earlier else {}
        text = json.dumps(listing).encode()
    if linking and not (linking.result() and linked):
        untrusted.remove_trees([folder.source])
        folder.source.mkdir()
        linked = {}
    if listing != linked:
        _bring_up_to_date(root, folder.source, listing, linked)
    (folder.inputs / LISTING_FILE).write_bytes(text)
    return hashlib.sha256(text).hexdigest()


def _list(root: str, budget: SourceBudget, skipped: set[str]) -> Listing:
    listing: Listing = {}
    pending, top = [root], len(root.rstrip("/")) + 1
    while pending:
        before, size = len(listing), 0
        for entry in os.scandir(pending.pop()):
            if entry.name in VERSION_CONTROL or entry.path in skipped:
                continue
            status = entry.stat(follow_symlinks=False)
            size += status.st_size
            if stat.S_ISDIR(status.st_mode):
                pending.append(entry.path)
                listing[entry.path[top:]] = FOLDER
            else:
                listing[entry.path[top:]] = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
        budget.spend(size, files=len(listing) - before)
    return listing


def _link_all(earlier: Path, destination: Path) -> bool:
    """False on a volume with no hard links, or if the earlier copy is gone."""

    def link(paths: list[Path]) -> bool:
        return not subprocess.run(["cp", "-al", "--", *paths, destination], capture_output=True).returncode

    try:
        paths = list(earlier.iterdir())
    except OSError:
        return False
    parts = min(len(paths), max(LINKERS, len(paths) // MOST_ARGUMENTS))
    with ThreadPoolExecutor(LINKERS) as pool:
        return all(pool.map(link, (paths[part::parts] for part in range(parts))))


def _stored_listing(earlier: TaskFolder) -> Listing:
    """Empty if its copy has been touched since: no stage can write there, but the user can."""
    path = earlier.inputs / LISTING_FILE
    touched = subprocess.run(["find", earlier.source, "-newer", path, "-print", "-quit"], capture_output=True)
    return {} if touched.returncode or touched.stdout else dict(json.loads(path.read_bytes()))


def _bring_up_to_date(root: Path, destination: Path, listing: Listing, linked: Listing) -> None:
    for name in reversed([name for name, stamp in linked.items() if listing.get(name) != stamp]):
        if linked[name] == FOLDER:
            (destination / name).rmdir()
        else:
            (destination / name).unlink(missing_ok=True)  # a pipe or a socket is listed, and never copied
    for name in (name for name, stamp in listing.items() if linked.get(name) != stamp):
        path, copy = f"{root}/{name}", f"{destination}/{name}"
        if listing[name] == FOLDER:
            Path(copy).mkdir()
        elif stat.S_ISREG(mode := os.lstat(path).st_mode):
            shutil.copy2(path, copy, follow_symlinks=False)  # with its times, which decide what `make` regenerates
            Path(copy).chmod(0o755 if mode & stat.S_IXUSR else 0o644)
        elif stat.S_ISLNK(mode):
            target = Path(path).readlink()
            Path(copy).symlink_to(os.path.relpath(target, Path(path).parent) if target.is_relative_to(root) else target)
