"""Functions for the library to call back: allocators, readers, writers and listeners."""

from dataclasses import dataclass
from typing import Literal

from stage_runner.contracts.api import CType, Function, Variable
from stage_runner.synthesis import words
from stage_runner.synthesis.lengths import is_bytes
from stage_runner.synthesis.roles import UnknownRoleError
from stage_runner.synthesis.words import identifier, words_of

Purpose = Literal["allocate", "free", "read", "write", "escape", "answer", "listen"]
READS = words.Vocabulary("load input in fill", run_on="read")
FATAL = words.Vocabulary("error fatal panic")


@dataclass(frozen=True)
class Callback:
    name: str
    purpose: Purpose
    definition: str


def purpose_of(variable: Variable, function: Function, errors_jump: bool) -> Purpose:
    signature = variable.type.points_to("function")
    assert signature and signature.target
    result, params = signature.target, signature.params
    own_names = " ".join([variable.name, *variable.type.aliases[:1], *signature.aliases[:1]])
    # The function's name speaks for its only callback.
    is_only = sum(param.type.points_to("function") is not None for param in function.params) == 1
    is_its_setter = is_only and variable in function.params and function.short_name in words.SETS
    names = f"{own_names} {function.short_name * is_its_setter}".lower()
    if result.points_to("void") and "alloc" in names and _sizes(params):
        return "allocate"
    if result.kind == "void" and "free" in names and any(p.type.points_to("void") for p in params):
        return "free"
    buffer = _buffer(params)
    reads = own_names in READS or (is_only and function.short_name in READS)
    if buffer is not None and _is_writable(params[buffer].type) and reads:
        return "read" if "write" not in words_of(own_names) else "write"
    if buffer is not None and (result.kind != "void" or own_names in words.WRITES):
        return "write" if "size_t" in result.aliases or result.kind == "void" else "answer"
    if errors_jump and result.kind == "void" and variable.name in FATAL:
        return "escape"
    return "answer" if result.is_number else "listen"


def write_callback(variable: Variable, function: Function, errors_jump: bool) -> Callback:
    signature = variable.type.points_to("function")
    assert signature and signature.target
    result, params = signature.target, signature.params
    if any("(" in each.spelling or "[" in each.spelling for each in [result, *(param.type for param in params)]):
        raise UnknownRoleError(f"the callback `{variable.name}` has a type that cannot be written out")
    purpose = purpose_of(variable, function, errors_jump)
    names = [f"{param.name.strip('_')}_" if param.name in ("size_t", "") else param.name for param in params]
    body = _body(purpose, f"{variable.name} {variable.type.aliases} {function.name}", result, params, names)
    if result.kind != "void" and not any(line.startswith("return") for line in body):
        body += [f"static {result.spelling} nothing;", "return nothing;"]
    declared = ", ".join(declare(param.type, name) for param, name in zip(params, names, strict=True)) or "void"
    name = f"on_{identifier((variable.type.aliases or signature.aliases or [variable.name])[0])}"
    lines = "".join(f"\n  {line}" for line in body) + "\n" * bool(body)
    return Callback(name, purpose, f"static {declare(result, '@')}({declared}) {{{lines}}}")


def only_listens(function: Function) -> bool:
    """Whether it takes callbacks that are only told of numbers and constant data, so that ignoring them is right."""
    signatures = [found for param in function.params if (found := param.type.points_to("function"))]
    shown = [param.type.target for signature in signatures for param in signature.params[1:] if param.type.target]
    passive = all(each.target and each.target.kind == "void" for each in signatures)
    return bool(signatures) and passive and all(each.const or (each.target and each.target.const) for each in shown)


def declare(ctype: CType | str, name: str) -> str:
    spelling = ctype if isinstance(ctype, str) else ctype.spelling
    return f"{spelling}{'' if spelling.endswith(('*', '&')) else ' '}{name}"


def _body(purpose: Purpose, label: str, result: CType, params: list[Variable], names: list[str]) -> list[str]:
    sizes = [names[at] for at in _sizes(params)]
    buffer = _buffer(params)
    blocks = [name for name, param in zip(names, params, strict=True) if param.type.points_to("void")]
    # Libraries put the caller's own pointer on either side of the block, and the harness always gives null for it.
    block = f"{blocks[-1]} ? {blocks[-1]} : {blocks[0]}" if len(blocks) > 1 else "".join(blocks)
    if purpose == "allocate":
        if "realloc" in label.lower() and blocks:
            return [f"return realloc({block}, {sizes[-1]});"]
        zeroes = len(sizes) > 1 or "calloc" in label.lower()
        return [
            f"return calloc({sizes[0] if len(sizes) > 1 else 1}, {sizes[-1]});"
            if zeroes
            else f"return malloc({sizes[0]});"
        ]
    if purpose == "free":
        return [f"free({block});"]
    if purpose == "escape":
        return ["fuzz_escape();"]
    if purpose == "read" and buffer is not None:
        read = f"fuzz_read({names[buffer]}, (size_t){names[buffer + 1]})"
        if count := next(
            (
                name
                for name, param in zip(names, params, strict=True)
                if param.type.points_to("int") and name != names[buffer]
            ),
            None,
        ):
            return [f"*{count} = {read};", *([f"return ({result.spelling})fuzz_answer;"] if result.is_number else [])]
        return [f"return ({result.spelling}){read};" if result.is_number else f"{read};"]
    lines = []
    if buffer is not None and purpose in ("write", "answer"):
        lines.append(f"fuzz_output(&fuzz_answer, {names[buffer]}, (size_t){names[buffer + 1]});")
        if purpose == "write" and result.is_number:
            return [*lines, f"return {names[buffer + 1]};"]
    return [*lines, f"return ({result.spelling})fuzz_answer;"] if result.is_number else lines


def _is_writable(pointer: CType) -> bool:
    return pointer.target is not None and not pointer.target.const


def _sizes(params: list[Variable]) -> list[int]:
    return [at for at, param in enumerate(params) if param.type.kind == "int" and param.type.size > 1]


def _buffer(params: list[Variable]) -> int | None:
    """A pointer to bytes that its length follows."""
    for at in _sizes(params):
        sized = (
            params[at].name in words.SIZE or params[at].name.startswith("arg") or "size_t" in params[at].type.aliases
        )
        if at and sized and params[at - 1].type.kind == "pointer" and is_bytes(params[at - 1].type.target):
            return at - 1
    return None
