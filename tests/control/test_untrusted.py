import os
from pathlib import PurePath

import pytest

from control_plane import untrusted
from stage_runner.contracts.stage import StageProgress


@pytest.fixture
def task(tmp_path):
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside" / "secret").write_text("{}")
    root = tmp_path / "task"
    (root / "real").mkdir(parents=True)
    (root / "real" / "file").write_text("ours")
    (root / "link").symlink_to(tmp_path / "outside" / "secret")
    (root / "folder").symlink_to(tmp_path / "outside")
    os.mkfifo(root / "pipe")
    return root


@pytest.mark.parametrize(
    "name", ["link", "folder/secret", "../outside/secret", "pipe", "real", "", "..", "a\0/b", "b\0"]
)
def test_only_a_regular_file_inside_the_folder_opens(task, name):
    with pytest.raises(OSError):
        untrusted.open_file(task, name)


def test_an_absolute_path_does_not_open(task):
    with pytest.raises(OSError):
        untrusted.open_file(task, task / "real" / "file")


def test_walking_finds_regular_files_only(task):
    assert [(str(path), status.st_size) for path, status in untrusted.walk_files(task)] == [("real/file", 4)]
    assert list(untrusted.walk_files(task, "folder")) == []


def test_writing_replaces_a_link_and_never_goes_through_one(task):
    untrusted.write_document(task, PurePath("link"), StageProgress(message="new"))
    with pytest.raises(OSError):
        untrusted.write_document(task, PurePath("folder/secret"), StageProgress())
    assert (task.parent / "outside" / "secret").read_text() == "{}"
    assert untrusted.read_document(task, "link", StageProgress).message == "new"


def test_copying_stays_within_its_limits(task, tmp_path):
    for name, size in {"a": 6, "b": 6, "c": 1, "d": 1}.items():
        (task / "real" / name).write_bytes(bytes(size))
    assert untrusted.copy_files(task, "real", tmp_path / "copy", max_files=2, max_bytes=10) == 2
    assert sorted(path.name for path in (tmp_path / "copy").iterdir()) == ["a", "c"]


def test_a_tree_deeper_than_any_path_can_be_walked_and_removed(task):
    descriptor = os.open(task, os.O_RDONLY)
    for _ in range(3000):
        os.mkdir("d", dir_fd=descriptor)
        parent, descriptor = descriptor, os.open("d", os.O_RDONLY, dir_fd=descriptor)
        os.close(parent)
    os.close(descriptor)
    try:
        assert len(list(untrusted.walk_files(task))) == 1
    finally:
        untrusted.remove_trees([task])
    assert not task.exists()
    assert (task.parent / "outside" / "secret").exists()
