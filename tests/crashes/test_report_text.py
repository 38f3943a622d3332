import pytest

from stage_runner.crashes.rendering import _environment
from stage_runner.knowledge.warnings import hostile_input_warning


@pytest.mark.parametrize(
    ("sentence", "is_warning"),
    [
        ("It is not protected against malicious input.", True),
        ("Don't use this function on untrusted data.", True),
        ("Only for trusted input.", True),
        ("The input must already be well-formed.", True),
        ("This assumes that the text is valid.", True),
        ("It is protected against malicious packets.", False),
        ("It never writes outside the buffer, even for malformed input.", False),
        ("This is the only function meant for untrusted data.", False),
        ("The buffer must be a valid pointer.", False),
    ],
)
def test_a_warning_in_the_documentation_is_told_from_a_promise(sentence, is_warning):
    assert bool(hostile_input_warning(f"Decodes. {sentence}")) == is_warning


def test_a_repositorys_text_cannot_become_markup_in_a_report():
    filters = _environment().filters
    assert filters["fenced"]("a\n```\n# b").startswith("````\n")
    assert filters["prose"]("<img> [x](y) @all\n# z `a<b>`") == r"\<img\> \[x\](y) \@all # z `a<b>`"
    assert filters["code"]("a`b\nc") == "`a'b c`"
