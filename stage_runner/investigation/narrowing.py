"""Writing a computed lookup out as its few constant cases, so that the analysis can follow it."""

import ast
import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from skills.judge_reachability.schema import Site
from stage_runner.contracts.audit import Step
from stage_runner.investigation.call_paths import code_cited, may_give, source_of_name
from stage_runner.investigation.closed_names import OpenError, Prover
from stage_runner.investigation.code import SOURCE, Code, ObjectionError
from stage_runner.investigation.syntax import Module, name_of, own_nodes, spans

NAME_ARGUMENT = {"getattr": 1, "import_module": 0, "__import__": 0}


@dataclass(frozen=True)
class Lookup:
    step: Step
    call: ast.Call
    names: list[str]
    limits: list[Step]

    @property
    def position(self) -> int:
        return NAME_ARGUMENT[name_of(self.call.func) or ""]

    @property
    def where(self) -> str:
        return f"{self.step.path}:{self.step.line}"


def lookup_at(code: Code, site: Site) -> Lookup:
    step, statement = code_cited(code, site)
    calls = [node for node in own_nodes(statement) if isinstance(node, ast.Call) and _is_computed(node)]
    calls = [call for call in calls if spans(call, step.line)]
    if len(calls) != 1:
        raise ObjectionError(f"{step.path}:{step.line} is not one getattr or import_module with a computed name.")
    if not site.names or not site.limited_at:
        raise ObjectionError(f"{step.path}:{step.line} needs its `names`, and `limited_at` to show them.")
    return Lookup(step, calls[0], sorted(set(site.names)), [source_of_name(code, each) for each in site.limited_at])


def require_possible(code: Code, lookup: Lookup) -> None:
    try:
        proved = _prove(code, lookup)
    except OpenError:
        for name in lookup.names:
            if not any(may_give(limit, name) for limit in lookup.limits):
                raise ObjectionError(f"No cited line gives {lookup.where} the name {name!r}.") from None
    else:
        if not proved.issuperset(lookup.names):
            raise ObjectionError(f"{lookup.where} can only take {', '.join(sorted(proved))}.")


def require_closed(code: Code, lookup: Lookup) -> None:
    try:
        proved = _prove(code, lookup)
    except OpenError as cause:
        raise ObjectionError(f"Other names cannot be ruled out at {lookup.where}: {cause}.") from None
    if proved != set(lookup.names):
        raise ObjectionError(f"{lookup.where} can take {', '.join(sorted(proved))}, which is not what was claimed.")


def spelled_out(code: Code, lookups: Sequence[Lookup]) -> dict[str, str]:
    """The text of each file with its lookups replaced. Every line keeps its number."""
    texts: dict[str, bytes] = {}
    bounds: dict[str, int] = {}
    once_each = {id(lookup.call): lookup for lookup in lookups}.values()
    for lookup in sorted(once_each, key=lambda each: (each.call.lineno, each.call.col_offset), reverse=True):
        path, call = lookup.step.path, lookup.call
        if not code.is_verbatim(path):
            raise ObjectionError(f"{path} cannot be analysed again: it holds a key, or is not UTF-8.")
        text = texts.get(path) or code.module(path).text.encode()
        start = _offset(text, call.lineno, call.col_offset)
        end = _offset(text, call.end_lineno or call.lineno, call.end_col_offset or 0)
        if end > bounds.get(path, len(text)):
            raise ObjectionError(f"{lookup.where} holds another of the sites.")
        cases = " or ".join(ast.unparse(_with_name(lookup, name)) for name in lookup.names)
        padding = "\n" * text.count(b"\n", start, end)
        texts[path], bounds[path] = text[:start] + f"({cases}{padding})".encode() + text[end:], start
    overlay = {path: text.decode() for path, text in texts.items()}
    for path, rewritten in overlay.items():
        try:
            Module(rewritten)
        except SyntaxError:
            raise ObjectionError(f"The lookups in {path} cannot be written out.") from None
    return overlay


def _prove(code: Code, lookup: Lookup) -> set[str]:
    own = PurePosixPath(lookup.step.path)
    # A package's variable can be changed by the project, and by any package that uses it.
    roots = [SOURCE] if lookup.step.package is None else [SOURCE, *code.packages]
    others = [path for root in roots for path in code.files(root) if path.endswith(".py") and path != str(own)]

    def mentioning(word: str) -> Iterator[Module]:
        try:
            yield from (code.module(path) for path in others if word in code.text(path))
        except ObjectionError as objection:
            raise OpenError(str(objection).rstrip(".")) from None

    prover = Prover(code.module(str(own)), own.parent.name if own.stem == "__init__" else own.stem, mentioning)
    return prover.strings(lookup.call.args[lookup.position])


def _is_computed(call: ast.Call) -> bool:
    position = NAME_ARGUMENT.get(name_of(call.func) or "")
    if position is None or len(call.args) <= position or any(isinstance(each, ast.Starred) for each in call.args):
        return False
    return not isinstance(call.args[position], ast.Constant)


def _with_name(lookup: Lookup, name: str) -> ast.Call:
    call = copy.copy(lookup.call)
    call.args = [ast.Constant(name) if index == lookup.position else each for index, each in enumerate(call.args)]
    return call


def _offset(text: bytes, line: int, column: int) -> int:
    return sum(len(each) + 1 for each in text.split(b"\n")[: line - 1]) + column
