import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stage_runner.contracts.base import ProblemError
from stage_runner.project_file import ProjectFile, read_project_file
from stage_runner.seeds.corpus import input_names, read_input
from stage_runner.synthesis.knowledge import Knowledge

LIBRARY = {
    "box.h": "#include <stddef.h>\ntypedef struct box box;\nbox *box_parse(const char *text, size_t size);\n"
    "void box_free(box *b);\nint box_depth(const box *b);\nint box_width(const box *b);\n"
    "int box_debug(const box *b);\n",
    "other.h": "int other_parse(const char *text);\n",
    "code/box.c": '#include <stdlib.h>\n#include "../box.h"\n#ifndef TOLD\n#error not told\n#endif\n'
    "struct box { int n; };\n"
    "box *box_parse(const char *text, size_t size) { box *b = malloc(sizeof *b); b->n = size && *text; return b; }\n"
    "void box_free(box *b) { free(b); }\nint box_depth(const box *b) { return b->n; }\n"
    "int box_width(const box *b) { return b->n; }\nint box_debug(const box *b) { return b->n; }\n"
    "int other_parse(const char *text) { return *text; }\n",
    "art/deep/one.c.txt": "a named seed",
    "harrow.toml": 'build_command = "cc -DTOLD -c code/box.c && ar rc libbox.a box.o"\nheaders = "./box.h"\n'
    'include_functions = ["box_de*"]\nexclude_functions = ["box_debug()"]\nseeds = [\'art\\deep\\\']\n',
}


def read(tmp_path, content):
    (tmp_path / "harrow.toml").write_bytes(content)
    return read_project_file(tmp_path)


def test_the_file_sets_the_build_the_headers_the_functions_and_the_seeds(built_task):
    task = built_task(LIBRARY, "plan", "synthesize")
    catalog = Knowledge.of(task.folder).catalog
    assert set(catalog.calls) == {"box_parse", "box_depth", "box_free"}
    assert catalog.left_out == {"box_debug": "harrow.toml excludes it", "box_width": "harrow.toml does not include it"}
    corpus = task.folder.corpus("box_parse")
    assert b"a named seed" in [read_input(corpus, name) for name in input_names(corpus)]


def test_no_other_maker_is_called_where_an_included_function_makes_the_object(built_task):
    library = LIBRARY | {"box.h": LIBRARY["box.h"] + "box *box_read(const char *text);\n"}
    library["code/box.c"] += "box *box_read(const char *text) { return box_parse(text, 1); }\n"
    library["harrow.toml"] = LIBRARY["harrow.toml"].replace('"box_de*"', '"box_depth", "box_parse"')
    assert set(Knowledge.of(built_task(library).folder).catalog.calls) == {"box_parse", "box_depth", "box_free"}


def test_a_function_that_is_not_there_is_an_error_with_the_nearest_name(built_task):
    task = built_task(LIBRARY)
    (task.folder.source / "harrow.toml").write_text('exclude_functions = ["box_dbug"]')
    with pytest.raises(ProblemError, match="'box_dbug' in exclude_functions matches nothing") as raised:
        task.run("plan")
    assert raised.value.problem.remedy == "Did you mean 'box_debug'?"


@pytest.mark.parametrize(
    ("typed", "meant"),
    [("seed", "seeds"), ("build-command", "build_command"), ("Headers", "headers"), ("exclude", "exclude_functions")],
)
def test_a_misspelt_key_is_an_error_that_suggests_the_right_one(tmp_path, typed, meant):
    with pytest.raises(ProblemError, match=f"'{typed}' is not a key") as raised:
        read(tmp_path, f'{typed} = "x"'.encode())
    assert raised.value.problem.remedy == f"Did you mean '{meant}'?"


def test_a_file_copied_from_a_web_page_reads_like_a_clean_one(tmp_path):
    assert read(tmp_path, 'build_command = "make lib"'.replace(" ", "\xa0").encode()).build_command == "make lib"


def test_a_file_saved_on_windows_reads_like_a_clean_one(tmp_path):
    text = 'build_command = """\nmake\nmake lib\n"""\nseeds = ["é"]\n'
    assert read(tmp_path, text.replace("\n", "\r\n").encode("utf-8-sig")) == read(tmp_path, text.encode())


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('seeds = ["a"]'.encode("utf-16"), "not UTF-8"),
        (b"seeds = [\nheaders = 1", "line 2"),
        (b'[tool.harrow]\nseeds = "a"', "'tool' is a table"),
        (rb'seeds = "src\tests"', "holds a control character"),
        (b"seeds = 3", "seeds: Input should be a valid list"),
        (b"seeds = " + b"[" * 5000, "nested too deeply"),
        (b"#" * 300_000, "larger than"),
    ],
    ids=["utf-16", "syntax", "table", "escape", "type", "nesting", "size"],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, content, cause):
    with pytest.raises(ProblemError, match=cause):
        read(tmp_path, content)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.lists(st.sampled_from([*ProjectFile.model_fields, *"=[]{}\"'\n.,\\", "a", "1", "\0"]), max_size=12))
def test_any_text_gives_settings_or_a_refusal(tmp_path_factory, pieces):
    with contextlib.suppress(ProblemError):
        assert isinstance(read(tmp_path_factory.mktemp("project"), "".join(pieces).encode()), ProjectFile)
