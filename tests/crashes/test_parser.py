from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stage_runner.crashes.parser import parse_report
from stage_runner.crashes.symbolizer import symbolise
from stage_runner.toolchain.llvm import find_llvm
from stage_runner.toolchain.process import run_bounded
from stage_runner.toolchain.sanitizers import sanitizer_environment

FAULTS = {
    "heap_overflow": ("heap-buffer-overflow", "memory"),
    "copy_overflow": ("heap-buffer-overflow", "memory"),
    "stack_overflow": ("stack-buffer-overflow", "memory"),
    "global_overflow": ("global-buffer-overflow", "memory"),
    "use_after_free": ("heap-use-after-free", "memory"),
    "double_free": ("double-free", "memory"),
    "bad_free": ("bad-free", "memory"),
    "negative_size": ("negative-size-param", "memory"),
    "overlap": ("memcpy-param-overlap", "memory"),
    "wild_write": ("segv", "memory"),
    "null_read": ("null-dereference", "memory"),
    "index_range": ("out-of-bounds-index", "memory"),
    "null_string": ("invalid-null-argument", "undefined"),
    "signed_overflow": ("signed-integer-overflow", "undefined"),
    "shift": ("invalid-shift", "undefined"),
    "divide": ("integer-divide-by-zero", "undefined"),
    "misaligned": ("misaligned-pointer-use", "undefined"),
    "leak": ("memory-leak", "leak"),
    "assertion": ("assertion-failure", "abort"),
    "aborts": ("abort", "abort"),
    "exits": ("exit", "abort"),
    "hang": ("timeout", "timeout"),
    "huge": ("out-of-memory", "out-of-memory"),
    "too_big": ("allocation-size-too-big", "out-of-memory"),
    "grow": ("out-of-memory", "out-of-memory"),
}


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    folder = tmp_path_factory.mktemp("with space")
    (folder / "the faults.c").write_bytes(Path(__file__).with_name("faults.c").read_bytes())
    flags = ["-g", "-fsanitize=address,undefined,fuzzer", "-fno-sanitize-recover=all"]
    built = run_bounded([find_llvm().cc, *flags, folder / "the faults.c", "-o", folder / "faults"], seconds=120)
    assert built.ok, built.text
    return folder / "faults"


def report_of(program, fault, symbolize=False, **options):
    (program.parent / fault).write_text(fault)
    limits = {"hang": ["-timeout=1"], "grow": ["-rss_limit_mb=100"]}.get(fault, [])
    environment = sanitizer_environment(leaks=True, symbolize=symbolize, allocator_may_return_null=0, **options)
    return run_bounded([program, *limits, fault], cwd=program.parent, env=environment, seconds=120).text


def functions(stack, program):
    return [frame.function for frame in symbolise([stack], program)[0]]


@pytest.mark.parametrize("fault", FAULTS)
def test_every_kind_of_report_gives_its_type_and_the_faulting_function(program, fault):
    trace = parse_report(report_of(program, fault))
    assert (trace.crash_type, trace.family) == FAULTS[fault]
    assert fault in functions(trace.stack, program)


def test_a_symbolised_report_gives_the_same_frames_as_a_bare_one(program):
    def places(trace):
        stacks = symbolise([trace.stack, trace.allocated, trace.freed], program)
        return [[(f.function, f.file, f.line) for f in stack if f.file.endswith("faults.c")] for stack in stacks]

    symbolised = parse_report(report_of(program, "use_after_free", symbolize=True))
    assert places(symbolised) == places(parse_report(report_of(program, "use_after_free")))
    assert [stack[0][0] for stack in places(symbolised)] == ["use_after_free", "make", "drop"]
    assert symbolised.stack[0].file == str(program.parent / "the faults.c")


@pytest.mark.parametrize(
    ("fault", "access", "size", "region"),
    [
        ("copy_overflow", "write", 5, "0 bytes after 4-byte region"),
        ("stack_overflow", "write", 1, "overflows the local variable 'local'"),
        ("global_overflow", "read", 1, "0 bytes after global variable 'table'"),
        ("huge", None, 3 << 30, ""),
        ("leak", None, 16, ""),
    ],
)
def test_the_access_and_its_place_are_read(program, fault, access, size, region):
    trace = parse_report(report_of(program, fault))
    assert (trace.access, trace.size, trace.region) == (access, size, region)


def test_an_assertion_reads_the_same_whether_libfuzzer_or_asan_handles_the_signal(program):
    for handler in (0, 1):
        trace = parse_report(report_of(program, "assertion", handle_abort=handler))
        assert (trace.crash_type, trace.message) == ("assertion-failure", "Assertion `one == zero' failed")


def test_unbounded_recursion_keeps_its_cycle(program):
    trace = parse_report(report_of(program, "recursion"))
    assert trace.family == "recursion"
    assert set(functions(trace.stack[1:], program)) == {"ping", "pong"}


def test_text_with_no_report_is_kept_as_unparsed():
    trace = parse_report("starting\nKilled\n")
    assert (trace.family, trace.message) == ("unparsed", "Killed")


@pytest.fixture(scope="module")
def real_lines(program):
    return [line for fault in ("use_after_free", "leak", "shift") for line in report_of(program, fault).splitlines()]


@given(data=st.data())
def test_cut_shuffled_and_polluted_reports_never_raise(real_lines, data):
    cut = st.builds(lambda line, end: line[:end], st.sampled_from(real_lines), st.integers(0, 200))
    trace = parse_report("\n".join(data.draw(st.lists(st.sampled_from(real_lines) | cut | st.text(), max_size=40))))
    assert type(trace).model_validate_json(trace.model_dump_json()) == trace
