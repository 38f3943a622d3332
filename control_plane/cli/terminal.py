"""Writing to the terminal. A repository's text stays text: it carries no markup and no escape sequence."""

import re
import sys
from collections.abc import Iterable

from rich.console import Console
from rich.table import Table
from rich.text import Text

from control_plane.views import FindingPage, TaskPage
from stage_runner.contracts.base import Model

CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")

output = Console(soft_wrap=True, highlight=False)
errors = Console(soft_wrap=True, highlight=False, stderr=True)

Piece = str | tuple[str, str]  # with its style


def plain(content: str) -> str:
    return CONTROL.sub("", content)


def text(*pieces: Piece) -> Text:
    return Text.assemble(*(plain(p) if isinstance(p, str) else (plain(p[0]), p[1]) for p in pieces))


def say(console: Console, *pieces: Piece) -> None:
    console.print(text(*pieces))


def print_table(headings: list[str], rows: list[list[Piece]]) -> None:
    """Never cut to the terminal's width: half an id or a path is of no use."""
    table = Table(*headings, box=None, pad_edge=False, show_header=any(headings), header_style="dim")
    for row in rows:
        table.add_row(*map(text, row))
    for line in output.render_lines(table, output.options.update_width(10_000), pad=False):
        rendered = Text.assemble(*((segment.text, segment.style or "") for segment in line))
        rendered.rstrip()
        output.print(rendered)


def print_facts(facts: Iterable[tuple[str, str]]) -> None:
    print_table(["", ""], [[(label, "dim"), value] for label, value in facts])


def print_json(document: Model) -> None:
    sys.stdout.buffer.write(document.model_dump_json(indent=2).encode() + b"\n")
    sys.stdout.flush()


def print_page(page: TaskPage | FindingPage, headings: list[str], rows: list[list[Piece]], *, json: bool) -> None:
    if json:
        print_json(page)
    elif not rows:
        say(errors, "There are none.")
    else:
        print_table(headings, rows)
        if page.next_cursor:
            say(errors, (f"There are more: add --cursor {page.next_cursor}", "dim"))
