"""Finding the answer, or a call of a tool, in what a model wrote."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, TypeVar

from pydantic import ValidationError
from pydantic_core import from_json

from skills.shapes import Shape, ToolCall

A = TypeVar("A", bound=Shape)

MAX_FALSE_STARTS = 200


def answer_in(text: str, shape: type[A]) -> A:
    """The last object that fits, since models draft before they answer. ValueError says what is wrong."""
    fault = "It holds no complete JSON object with the schema's fields."
    for found in reversed([found for found in _objects(text) if found.keys() & shape.model_fields.keys()]):
        try:
            return shape.model_validate_json(json.dumps(found))
        except ValidationError as failure:
            fault = faults_of(failure)
    raise ValueError(fault)


def complete_part_of(text: str, shape: type[A]) -> A | None:
    """Of an answer that was cut off: its finished fields, and its last list without the item that was being written."""
    with suppress(ValueError):
        found = from_json(text[text.index("{") :], allow_partial=True)
        last = next(reversed(found.values()), None)
        if isinstance(last, list) and last:
            last.pop()
        if any(found.values()):
            return shape.model_validate(found)
    return None


def calls_in(text: str) -> list[ToolCall]:
    return [
        ToolCall(name=json.dumps(found["tool"]).strip('"'), arguments=json.dumps(found["arguments"]))
        for found in _objects(text)
        if found.keys() == {"tool", "arguments"}
    ]


def faults_of(failure: ValidationError) -> str:
    return "; ".join(
        f"{'.'.join(map(str, fault['loc']))[:80] or 'JSON'}: {fault['msg']}" for fault in failure.errors()[:5]
    )


def _objects(text: str) -> Iterator[dict[str, Any]]:
    if text.lstrip().startswith("<think>"):
        text = text.partition("</think>")[2]
    decoder = json.JSONDecoder(strict=False)  # models leave raw line breaks in the code that they quote
    position = false_starts = 0
    while (start := text.find("{", position)) >= 0 and false_starts < MAX_FALSE_STARTS:
        try:
            found, position = decoder.raw_decode(text, start)
        except (ValueError, RecursionError):
            position, false_starts = start + 1, false_starts + 1
        else:
            yield found
