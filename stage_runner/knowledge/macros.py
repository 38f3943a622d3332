"""What macros say: named constants, and the arguments that a wrapper always passes."""

import ast
import operator
import re
from collections.abc import Callable

from stage_runner.contracts.api import Api

OPERATORS: dict[type, Callable[[int, int], int]] = {
    ast.BitOr: operator.or_,
    ast.BitAnd: operator.and_,
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.LShift: lambda value, bits: value << min(abs(bits), 63),
}
SIMPLE = re.compile(r"(\d\w*+(?<![g-kmoqrstvwyzG-KMOQRSTVWYZ])|[A-Za-z_]\w*+|[-+*|&<() \t]){1,200}")
CAST = re.compile(r"\(\s*[A-Za-z_][\w ]*\)(?=\s*[\w(~])")
INTEGER_SUFFIX = re.compile(r"\b(0[xX][0-9a-fA-F]+|\d+)[uUlL]+\b")
WRAPPER = re.compile(
    r"\((?P<params>[^()]*)\)\s*(?P<open>\()?\s*(?P<callee>\w+)\s*\((?P<arguments>.*)\)\s*(?(open)\))$", re.DOTALL
)
BOOLEANS = {"false": 0, "true": 1}
MAX_DEFINITION_LENGTH = 400


def apply_macros(api: Api, macros: dict[str, str]) -> None:
    functions = {function.name: function for function in api.functions}
    for name, raw in macros.items():
        definition = re.sub(r"/\*.*?\*/|\\\r?\n", " ", raw[:MAX_DEFINITION_LENGTH], flags=re.DOTALL).rstrip()
        if wrapper := WRAPPER.match(definition):
            function = functions.get(wrapper["callee"])
            arguments = [argument.strip() for argument in wrapper["arguments"].split(",")]
            own = set(re.findall(r"\w+", wrapper["params"]))
            if function and len(arguments) == len(function.params):
                for param, argument in zip(function.params, arguments, strict=True):
                    if not own & set(re.findall(r"\w+", argument)) and re.search(r"(?i)sizeof|ver", argument):
                        param.constant = argument
        elif text := re.fullmatch(r'\s+"([^"\\]*)"', definition):
            api.strings[name] = text[1]
        elif definition[:1].isspace() and (value := evaluate(definition, api.integers)) is not None:
            api.integers[name] = value


def evaluate(expression: str, known: dict[str, int]) -> int | None:
    """The value of a simple integer expression in C, or None."""
    if not SIMPLE.fullmatch(expression):
        return None
    try:
        value = _value(ast.parse(INTEGER_SUFFIX.sub(r"\1", CAST.sub("", expression)).strip(), mode="eval").body, known)
    except (SyntaxError, KeyError, ValueError, RecursionError):
        return None
    return value if abs(value) < 2**63 else None


def _value(node: ast.expr, known: dict[str, int]) -> int:
    match node:
        case ast.Constant(value=int(value)):
            return value
        case ast.Name(id=name):
            return BOOLEANS[name] if name in BOOLEANS else known[name]
        case ast.UnaryOp(op=ast.USub(), operand=operand):
            return -_value(operand, known)
        case ast.BinOp(left=left, op=op, right=right):
            return OPERATORS[type(op)](_value(left, known), _value(right, known))
    raise ValueError(node)
