from hypothesis import given
from hypothesis import strategies as st

from stage_runner.crashes.minimise import minimise


def screen_of(bug_in):
    def screen(candidates):
        ran = next((at + 1 for at, each in enumerate(candidates) if bug_in(each)), len(candidates))
        return [bug_in(each) == "wanted" for each in candidates[:ran]]

    return screen


@given(st.binary(max_size=300), st.binary(max_size=300))
def test_only_what_the_bug_needs_is_left(before, after):
    screen = screen_of(lambda data: b"<bug>" in data and "wanted")
    assert minimise(before + b"<bug>" + after, screen, lambda: True) == b"<bug>"


@given(st.binary(max_size=100))
def test_a_shorter_input_with_another_bug_is_never_taken(padding):
    def bug_in(data):
        return "wanted" if len(data) >= 4 and b"!" in data else "other"

    shortest = minimise(padding + b"abc!", screen_of(bug_in), lambda: True)
    assert (bug_in(shortest), len(shortest)) == ("wanted", 4)


def test_with_no_allowance_the_input_comes_back_untouched():
    assert minimise(b"a <bug>", screen_of(lambda data: "wanted"), lambda: False) == b"a <bug>"
