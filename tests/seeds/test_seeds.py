import pytest
from hypothesis import given
from hypothesis import strategies as st

from stage_runner.contracts.api import Api
from stage_runner.knowledge.references import References
from stage_runner.seeds.dictionaries import add_words, parse_dictionary, read_dictionary
from stage_runner.seeds.literals import find_examples, literals_in
from stage_runner.seeds.samples import find_samples
from stage_runner.seeds.seeder import Seeder
from stage_runner.toolchain.linking import link_harness
from tests.support.harnesses import put_harness
from tests.support.tasks import write_files


def test_samples_are_grouped_by_format_with_test_data_first(new_task, tmp_path):
    files = {"tests/data/big.gif": "GIF89a....", "tests/data/small.gif": "GIF87a", "tests/1/input": "[1]"}
    noise = {"README.md": "hello", "tests/a.c": "int a;", "tests/Makefile": "all:", "tests/run": "#!/bin/sh"}
    task = new_task(files | noise | {"tests/data/empty.gif": ""})
    (tmp_path / "private").write_text("not the repository's")
    (task.folder.source / "tests/data/link.gif").symlink_to(tmp_path / "private")

    groups = [(one.format, [path.name for path in one.paths], one.is_test_data) for one in find_samples(task.folder)]

    assert groups == [
        ("gif", ["small.gif", "big.gif"], True),
        ("input", ["input"], True),
        ("md", ["README.md"], False),
    ]


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        (b'f("a" /* "no" */ "b\\n"\n  "\\x41\\101\\0");', [b"ab\nAA\0"]),
        (b'#include "no.h"\n// "no"\nchar q = \'"\'; g("yes");', [b"yes"]),
        (b'auto s = R"x(a "b" \\n)x";', [b'a "b" \\n']),
        (b"unsigned char d[] = {0x89, 80, /* 1 */ 'N', '\\n',};", [b"\x89PN\n"]),
        (b"int wide[] = {70000, 1};", []),
    ],
)
def test_literals_are_read_as_a_compiler_reads_them(code, expected):
    assert [literal.data for literal in literals_in(code)] == expected


@given(st.lists(st.binary(min_size=1), min_size=1))
def test_any_bytes_survive_being_written_as_literals(strings):
    code = b",".join(b'"%s"' % b"".join(b"\\%03o" % byte for byte in data) for data in strings)
    assert [literal.data for literal in literals_in(code)] == strings


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_examples_come_from_tests_and_documents_but_not_from_the_library(new_task, newline):
    spec = "Prose.\n\n```` example\n*in*\n.\n<em>out</em>\n````\n".replace("\n", newline)
    task = new_task({"spec.txt": spec, "tests/t.c": 'parse("from a test");', "lib.c": 'puts("a message");'})

    assert {example.data for example in find_examples(task.folder)} == {b"*in*\n", b"<em>out</em>\n", b"from a test"}


def test_a_dictionary_is_read_as_people_write_it():
    text = b'\xef\xbb\xbf"first"\r\n# "comment"\r\n\r\n  kw@1 = "a\\x00\\"b"  \r\nnot an entry\r\n"last"'
    assert parse_dictionary(text) == [b"first", b'a\0"b', b"last"]


@given(words=st.lists(st.binary(min_size=1, max_size=64), unique=True))
def test_any_words_survive_a_dictionary_file(tmp_path_factory, words):
    path = tmp_path_factory.mktemp("words") / "x.dict"
    assert add_words(path, words[:2]) + add_words(path, words) == words == read_dictionary(path)


def test_references_tell_calls_from_data_and_from_what_is_undefined(built_task):
    task = built_task("ledger")
    references = References(task.folder, task.build)

    assert references.globals["exit"] in references.globals["ledger_parse"].calls
    assert references.globals["exit"].source is None
    reached = [symbol for symbol, _ in references.reachable(["ledger_parse"])]
    assert b"closing" in [symbol.content.rstrip(b"\0") for symbol in reached]
    assert references.globals["ledger_audit"] not in reached


def test_a_harness_gets_the_words_it_compares_with_and_the_seeds_that_reach_new_code(built_task):
    task = built_task("ledger")
    write_files(task.folder.source, {"fuzz/ledger.dict": '"shipped"\n', "tests/old_bug.c": 'parse("boom!");'})
    harness = put_harness(task.folder)
    seeder = Seeder(task.folder, task.build, Api())

    def corpus():
        return {path.read_bytes() for path in task.folder.corpus("parse").iterdir()}

    seeder.prepare(harness)
    assert {b"shipped", b"closing", b"LOAN"} <= set(read_dictionary(task.folder.dictionary("parse")))
    assert b"HEAD of a ledger" in corpus()
    assert b"LOAN of 12" not in corpus()

    write_files(task.folder.source, {"tests/junk.c": "".join(f'f("junk {number}");' for number in range(100))})
    assert link_harness(task.folder, task.build, harness, task.folder.binary("parse")).ok
    assert Seeder(task.folder, task.build, Api()).add_accepted([harness], cpu_seconds=30, seconds=300) > 0
    assert {b"LOAN of 12", b"boom!"} <= corpus()
    assert sum(data.startswith(b"junk") for data in corpus()) <= 2
