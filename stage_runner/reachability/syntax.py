"""Parsing Python without running it."""

import ast
import warnings


def parse_python(source: str | bytes) -> ast.Module | None:
    """None for what this interpreter cannot parse: Python 2, newer syntax, or a template."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
