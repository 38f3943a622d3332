"""What a model's tools show of a task, and what they do not."""

import json
import os

import pytest

from skills.source_tree import SourceTree
from tests.support.tasks import write_files

PRIVATE = (
    "-----BEGIN RSA PRIVATE KEY-----\n" + "hunter2A" * 8 + "\n" + "hunter2B" * 8 + "\n-----END RSA PRIVATE KEY-----"
)


@pytest.fixture
def call(tmp_path):
    source = tmp_path / "task" / "source"
    secrets = [".env", ".ENV.local", "deploy/prod.env", "certs/server.key", "id_rsa", ".git/config", ".aws/x"]
    write_files(source, dict.fromkeys(secrets, "hunter2") | {"src/lib.c": "int first;\nint second;\n"})
    write_files(source, {"test.c": f"/* {PRIVATE} */\nint after;\n", "image.bin": b"\0hunter2"})
    write_files(tmp_path, {"outside.txt": "hunter2", "task/work/notes": "hunter2"})
    (source / "out.c").symlink_to(tmp_path / "outside.txt")
    (source / "up").symlink_to(tmp_path)
    (source / "innocent.c").symlink_to(".env")
    (source / "alias.c").symlink_to("src/lib.c")
    (source / "loop").symlink_to("loop")
    os.mkfifo(source / "pipe")

    def call(tool, folders=("source",), **arguments):
        tools = {each.name: each for each in SourceTree(tmp_path / "task", folders).tools()}
        return tools[tool].call(json.dumps(arguments))

    return call


def test_files_are_read_searched_and_listed(call):
    assert call("read_file", path="alias.c", first_line=2) == "2: int second;\n[the file has 2 lines]"
    assert call("search", text="second", path="src") == "src/lib.c:2: int second;"
    assert call("search", text="second", glob="*.h") == "No line holds that."
    assert "src/" in call("list_files").split("\n") and ".env" not in call("list_files")


@pytest.mark.parametrize(
    "path",
    [
        *(".env", ".ENV.local", "deploy/prod.env", "certs/server.key", "id_rsa", ".git/config", "innocent.c"),
        *("../work/notes", "out.c", "up/outside.txt", "src/../../../outside.txt", "{tmp}/outside.txt"),
        *("pipe", "loop", "image.bin", "src", "absent", "a\0b", "x" * 5000),
    ],
    ids=lambda path: repr(path[:30]),
)
def test_secrets_and_whatever_is_not_a_text_file_of_the_source_are_refused(call, tmp_path, path):
    path = path.format(tmp=tmp_path)
    assert call("read_file", path=path).startswith("Refused")
    assert "hunter2" not in call("search", text="hunter", path=path) + call("list_files", path=path)


def test_a_search_finds_no_secret_and_line_numbers_survive_a_hidden_key(call):
    assert call("search", text="hunter2") == "No line holds that."
    assert call("search", text="int after") == "test.c:5: int after;"


def test_a_question_cannot_open_a_folder_outside_its_task(call):
    for folder in ("..", "source/up"):
        assert call("search", [folder], text="hunter2") == "No line holds that."
        assert call("read_file", [folder], path="outside.txt").startswith("Refused")


def test_with_several_folders_paths_begin_with_one_of_them(call):
    assert call("list_files", ["source", "work"]) == "source/\nwork/"
    assert call("search", ["source", "work"], text="hunter2") == "work/notes:1: hunter2"


def test_wrong_arguments_are_explained(call):
    assert call("read_file", file="x") == "Wrong arguments. path: Field required"
