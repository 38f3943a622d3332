"""Strings, as far as they could name a module or an attribute."""

import re
from itertools import product

from stage_runner.reachability.flow.values import DATA, OTHER, Pattern, Values

NAME_LIKE = re.compile(r"[\w.:%{}()-]{0,120}")
PLACEHOLDER = re.compile(r"%(?:\(\w+\))?[sdr]|\{\w*\}")
MAX_COMBINATIONS = 16
ANY_TEXT = Pattern("", "")


def text_value(text: str) -> object:
    return text if NAME_LIKE.fullmatch(text) else DATA


def texts_among(values: Values) -> list[str | Pattern]:
    """Whatever else the values hold counts as any text."""
    known = [value for value in values if type(value) is str or type(value) is Pattern]
    vague = not known or any(value is not OTHER and value is not None and value not in known for value in values)
    return [*known, ANY_TEXT] if vague else known


def joined(parts: list[Values]) -> Values:
    results: list[str | Pattern] = [""]
    for part in parts:
        options = texts_among(part)
        if len(results) * len(options) > MAX_COMBINATIONS:
            options = [ANY_TEXT]
        results = list(dict.fromkeys(_concatenated(left, right) for left, right in product(results, options)))
    return tuple({_usable(result): None for result in results})


def formatted(template: str, arguments: list[Values]) -> Values:
    pieces = PLACEHOLDER.split(template)
    if len(arguments) != len(pieces) - 1 or re.search(r"\{\w|%\(", template):
        arguments = [(DATA,)] * (len(pieces) - 1)
    parts: list[Values] = [(pieces[0],)]
    for argument, piece in zip(arguments, pieces[1:], strict=True):
        parts += [argument, (piece,)]
    return joined(parts) if len(pieces) > 1 else (DATA,)


def _concatenated(left: str | Pattern, right: str | Pattern) -> str | Pattern:
    if isinstance(left, str):
        return left + right if isinstance(right, str) else Pattern(left + right.prefix, right.suffix)
    return Pattern(left.prefix, left.suffix + right if isinstance(right, str) else right.suffix)


def _usable(text: str | Pattern) -> object:
    if isinstance(text, str):
        return text_value(text)
    return text if text != ANY_TEXT and NAME_LIKE.fullmatch(text.prefix + text.suffix) else DATA
