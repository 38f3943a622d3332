import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stage_runner.knowledge.lexing import masked
from stage_runner.knowledge.mentions import Mentions
from stage_runner.knowledge.outline import Outline
from stage_runner.knowledge.parameters import describe_parameters
from tests.support.tasks import write_files

PIECES = ["/*", "*/", "//", '"', "'", "\\", "\n", "{", "}", "(", ")", ";", ",", " ", "*", "=", "f", "int", "struct s"]
PIECES += ["#if X\n", "#else\n", "#endif\n", "#define M", "typedef ", "static ", "::", "class ", "\xff", "enum "]
C_LIKE = st.lists(st.sampled_from(PIECES), max_size=40).map("".join)
WORDS = st.from_regex(r"[A-Za-z_][A-Za-z0-9_]{0,12}", fullmatch=True)


@given(C_LIKE)
def test_masking_keeps_every_offset_and_line(text):
    assert len(masked(text)) == len(text) and masked(text).count("\n") == text.count("\n")


@given(C_LIKE, st.sampled_from(["a.c", "a.cc"]))
def test_any_text_has_an_outline_whose_definitions_lie_at_their_lines(text, file):
    for each in Outline(file, text).definitions:
        assert each.text in "\n".join(text.split("\n")[each.line - 1 : each.end_line])
        describe_parameters(each, None, [])


@pytest.mark.parametrize(
    "text",
    [
        "API(item *) wanted(const char *text, int n) { return 0; }",
        "static int __init wanted(char *text, int n) __acquires(lock)\n{\n}",
        "void EXPORT\nwanted(char *text, int n)\n{\n}",
        "int wanted(text, n)\n  char *text;\n  int n;\n{\n  return 0;\n}",
        '#ifdef __cplusplus\nextern "C" {\n#endif\nint wanted(char *text /* ( */, int (*n)(int, int)) { }',
    ],
)
def test_a_definition_is_read_whatever_macros_surround_its_name(text):
    [found] = (each for each in Outline("a.c", text).definitions if each.kind == "function")
    assert found.name == "wanted" and [each.name for each in describe_parameters(found, None, [])] == ["text", "n"]


@pytest.mark.parametrize(
    ("body", "kinds"),
    [
        ("if (!p) return; p[0] = 1;", {"nullable", "written"}),
        ("assert(p != NULL); strlen(p);", {"asserted", "string"}),
        ("for (int i = 0; i < n; i++) sum += p[i];", {"not_null", "array", "length"}),
        ('/* if (!p) */ log("*p"); other->p[1] = 0; free(p);', {"freed"}),
    ],
)
def test_a_rule_needs_code_that_shows_it(body, kinds):
    [function] = Outline("a.c", f"void f(char *p, int n) {{ {body} }}").definitions
    assert {rule.kind for rule in describe_parameters(function, None, [])[0].rules} == kinds


@settings(max_examples=15)
@given(st.lists(st.lists(WORDS, max_size=20), min_size=1, max_size=5))
def test_the_index_never_misses_a_file_that_has_the_word(tmp_path_factory, files):
    root = tmp_path_factory.mktemp("tree")
    write_files(root / "source", {f"{at}.c": "+".join(words) for at, words in enumerate(files)})
    mentions = Mentions.of(root / "source", root / "cache")
    assert all(f"{at}.c" in mentions.files_with(word) for at, words in enumerate(files) for word in words)


def test_an_earlier_index_serves_until_a_file_changes_and_links_are_not_followed(tmp_path):
    write_files(tmp_path, {"source/a.c": "int first;", "secret.c": "int first;"})
    source, file = tmp_path / "source", tmp_path / "source/a.c"
    (source / "link.c").symlink_to(tmp_path / "secret.c")
    assert Mentions.of(source, tmp_path / "earlier").files_with("first") == ["a.c"]

    stamp = file.stat().st_mtime_ns
    file.write_text("int other;")
    os.utime(file, ns=(stamp, stamp))
    assert Mentions.of(source, tmp_path / "cache", tmp_path / "earlier").files_with("first") == ["a.c"]
    os.utime(file, ns=(stamp, stamp + 1))
    assert Mentions.of(source, tmp_path / "cache", tmp_path / "earlier").files_with("first") == []
