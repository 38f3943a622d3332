import json
import zipfile

import pytest

from stage_runner.contracts.base import ProblemError
from stage_runner.function import finding
from tests.function.sources import LIBRARY, NOTE_C, UNBUILDABLE


@pytest.fixture
def unbuilt(about, monkeypatch):
    """As for a tree that is too large to build."""
    monkeypatch.setattr(finding, "MAX_FILES_TO_BUILD", 0)
    return lambda function, source=LIBRARY, **spec: about(function, dict(source), **spec)


def pack(run, into):
    into.folder.inputs.mkdir(exist_ok=True)
    with zipfile.ZipFile(into.folder.given_knowledge, "w") as archive:
        for path in run.folder.knowledge.iterdir():
            archive.write(path, f"knowledge/{path.name}")


def test_where_the_tree_builds_clang_gives_source_callers_and_parameters_with_their_lines(about):
    run = about("read_name")
    output = run.study()

    assert (output.index, output.function.file, output.function.static) == ("clang", "note.c", True)
    assert "Copies a name" in run.artifact("source.txt") and "read_pair" not in run.artifact("source.txt")
    assert "#define NAME_BYTES 8" in run.artifact("bundle.txt")
    assert "<- note_parse  note.c:43  (data + 1, size - 1)" in run.artifact("calls.txt")
    report = json.loads(run.artifact("report.json"))
    assert report["unresolved"] == ["free", "malloc"]
    rules = {rule["kind"]: rule for rule in report["parameters"][0]["rules"]}
    assert rules["length"]["other"] == "length" and "nullable" not in rules
    assert all(rule["evidence"] in NOTE_C.splitlines()[rule["line"] - 1] for rule in rules.values())


def test_clang_knows_which_branch_is_compiled_and_names_that_macros_paste(about):
    assert about("note_checksum").study().function.line == 6
    assert about("wide_length").study().function.file == "checksum.c"


def test_where_the_tree_does_not_build_tree_sitter_follows_includes_and_other_files(about):
    run = about("scaled", UNBUILDABLE)
    output = run.study()

    assert output.index == "tree-sitter" and "tree-sitter" in output.warnings[0]
    for piece in ("return is_digit(c)", "#define is_digit", "typedef unsigned char byte", "struct table {"):
        assert piece in run.artifact("bundle.txt")
    assert "<- set_option" in run.artifact("calls.txt")


def test_only_the_selected_artifacts_are_made(unbuilt):
    run = unbuilt("read_name", artifacts=["params", "source"])
    assert run.study().artifacts == ["knowledge/source.txt", "knowledge/params.txt"]
    assert {path.name for path in run.folder.knowledge.iterdir()} == {"manifest.json", "source.txt", "params.txt"}


def test_an_ambiguous_name_lists_its_candidates_without_a_build_and_a_file_settles_it(about, unbuilt):
    run = about("helper", dict(LIBRARY))
    assert [(each.file, each.line) for each in run.study().candidates] == [("checksum.c", 2), ("note.c", 31)]
    assert not run.folder.build_strategy.exists()
    for file in ("note.c", "./note.c", "note.c:31", " note.c"):
        assert unbuilt("helper", file=file).study().function.line == 31


def test_overloads_are_told_apart_by_class_parameters_or_line(unbuilt):
    source = {
        "a.cc": "namespace n {\nstruct A {\n  int get(int at) { return at; }\n  int get(const char *key);\n};\n"
        "int A::get(const char *key) { return *key; }\nstruct B { int get() { return 1; } };\n}\n"
    }
    assert [each.name for each in unbuilt("get", source).study().candidates] == ["n::A::get", "n::A::get", "n::B::get"]
    assert unbuilt("B::get", source).study().function.line == 7
    assert unbuilt("n::A::get(const char*)", source).study().function.line == 6
    assert unbuilt("get", source, file="a.cc:3").study().function.line == 3


@pytest.mark.parametrize(
    ("function", "file", "code", "hint"),
    [
        ("read_nmae", None, "bad_function", "read_name"),
        ("NAME_BYTES", None, "bad_function", "macro"),
        ("read_name", "checksum.c", "bad_function", "note.c:9"),
        ("read_name", "../../etc/passwd", "bad_file", "top of the repository"),
        ("a; rm -rf", None, "bad_function", "Write it as"),
    ],
)
def test_a_wrong_name_says_what_was_probably_meant_and_the_logs_are_still_kept(unbuilt, function, file, code, hint):
    run = unbuilt(function, file=file)
    with pytest.raises(ProblemError) as failure:
        run.study()
    assert failure.value.problem.code == code and hint in failure.value.problem.remedy
    assert run.spec.problem.code == code and run.folder.compile_log.exists() and run.folder.run_log.exists()


def test_a_file_saved_on_windows_in_another_encoding_gives_the_same_knowledge(unbuilt):
    saved = b"\xef\xbb\xbf" + NOTE_C.replace("\n", "\r\n").replace("Copies", "Kopiert \xfc").encode("latin-1")
    clean, odd = unbuilt("read_name"), unbuilt("read_name", LIBRARY | {"note.c": saved})
    assert clean.study().function == odd.study().function
    assert all(clean.artifact(name) == odd.artifact(name) for name in ("bundle.txt", "calls.txt", "params.txt"))


def test_earlier_knowledge_is_reused_as_it_stands_and_names_the_function(unbuilt):
    first, second = unbuilt("helper", file="note.c", artifacts=["params"]), unbuilt(None)
    first.study()
    (first.folder.knowledge / "params.txt").write_text("text is never empty\n")
    pack(first, second)

    assert second.study().function.file == "note.c"
    assert second.artifact("params.txt") == "text is never empty\n" and "note_parse" in second.artifact("calls.txt")


def test_earlier_knowledge_of_changed_source_is_made_again_and_of_another_function_refused(unbuilt):
    first = unbuilt("read_name")
    first.study()
    changed, other = unbuilt("read_name", LIBRARY | {"note.c": NOTE_C.replace("'x'", "'y'")}), unbuilt("read_pair")
    pack(first, changed)
    pack(first, other)

    assert "made again" in changed.study().warnings[0] and "'y'" in changed.artifact("source.txt")
    with pytest.raises(ProblemError, match="is about read_name"):
        other.study()
    other.folder.given_knowledge.write_text("no zip")
    with pytest.raises(ProblemError, match="not a task's knowledge"):
        other.study()
