"""The templates of reports and reproducers. A repository's text goes into them only as text."""

import re
from functools import cache
from pathlib import Path

import jinja2

from stage_runner.synthesis.reproducer import c_literal


def render(template: str, **values: object) -> str:
    return _environment().get_template(template).render(values)


def _fenced(text: str, language: str = "") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


def _code(text: object) -> str:
    return f"`{' '.join(str(text).replace('`', chr(39)).split())}`"


def _prose(text: str) -> str:
    """Our sentences quote names and comments, which must not become markup. Code spans stay."""
    parts = " ".join(text.split()).split("`")
    is_balanced = len(parts) % 2 == 1
    escaped = (
        part if is_balanced and index % 2 else re.sub(r"([\\<>\[\]*|@]|(?<!\w)_|_(?!\w))", r"\\\1", part)
        for index, part in enumerate(parts)
    )
    return ("`" if is_balanced else "'").join(escaped)


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {"c_literal": c_literal, "fenced": _fenced, "code": _code, "prose": _prose}
    return environment
