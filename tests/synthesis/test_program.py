from hypothesis import given
from hypothesis import strategies as st

from stage_runner.synthesis.program import MAGIC, MAX_RECORDS, Program, Record, decode
from stage_runner.synthesis.traces import Slot, parse_trace

records = st.builds(
    Record, st.integers(0, 0xFFFF), st.lists(st.binary(max_size=20), max_size=5).map(tuple), st.integers(0, 255)
)


@given(st.builds(Program, st.binary(max_size=40), st.lists(records, max_size=8).map(tuple)))
def test_a_program_survives_encoding(program):
    assert decode(program.encode()) == program


@given(st.binary(max_size=60), st.integers(0, 70))
def test_any_bytes_decode_to_a_prefix_and_a_bounded_list_of_calls(body, claimed):
    data = body + claimed.to_bytes(2, "little") + MAGIC
    program = decode(data)
    assert data.startswith(program.payload)
    assert len(program.records) <= MAX_RECORDS


def test_a_sample_file_is_all_payload():
    assert decode(b"<a>text</a>") == Program(b"<a>text</a>")


def test_a_trace_holds_only_the_calls_that_were_made():
    text = "#call 0 7\n#object 0 1 0x10\n#call 1 8\n#bytes 0 6869\nnoise\n#run\n#keep 2 0x20\n    #0 0x1 in f\n"
    [call] = parse_trace(text).calls
    assert (call.id, call.values, call.kept, call.returned) == (8, {0: b"hi"}, [Slot(2, 0x20)], False)


@given(st.lists(st.lists(st.sampled_from(["#call", "#run", "#keep", "#bytes", "#heap", "1", "-1", "zz"]), max_size=6)))
def test_output_that_imitates_a_trace_makes_no_more_calls_than_it_announces(lines):
    text = "\n".join(" ".join(line) for line in lines)
    assert len(parse_trace(text).calls) == lines.count(["#run"])
