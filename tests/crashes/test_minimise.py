from hypothesis import given
from hypothesis import strategies as st

from stage_runner.crashes.minimise import minimise


def trial_of(bug_in):
    def trial(candidates):
        return next(((at, bug_in(each) == "wanted") for at, each in enumerate(candidates) if bug_in(each)), None)

    return trial


@given(st.binary(max_size=300), st.binary(max_size=300))
def test_only_what_the_bug_needs_is_left(before, after):
    trial = trial_of(lambda data: b"<bug>" in data and "wanted")
    assert minimise(before + b"<bug>" + after, trial, lambda: True) == b"<bug>"


@given(st.binary(max_size=100))
def test_a_shorter_input_with_another_bug_is_never_taken(padding):
    def bug_in(data):
        return "wanted" if len(data) >= 4 and b"!" in data else "other"

    shortest = minimise(padding + b"abc!", trial_of(bug_in), lambda: True)
    assert (bug_in(shortest), len(shortest)) == ("wanted", 4)


def test_with_no_allowance_the_input_comes_back_untouched():
    assert minimise(b"a <bug>", trial_of(lambda data: "wanted"), lambda: False) == b"a <bug>"
