"""The parsers of compiler flags, dry runs and source text."""

from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from stage_runner.toolchain.recording.flags import external_libraries, meaningful_flags
from stage_runner.toolchain.sources import entry_points
from stage_runner.toolchain.systems.make import headers_in_dry_run
from stage_runner.toolchain.systems.recipe import library_only_setting
from tests.support.tasks import write_files

ROOT = Path("/task")
NAMES = st.text("abc é=_", min_size=1, max_size=6)
KEPT = st.tuples(st.sampled_from(["-D", "-U", "-I", "-isystem", "-iquote"]), NAMES)
DROPPED = st.sampled_from(
    [
        ["-O0"],
        ["-flto"],
        ["-Werror"],
        ["-fno-sanitize=all"],
        ["-DNDEBUG"],
        ["-o", "-Dx"],
        ["-MF", "-Iy"],
        ["a.c"],
        ["-m32"],
    ]
)


@given(st.lists(st.tuples(KEPT, st.booleans(), DROPPED)))
def test_flags_mean_the_same_joined_or_apart_and_whatever_stands_between_them(items):
    words = [word for pair, joined, noise in items for word in (*(["".join(pair)] if joined else pair), *noise)]
    expected = [option + (value if option in ("-D", "-U") else f"src/{value}") for (option, value), _, _ in items]
    assert meaningful_flags(words, ROOT / "src", ROOT) == expected


@given(
    st.lists(st.one_of(NAMES, st.sampled_from(["-I", "-D", "-o", "-include", "-Wp,-DX,-Iy", "-std=c99", "-L", "-l"])))
)
def test_any_command_line_gives_only_flags(words):
    assert all(flag.startswith("-") and len(flag) > 2 for flag in meaningful_flags(words, ROOT / "src", ROOT))


def test_only_libraries_from_outside_the_build_are_linked(tmp_path):
    write_files(tmp_path, {"lib/libown.a": ""})
    words = ["-Llib", "-lown", "-l", "z", "/opt/libx.a", str(tmp_path / "lib/libown.a"), "-o", "/out/liby.so"]
    assert external_libraries(words, tmp_path, tmp_path) == ["-lz", "/opt/libx.a"]


def test_a_dry_run_names_headers_in_the_folder_that_make_is_in(tmp_path):
    write_files(tmp_path, dict.fromkeys(["top.h", "lib/a.h", "lib/b.h", "lib/private.h", "api/c.h"], ""))
    log = f"""make[1]: Entering directory '{tmp_path}/lib'
cc -c a.c -include private.h
list='a.h \\
 b.h'; for p in $list; do echo $p; done
make[1]: Leaving directory '{tmp_path}/lib'
/usr/bin/install -m 644 top.h /usr/include/stdio.h
cd api && cp *.h /usr/include
"""
    found = [str(path.relative_to(tmp_path)) for path in headers_in_dry_run(log, tmp_path)]
    assert found == ["lib/a.h", "lib/b.h", "top.h", "api/c.h"]


def test_a_main_counts_only_where_it_is_code(tmp_path):
    text = '/* int main() { */ char *s = "main() {";\n#ifdef SELF_TEST\nint main(void)\n{ }\n#endif\n'
    write_files(tmp_path, {"guarded.c": text, "plain.c": text + "int main(int c, char **v) {}"})
    assert (entry_points(tmp_path / "guarded.c"), entry_points(tmp_path / "plain.c")) == (
        {"main": False},
        {"main": True},
    )


def test_options_are_set_so_that_tests_stay_out():
    names = ("X_BUILD_TESTS", "X_WITHOUT_TESTS", "X_LATEST", "X_UNICODE")
    assert [library_only_setting(name) for name in names] == [False, True, None, None]
