import pytest

from stage_runner.contracts.crashes import Frame
from stage_runner.contracts.folder import TaskFolder
from stage_runner.crashes.arguments import asserted_parameters
from stage_runner.crashes.sources import Sources


@pytest.mark.parametrize(
    ("before", "assertion", "parameters"),
    [
        ("", "assert(is_open(self));", {"self"}),
        ("int unused = 0;", "assert(self->mode == READING);", {"self"}),
        ("step(self);", "assert(size % sizeof(wide) == 0);", {"size"}),
        ("if (self->wide)", "assert(size < LIMIT);", {"size"}),
        ("step(self);", "assert(self->mode == READING);", set()),
        ("int used = step(self);", "assert(used <= size);", set()),
        ("", "step(self);", set()),
    ],
)
def test_a_precondition_is_told_from_an_invariant(tmp_path, before, assertion, parameters):
    (tmp_path / "a.c").write_text(f"API(int) feed(parser *self, size_t size) {{\n{before}\n{assertion}\n}}\n")
    sources = Sources(TaskFolder(tmp_path), tmp_path, [tmp_path], [], set())
    assert asserted_parameters(Frame(file="a.c", line=3, origin="library"), sources) == parameters


@pytest.mark.parametrize(
    ("file", "is_the_librarys"), [("grammar.y", True), ("lib/grammar.y", True), ("io/grammar.y", False)]
)
def test_a_grammar_is_the_librarys_from_wherever_its_parser_was_generated(tmp_path, file, is_the_librarys):
    tree = tmp_path / "tree"
    (tree / "lib").mkdir(parents=True)
    (tree / "lib/grammar.y").touch()
    assert Sources(TaskFolder(tmp_path), tree, [tree], [], set()).is_the_librarys(Frame(file=file)) is is_the_librarys
