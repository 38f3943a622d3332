"""What the repository's own tests, examples and tools pass to the API."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

from stage_runner.contracts.api import Api, Function, Variable
from stage_runner.knowledge.macros import evaluate
from stage_runner.knowledge.syntax import call_arguments, find_all, text_of
from stage_runner.seeds.literals import unescape
from stage_runner.toolchain.sources import is_auxiliary, language_of, list_files

MAX_FILE_BYTES = 1 << 19
MAX_BYTES_READ = 3 << 20
MAX_KNOWN_CALLS = 70
MAX_EXAMPLES = 12
MAX_EXAMPLE_LENGTH = 200
# In a known call these stand for arguments that the harness supplies.
BY_ROLE = "?"
OUTPUT = "&"
STRING = re.compile(r'"((?:[ !#-\[\]-~]|\\[ -~])*)"')
WRAPPED_STRING = re.compile(rf"(?:[A-Z_]+ ?\(|\([\w *]+\) ?)?{STRING.pattern}\)?")
NUMBER = re.compile(r"-?\d[\w.]*")
NULLS = ("NULL", "nullptr", "0")


def add_call_sites(api: Api, source: Path) -> None:
    functions = defaultdict(list)
    for function in api.functions:
        functions[function.short_name].append(function)
    passed: dict[tuple[str, int], Counter[int | str | None]] = defaultdict(Counter)
    sites: Counter[str] = Counter()
    for name, arguments in _calls(source, set(functions)):
        for function in functions[name]:
            sites[function.symbol] += 1
            params = function.params[function.kind == "method" :]
            if function.variadic and (known := _known_call(function, arguments, api)):
                function.known_calls.append(known)
            for position, (param, text) in enumerate(zip(params, arguments, strict=False)):
                passed[function.symbol, position].update(_constant(param, text, api))
    for function in api.functions:
        function.times_called = sites[function.symbol]
        distinct = [list(call) for call in dict.fromkeys(map(tuple, function.known_calls))]
        function.known_calls = distinct[:: len(distinct) // (MAX_KNOWN_CALLS + 1) + 1]
        for position, param in enumerate(function.params[function.kind == "method" :]):
            # Null and negative numbers are what tests of errors pass, unless most callers do.
            counted = passed[function.symbol, position].most_common(MAX_EXAMPLES)
            commonest = [
                value
                for value, count in counted
                if 2 * count > sites[function.symbol] or isinstance(value, str) or (value is not None and value >= 0)
            ]
            param.examples = list(dict.fromkeys([*_constant(param, param.default, api), *commonest]))


def _constant(param: Variable, text: str, api: Api) -> list[int | str | None]:
    """The argument's value, if it has a fixed one."""
    if param.type.kind == "pointer" and text in NULLS:
        return [None]
    if param.type.kind == "pointer" and (literal := WRAPPED_STRING.fullmatch(text)):
        return [unescape(literal[1].encode()).decode("latin-1")[:MAX_EXAMPLE_LENGTH]]
    if param.type.is_number and (character := re.fullmatch(r"'([ -~])'", text)):
        return [ord(character[1])]
    value = evaluate(re.sub(r"\w+::", "", text), api.integers) if param.type.is_number else None
    return [] if value is None else [value]


def _calls(source: Path, names: set[str]) -> Iterator[tuple[str, list[str]]]:
    budget = MAX_BYTES_READ
    for relative in sorted(list_files(source), key=lambda path: not is_auxiliary(path)):
        language = language_of(relative)
        if not language or (size := (source / relative).stat().st_size) > min(MAX_FILE_BYTES, budget):
            continue
        budget -= size
        for call in find_all((source / relative).read_bytes(), language, "call_expression"):
            name = re.split(r"::|\.|->", text_of(call.child_by_field_name("function")))[-1]
            if name in names:
                yield name, [text_of(argument) for argument in call_arguments(call)]


def _known_call(function: Function, arguments: list[str], api: Api) -> list[str] | None:
    """The last fixed argument describes the variable ones, so from there on only literals and outputs will do."""
    described_from = len(function.params) - 1
    fixed = list(zip(function.params[:described_from], arguments, strict=False))
    # A flag can change what the variable arguments mean, so numbers stay as they are written too.
    if any(param.type.is_number and evaluate(text, api.integers) is None for param, text in fixed):
        return None
    known = [text if param.type.is_number else BY_ROLE for param, text in fixed]
    for position, text in enumerate(arguments[described_from:], described_from):
        if STRING.fullmatch(text) or NUMBER.fullmatch(text) or text == "NULL" or text in api.integers:
            known.append(text)
        elif position > described_from and re.fullmatch(r"&\w+", text):
            known.append(OUTPUT)
        else:
            return None
    return known if len(arguments) > described_from else None
