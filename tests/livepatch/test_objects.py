"""The comparison of object code, on small files that are compiled as the kernel's are."""

import subprocess

import pytest

from stage_runner.contracts.base import ProblemError
from stage_runner.livepatch.elf import Elf
from stage_runner.livepatch.kernel.files import Kernel
from stage_runner.livepatch.kernel.units import Unit
from stage_runner.livepatch.objects.assembly import without_jump_labels
from stage_runner.livepatch.objects.comparison import compare
from stage_runner.livepatch.objects.compiling import Compilation
from stage_runner.livepatch.patches import diffs
from stage_runner.livepatch.patches.applying import apply, unified_diff
from stage_runner.livepatch.patches.overlay import with_old_numbers
from stage_runner.livepatch.programs import Programs
from tests.support.tasks import write_files

FLAGS = "-O2 -fno-PIE -mcmodel=kernel -fno-common -fno-jump-tables -fno-asynchronous-unwind-tables -pg -mfentry"
UNIT = Unit("unit.c", "vmlinux", "", f"gcc {FLAGS}")
PRELUDE = """
#define noinline __attribute__((noinline))
#define notrace __attribute__((no_instrument_function))
#define in(name) __attribute__((section(name)))
void use(const void *);
"""


@pytest.fixture
def compiled(tmp_path):
    def compiled(side, text):
        write_files(tmp_path / side, {"unit.c": PRELUDE + text})
        kernel = Kernel(*[tmp_path] * 5)
        return Compilation(kernel, UNIT, tmp_path / side, tmp_path / side, Programs.within(300)).compile()

    return compiled


@pytest.fixture
def changes(compiled):
    def changes(text, old, new):
        assert old in text
        return compare(UNIT, compiled("old", text)[0], compiled("new", text.replace(old, new))[0])

    return changes


def test_every_caller_of_an_inlined_function_is_hooked_and_no_other(changes):
    text = "static int in1(int n) { return n + 1; } int a(int n) { return in1(n); } int b(int n) { return 2 * in1(n); }"
    assert changes(text + "int c(void) { use(a); return 1; }", "n + 1", "n + 2").hooked == ["a", "b"]


def test_a_clone_whose_arguments_change_takes_its_callers_along(changes):
    text = """static noinline int f(int used, int spare) { use(&used); return used; }
              int a(int n) { return f(n, n + 1) + 1; }"""
    assert "a" in changes(text, "return used;", "return used + spare;").hooked


def test_a_changed_string_changes_only_the_function_that_uses_it(changes):
    assert changes('void a(void) { use("one"); } void b(void) { use("two"); }', '"one"', '"longer"').hooked == ["a"]


def test_a_change_in_a_cold_part_hooks_its_function(changes):
    text = "__attribute__((cold)) void rare(int); int a(int n) { if (n) { rare(1); use(0); } use(&n); return n; }"
    assert changes(text, "rare(1)", "rare(2)").hooked == ["a"]


def test_static_variables_of_one_name_stay_with_their_functions(changes, compiled):
    text = "int a(void) { static int n; return ++n; } int b(void) { static int n; return n += 2; } /**/"
    added = "int c(void) { static int n; return n += 3; }"
    found = changes(text, "n += 2; } /**/", f"n += 4; }} {added}")
    old, new = compiled("old", text)[0], compiled("new", text.replace("/**/", added))[0]

    def variable(pieces, function):
        return next(each.target.name for each in pieces.named[function].references() if "n." in each.target.name)

    assert variable(new, "b") != variable(old, "b")
    assert [found.existing.get(variable(new, name)) for name in "abc"] == [variable(old, "a"), variable(old, "b"), None]
    assert found.hooked == ["b"]


def test_a_static_function_with_no_hook_is_carried_and_its_caller_hooked(changes):
    text = "static noinline notrace int f(int n) { use(&n); return 1 + n; } int a(int n) { return f(n) * 3; }"
    found = changes(text, "1 + n", "2 + n")
    assert found.hooked == ["a"]
    assert "f" not in found.existing


def test_functions_that_share_a_section_are_compared_one_by_one(changes):
    text = """static noinline in(".sched.text") int f(int n) { use(&n); return n; }
              in(".sched.text") int a(int n) { return f(n); }"""
    assert changes(text, "use(&n);", "use(&n); use(0);").hooked == ["f"]


REFUSED = [
    ("changed_data", "int limit = 1;", "= 1", "= 2"),
    ("changed_data", "int a(void) { static int n = 1; return ++n; }", "= 1", "= 2"),
    ("changed_data", "static char room[8]; void a(void) { use(room); }", "[8]", "[9]"),
    ("changed_data", "void f(void), g(void); void (*const table[])(void) = { f };", "{ f }", "{ g }"),
    ("changed_data", 'const char *names[] = { "one" };', "one", "two"),
    ("static_local", "void a(void) { { static int n; use(&n); } /**/ }", "/**/", "{ static int n; use(&n); }"),
    ("init_code", 'static int f(void) { return 1; } in(".init.text") int a(void) { return f(); }', "1;", "2;"),
    (
        "init_code",
        "void f(void); /**/",
        "/**/",
        'asm(".pushsection .initcall6.init, \\"a\\"; .long f - .; .popsection");',
    ),
    ("special_section", "/**/", "/**/", 'in("__param") int parameter = 1;'),
    ("not_hookable", "notrace int a(void) { return 1; }", "1;", "2;"),
    ("not_hookable", "static notrace int f(void) { return 1; } void a(void) { use(f); }", "1;", "2;"),
    ("not_hookable", 'in(".noinstr.text") int a(void) { return 1; }', "1;", "2;"),
]


@pytest.mark.parametrize(("code", "text", "old", "new"), REFUSED)
def test_what_cannot_be_patched_safely_is_refused(changes, code, text, old, new):
    with pytest.raises(ProblemError) as caught:
        changes(text, old, new)
    assert caught.value.problem.code == code


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("char flag;", "char flag, in_the_padding;", "in_the_padding"),
        ("char flag;", "short flag;", "flag"),
        ("int x, y;", "int y, x;", "unnamed"),
        ("bit : 1", "bit : 2", "bit"),
        ("IDLE, BUSY", "IDLE, WAKING, BUSY", "BUSY"),
        ("IDLE, BUSY", "IDLE, BUSY, GONE", None),
        ("long count", "unsigned long count", None),
    ],
)
def test_a_type_that_memory_already_holds_may_not_change(compiled, old, new, named):
    text = """struct s { char flag; long count; struct { int x, y; }; int bit : 1; enum { IDLE, BUSY } state; };
              long a(struct s *s) { return s->count; }"""
    found = compiled("old", text)[1].changes(compiled("new", text.replace(old, new))[1])
    assert (named in found[0]) if named else not found


def test_added_lines_do_not_move_the_line_numbers_of_the_rest(tmp_path):
    old = "a\n#if 0\nb\n#endif\n__LINE__\n/*\n * c\n */\n__LINE__\n#define M \\\n\td\n__LINE__\n"
    new = old.replace("b\n", "b\nb\n").replace(" * c\n", " * more\n * c\n").replace("\td\n", "\t\\\n\td\n")
    write_files(tmp_path, {"x/unit.c": old})
    lines = apply(diffs.parse(unified_diff("x/unit.c", old, new)), tmp_path, bool).lines("x/unit.c")
    done = subprocess.run(["gcc", "-E", "-P", "-"], input=with_old_numbers(lines), capture_output=True, text=True)
    assert done.stdout.split() == ["a", "5", "9", "12"]


@pytest.mark.parametrize(("flags", "jump"), [("2", "jne"), ("3", "je"), ("1 + 2", "je")])
def test_a_jump_label_becomes_a_test_of_its_key(flags, jump):
    site = '1:jmp .L5 # x\n\t.pushsection __jump_table,  "aw" \n\t .balign 8 \n\t.long 1b - . \n\t.long .L5 - . \n'
    assert without_jump_labels(f"{site}\t .quad key+8 + {flags} - .\n\t.popsection") == (
        f"cmpl $0, key+8(%rip)\n\t{jump} .L5"
    )


def test_an_object_that_is_written_again_still_links_and_runs(tmp_path):
    write_files(
        tmp_path, {"a.c": 'static int zero[9], n = 40; int main(void) { return zero[3] + n + "\\2"[zero[1]]; }'}
    )
    subprocess.run(["gcc", "-c", "a.c"], cwd=tmp_path, check=True)
    (tmp_path / "b.o").write_bytes(Elf.parse((tmp_path / "a.o").read_bytes()).to_bytes())
    subprocess.run(["gcc", "-z", "noexecstack", "b.o"], cwd=tmp_path, check=True)
    assert subprocess.run([tmp_path / "a.out"]).returncode == 42
