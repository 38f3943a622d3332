"""An audit's result can run to megabytes, and a page lists fifty tasks."""

import json
from typing import Any

LARGEST_WHOLE_RESULT = 32_000  # characters
LONGEST_TEXT = 100


def brief_of(result: dict[str, Any] | None) -> dict[str, Any] | None:
    """None if it is small enough as it is. Every finding or patch stays, with its verdict and without its details."""
    if result is None or len(json.dumps(result)) <= LARGEST_WHOLE_RESULT:
        return None
    return {name: [*map(_bare, value)] if isinstance(value, list) else value for name, value in result.items()}


def _bare(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _bare(each) for name, each in value.items()}
    if isinstance(value, str) and len(value) > LONGEST_TEXT:
        return f"{value[:LONGEST_TEXT]}…"
    return [] if isinstance(value, list) else value
