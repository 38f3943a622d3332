"""A snapshot that starts from an earlier one is the same as one taken afresh."""

import os
import shutil
from itertools import count

import pytest

from control_plane.service import snapshots
from stage_runner.contracts.folder import TaskFolder
from stage_runner.contracts.source import SourceBudget
from tests.support.tasks import write_files

FILES = {"same.c": "1", "edited.c": "2", "gone/deep/old.c": "3", "becomes_folder": "4", "becomes_file/x": "5"}


@pytest.fixture
def tree(tmp_path):
    write_files(tmp_path / "tree", FILES)
    return tmp_path / "tree"


@pytest.fixture
def take(tree, tmp_path):
    numbers = count()

    def take(earlier=None):
        folder = TaskFolder(tmp_path / f"task{next(numbers)}")
        folder.inputs.mkdir(parents=True)
        folder.source.mkdir()
        budget = SourceBudget(max_bytes=1 << 20, max_files=100)
        return folder, snapshots.take_snapshot(tree, folder, budget, set(), earlier)

    return take


def contents(root):
    return {str(path.relative_to(root)): path.is_file() and path.read_text() for path in root.rglob("*")}


def test_unchanged_files_are_shared_and_every_change_is_seen(tree, take):
    first, fingerprint = take()
    before = contents(first.source)
    assert take(first)[1] == fingerprint

    (tree / "edited.c").write_text("22")
    shutil.rmtree(tree / "gone")
    shutil.rmtree(tree / "becomes_file")
    (tree / "becomes_folder").unlink()
    write_files(tree, {"becomes_file": "6", "becomes_folder/y": "7"})
    second, changed = take(first)
    assert changed != fingerprint
    assert (contents(second.source), contents(first.source)) == (contents(tree), before)
    assert (second.source / "same.c").samefile(first.source / "same.c")


@pytest.mark.parametrize("touch", [lambda path: path.write_text("9"), lambda path: path.unlink()])
def test_an_earlier_copy_that_was_touched_is_not_used(tree, take, touch):
    first, _ = take()
    listing = first.inputs / snapshots.LISTING_FILE
    for path in [listing, first.source, *first.source.rglob("*")]:
        os.utime(path, (1, 1))  # as if it were taken long ago
    touch(first.source / "same.c")
    assert contents(take(first)[0].source) == contents(tree)


def test_without_hard_links_everything_is_copied(tree, take, monkeypatch):
    monkeypatch.setattr(snapshots, "_link_all", lambda *_: False)
    assert contents(take(take()[0])[0].source) == contents(tree)
