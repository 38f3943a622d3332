"""The code in templates of the Django and Jinja kind."""

import re

SUFFIXES = (".html", ".htm", ".jinja", ".jinja2", ".j2", ".txt", ".xml", ".tpl", ".tmpl")
MAX_BYTES = 1 << 20
CODE = re.compile(r"\{[{%]((?:[^{}]|\{[^{}]{0,500}\}){1,2000}?)[%}]\}")
FILTER = re.compile(r"""(?:\||\bfilter\s|\bmap\(\s*["'])\s*(\w+)""")


def filters_in(text: str) -> set[str]:
    return {name for code in CODE.findall(text) for name in FILTER.findall(code)}
