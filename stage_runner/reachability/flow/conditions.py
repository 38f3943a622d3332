"""Conditions that can be decided without running anything: on the version of Python, and on a value's class."""

import ast
import operator
from collections.abc import Callable
from typing import Any

from stage_runner.reachability.flow.scopes import parameters
from stage_runner.reachability.flow.values import Bound, Class, Foreign, Function, Instance, Module, Pattern, Values

VERSION = (Foreign("sys.version_info"),)
PYTHONS = [(3, minor, 0, "final", 0) for minor in range(5, 20)]
COMPARISONS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
PARTS: dict[str, Any] = {":": slice(None), "0": 0, ":2": slice(2), "0:2": slice(2), ":3": slice(3)}
PLAIN_TYPES = {
    f"builtins.{each.__name__}" for each in (str, bytes, bytearray, int, float, bool, list, tuple, dict, set)
}


def unanimous(answers: list[bool | None]) -> bool | None:
    return answers[0] if answers and all(answer is answers[0] for answer in answers) else None


def in_every_python(node: ast.Compare, evaluate: Callable[[ast.expr], Values]) -> bool | None:
    """A comparison of sys.version_info, or of a part of it, with a constant."""
    left, part = node.left, ":"
    if isinstance(left, ast.Subscript):
        part, left = ast.unparse(left.slice), left.value
    elif isinstance(left, ast.Attribute) and left.attr == "major":
        left, part = left.value, "0"
    pick, compare = PARTS.get(part), COMPARISONS.get(type(node.ops[0]))
    if pick is None or compare is None or len(node.ops) > 1 or type(left) not in (ast.Name, ast.Attribute):
        return None
    if type(node.comparators[0]) not in (ast.Constant, ast.Tuple) or evaluate(left) != VERSION:
        return None
    try:
        return unanimous([compare(each[pick], ast.literal_eval(node.comparators[0])) for each in PYTHONS])
    except (ValueError, TypeError):
        return None


def keeps_option(node: ast.Assign, function: ast.AST | None) -> bool:
    """`self.strict = strict` in a constructor. Other fields are state, which code that is missed may change."""
    if type(function) is not ast.FunctionDef or function.name != "__init__" or len(node.targets) > 1:
        return False
    return type(node.value) is ast.Name and any(each.arg == node.value.id for each in parameters(function.args))


def is_instance(values: Values, classes: Values) -> bool | None:
    answers = [[_is_instance(value, each) for each in classes] for value in values]
    return unanimous([True if some and all(some) else False if unanimous(some) is False else None for some in answers])


def _is_instance(value: object, candidate: object) -> bool | None:
    is_code = type(value) in (Function, Bound, Module)
    if isinstance(candidate, Foreign) and candidate.name in PLAIN_TYPES:
        if type(value) in (str, Pattern):
            return candidate.name == "builtins.str"
        is_plain_object = isinstance(value, Instance) and all(
            each == Foreign("builtins.object") for each in value.of.foreign
        )
        return False if is_code or value is None or type(value) is Class or is_plain_object else None
    if isinstance(candidate, Class) and not candidate.metaclasses:
        if isinstance(value, Instance) and candidate in value.of.order:
            return True
        return False if value is None or type(value) in (str, Pattern, bool) or is_code else None
    return None
