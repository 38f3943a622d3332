"""A claim that can be checked against the source."""

from pydantic import Field

from skills.shapes import Shape
from skills.source_tree import SourceTree
from skills.tools import RefusedError

LINES_OFF = 3
SHORTEST_QUOTE = 5  # characters; a brace or a keyword is on every line


class Quotation(Shape):
    file: str = Field(max_length=300)
    line: int = Field(ge=1)
    quote: str = Field(max_length=300)


def located(quotation: Quotation, tree: SourceTree) -> int | None:
    """The line that really holds it. Models miscount by a line or two, and that is forgiven."""
    wanted = "".join(quotation.quote.split())
    if len(wanted) < SHORTEST_QUOTE:
        return None
    try:
        lines = tree.text(quotation.file).split("\n")
    except RefusedError:
        return None
    near = range(max(1, quotation.line - LINES_OFF), min(len(lines), quotation.line + LINES_OFF) + 1)
    holding = [number for number in near if wanted in "".join(lines[number - 1].split())]
    return min(holding, key=lambda number: abs(number - quotation.line), default=None)
