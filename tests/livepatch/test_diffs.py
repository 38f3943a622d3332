import quopri

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stage_runner.contracts.base import ProblemError
from stage_runner.livepatch.patches import diffs
from stage_runner.livepatch.patches.applying import apply, unified_diff
from tests.support.tasks import write_files

PATH = "net/demo.c"


def function(name, extra=""):
    return f"int {name}(int n)\n{{\n\tlock();\n\ta();\n\tb();\n\tc();\n{extra}\td();\n\n\te();\n\treturn n;\n}}\n"


CHECK = "\tif (n < 0)\n\t\treturn 0;\n"
OLD, NEW = function("first"), function("first", CHECK)
PATCH = unified_diff(PATH, OLD, NEW)
MAIL = f"From {'a' * 40} Mon Sep 17 00:00:00 2001\nSubject: [PATCH 1/2] demo: check\n the sign\n\nWhy.\n---\n"


@pytest.fixture
def patched(tmp_path):
    def patched(source, patch):
        write_files(tmp_path, {PATH: source})
        return apply(diffs.parse(patch), tmp_path, lambda path: path.endswith(".c")).text(PATH)

    return patched


def refusal(patched, source, patch):
    with pytest.raises(ProblemError) as caught:
        patched(source, patch)
    return caught.value.problem


LINES = st.lists(st.sampled_from(["a", "b", "c", "", "-- x", "++ x", "@@", "\f", "\\"]), min_size=1, max_size=25)


@settings(max_examples=150)
@given(old=LINES, new=LINES)
def test_any_diff_turns_the_old_file_into_the_new_or_is_found_applied(tmp_path_factory, old, new):
    tree = tmp_path_factory.getbasetemp() / "any-diff"
    before, after = ("".join(f"{line}\n" for line in ["first", *lines, "last"]) for lines in (old, new))
    write_files(tree, {PATH: before})
    if before.split("\n") != after.split("\n"):
        try:
            assert apply(diffs.parse(unified_diff(PATH, before, after)), tree, bool).text(PATH) == after
        except ProblemError as failure:
            assert failure.problem.code == "already_fixed"
            assert set(before.split()) >= set(after.split())


@settings(max_examples=150)
@given(st.lists(st.sampled_from([*PATCH.split("\n"), "@@ -0,0 +1 @@", "--- /dev/null", "+++ ", "+++ b/../x", "x"])))
def test_damage_gives_a_problem_and_never_an_exception(tmp_path_factory, lines):
    try:
        apply(diffs.parse("\n".join(lines)), tmp_path_factory.getbasetemp(), bool)
    except ProblemError as failure:
        assert failure.problem.code in ("bad_patch", "does_not_apply", "already_fixed")


SAVED = {
    "windows": "\ufeff" + PATCH.replace("\n", "\r\n"),
    "trimmed": "\n".join(line.rstrip() for line in PATCH.splitlines()),
    "no prefix": PATCH.replace(" a/", " ").replace(" b/", " "),
    "two trees": PATCH.replace(" a/", " /src/linux.orig/").replace(" b/", " /src/linux/"),
    "mail": f"{MAIL}{PATCH}-- \n2.39.5\n",
    "encoded mail": "Content-Transfer-Encoding: quoted-printable\n\n"
    + quopri.encodestring(PATCH.encode(), True).decode(),
    "with a manual that differs": f"{PATCH}--- a/README\n+++ b/README\n@@ -1 +1 @@\n-old\n+new\n",
}


@pytest.mark.parametrize("how", SAVED)
def test_a_patch_applies_however_it_was_saved(patched, how):
    assert patched(OLD, SAVED[how]) == NEW


def test_tabs_that_became_spaces_still_match(patched):
    assert patched(OLD, PATCH.replace("\t", "        ")).split() == NEW.split()


def test_the_subject_is_unfolded():
    assert diffs.subject(MAIL + PATCH) == "demo: check the sign"


@pytest.mark.parametrize(
    "damaged",
    [
        PATCH[: PATCH.index("+\t\treturn 0")],
        PATCH.replace("+\t\treturn 0;\n", "+\t\treturn 0;\n+\tmore();\n"),
        PATCH + "+\tforgotten();\n",
        PATCH.replace("(n < 0)", "(n\n< 0)"),
        "<html>Are you a robot?</html>",
    ],
)
def test_a_damaged_patch_is_never_half_applied(patched, damaged):
    assert refusal(patched, OLD, damaged).code == "bad_patch"


def test_a_hunk_that_has_moved_follows_its_function(patched):
    named = PATCH.replace(" @@\n", " @@ int first(int n)\n")
    others = "\n" + function("zeroth")
    assert patched(others + OLD, named) == others + NEW
    assert "fits in 2 places" in refusal(patched, others + OLD, PATCH).message


def test_a_fixed_function_is_not_mistaken_for_its_unfixed_twin(patched):
    assert refusal(patched, NEW + function("second"), PATCH).code == "already_fixed"
    named = PATCH.replace(" @@\n", " @@ int first(int n)\n")
    assert "another function" in refusal(patched, "int first(int n)\n{\n}\n" + function("second"), named).message


def test_a_series_skips_the_commits_that_the_kernel_has(patched):
    last = NEW.replace("n < 0", "n <= 0")
    series = MAIL + PATCH + MAIL + unified_diff(PATH, NEW, last)
    assert patched(OLD, series) == patched(NEW, series) == last
    assert refusal(patched, last, series).code == "already_fixed"


def test_a_patch_cannot_reach_outside_the_tree(patched):
    assert refusal(patched, OLD, PATCH.replace("/net/", "/../net/")).code == "bad_patch"
