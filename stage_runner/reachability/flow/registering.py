"""Where a module's statement may leave what it names, besides the globals that it binds.

This goes by the text of the statement and of the functions that it calls. Their values have run together with those of
other callers, so the flow cannot tell.
"""

import ast
import re
from collections.abc import Callable, Collection, Iterator
from functools import cache
from typing import NamedTuple

from stage_runner.reachability.flow.containers import STORING
from stage_runner.reachability.flow.foreign import MADE
from stage_runner.reachability.flow.scopes import FunctionNode
from stage_runner.reachability.flow.values import (
    OTHER,
    UNKNOWN,
    Bound,
    Cell,
    Class,
    Container,
    Foreign,
    Frame,
    Function,
    Instance,
    Module,
    Partial,
    Values,
    origin_of,
)

ANYWHERE = None
REGISTERS = re.compile(r"regist|connect|subscribe|listen|install|hook|^add_[a-z]|^add[A-Z]|^(at|on)_?exit")
FRESH = re.compile(r"[A-Z]\w*|dict|list|set|sorted|defaultdict|deque|bytearray|(deep)?copy|r?split")
LITERALS = (ast.Dict, ast.List, ast.Set, ast.DictComp, ast.ListComp, ast.SetComp, ast.Constant)
OUTPUT = {"print", "warn"}
MAX_DEPTH = 2


class Effects(NamedTuple):
    """What a function does when it is called, as opposed to what the wrapper that it makes does later."""

    holders: list[ast.expr]  # what it stores into, other than what it has made itself
    rebound: list[str]  # globals
    calls: list[ast.Call]


class Registries:
    """Each is the statement that makes an object or defines its class, the cell of a global, or ANYWHERE."""

    def __init__(self, definers_of: Callable[[str], list[object]], unseen: Collection[str]) -> None:
        self._definers_of, self._unseen = definers_of, unseen  # the modules that are there and are not followed
        self._found: dict[tuple[Function, int], list[object]] = {}

    def of(self, statement: ast.stmt, module: Frame) -> Iterator[object]:
        for node in _executed(statement):
            if type(node) is ast.Expr and type(node.value) is ast.Call:
                yield from _for_effect(node.value, module)
            elif type(node) is ast.Call:
                yield from self._called(node, node.func, module, is_decorator=False)
            elif isinstance(node, ast.Attribute | ast.Subscript) and type(node.ctx) is ast.Store:
                is_top_level = type(statement) is not ast.ClassDef
                yield from _makers(node.value, module) or _cells(node, module) or [ANYWHERE] * is_top_level
            for each in getattr(node, "decorator_list", ()):
                yield from self._called(each, getattr(each, "func", each), module, is_decorator=True)
            if type(node) is ast.ClassDef and (made := module.made.get(node)):
                yield from self._enrolling(node, made, module)

    def _called(self, node: ast.expr, callee: ast.expr, module: Frame, *, is_decorator: bool) -> Iterator[object]:
        says_so = bool(REGISTERS.search(_name(callee))) and not _declares_a_subclass(callee, module)
        hands_over = is_decorator or says_so or _has_code(node, module)
        if hands_over and type(callee) is ast.Attribute:
            yield from _makers(callee.value, module)
        for each in _values(callee, module):
            if hands_over and type(each) in (Bound, Instance):
                yield origin_of(each)
            for function in _run_by(each, is_decorator):
                yield from (found for found in self._stored_by(function, MAX_DEPTH) if found or hands_over)
                if _effects(function.node).holders:
                    yield from _given(node, module)
                # It has its table from the call that made it, or only wraps the real decorator.
                is_made = type(each) is Partial or (function.parent.parent and not function.parent.code.is_class)
                if is_decorator and is_made and (function.node.args.vararg or _effects(function.node).holders):
                    yield ANYWHERE
            is_foreign = type(each) is Foreign
            if (each is UNKNOWN or is_foreign) and (says_so or (is_decorator and (not is_foreign or each.missing))):
                yield ANYWHERE

    def _enrolling(self, node: ast.ClassDef, made: Class, module: Frame) -> Iterator[object]:
        ancestors = [origin_of(each) for each in made.order[1:]]
        if UNKNOWN in made.foreign or MADE in made.foreign:
            yield from (*ancestors, *(cell for each in node.bases for cell in _cells(each, module)))
        if any(type(each) is Foreign and each.name.partition(".")[0] in self._unseen for each in made.foreign):
            yield ANYWHERE
        metaclasses = [each for metaclass in made.metaclasses for each in metaclass.order]
        for hook in (*_methods(metaclasses, "__new__", "__init__"), *_methods(made.order[1:], "__init_subclass__")):
            yield from self._stored_by(hook, MAX_DEPTH)
            if any(type(each) is not ast.Name for each in _effects(hook.node).holders):
                yield from ancestors

    def _stored_by(self, function: Function, depth: int) -> list[object]:
        if (function, depth) in self._found:
            return self._found[function, depth]
        effects, module, owner = _effects(function.node), function.parent.module, function.parent.owner
        found: list[object] = [module.cells[name] for name in effects.rebound]
        for holder in effects.holders:
            is_outside = any(type(each) in (Module, Foreign) for each in _values(_root(holder), module))
            found += _makers(holder, module) or [ANYWHERE] * (is_outside or type(holder) is ast.Call)
        for call in effects.calls:
            callees, name = _values(call.func, module), _name(call.func)
            if owner and _name(getattr(call.func, "value", call)) in ("self", "cls"):
                callees = tuple(_methods(owner.order, name))
            helpers = [each for callee in callees for each in _run_by(callee, is_decorator=False)]
            for helper in helpers if depth else ():
                found += self._stored_by(helper, depth - 1)
            if REGISTERS.search(name) and (call.args or call.keywords) and type(call.func) is ast.Attribute:
                known = _makers(call.func.value, module) or (not callees and self._definers_of(name))
                found += known or [ANYWHERE] * (not helpers)
        return self._found.setdefault((function, depth), list(dict.fromkeys(found)))


def has_lost_decorator(statement: ast.stmt, module: Frame) -> bool:
    callees = (getattr(each, "func", each) for each in getattr(statement, "decorator_list", ()))
    return any({*cell.values} - {OTHER} == {UNKNOWN} for each in callees for cell in _cells(each, module))


def _for_effect(call: ast.Call, module: Frame) -> list[object]:
    if _name(call.func) in OUTPUT or _name(_root(call.func)) == "__all__" or _declares_a_subclass(call.func, module):
        return []
    if type(call.func) is ast.Attribute and (receivers := _makers(call.func.value, module)):
        return receivers
    callees = [each for each in _values(call.func, module) if each is not OTHER]
    is_followed = callees and all(type(each) is Function for each in callees)
    return _given(call, module) if is_followed else [ANYWHERE]


def _executed(statement: ast.stmt) -> Iterator[ast.AST]:
    """Without the bodies of its functions. The statements under a condition or a loop are examined on their own."""
    is_compound = hasattr(statement, "body") and not isinstance(statement, FunctionNode | ast.ClassDef)
    pending: list[ast.AST] = [] if is_compound else [statement]
    while pending:
        yield (node := pending.pop())
        if isinstance(node, FunctionNode):
            pending += getattr(node, "decorator_list", ())
        else:
            pending += ast.iter_child_nodes(node)


@cache
def _effects(function: FunctionNode) -> Effects:
    nodes, pending = [], list(ast.iter_child_nodes(function))
    while pending:
        node = pending.pop()
        is_wrapper = isinstance(node, FunctionNode) and (node.args.vararg or len(node.args.args) != 1)
        if not is_wrapper and type(node) is not ast.ClassDef:
            nodes.append(node)
            pending += ast.iter_child_nodes(node)
    own, aliased = {"self"}, {}
    for node in nodes:
        if type(node) is ast.Assign and type(node.value) is ast.Name:
            aliased[_name(node.targets[0])] = node.value
        elif type(node) is ast.Assign and (
            isinstance(node.value, LITERALS) or FRESH.fullmatch(_name(getattr(node.value, "func", node)))
        ):
            own.update(map(_name, node.targets))
    calls = [each for each in nodes if type(each) is ast.Call]
    holders = [
        *(
            each.value
            for each in nodes
            if isinstance(each, ast.Attribute | ast.Subscript) and type(each.ctx) is ast.Store
        ),
        *(each.func.value for each in calls if type(each.func) is ast.Attribute and each.func.attr in STORING),
        *(each.args[0] for each in calls if _name(each.func) == "setattr" and each.args),
    ]
    holders += [aliased[name] for each in holders if (name := _name(_root(each))) in aliased]
    rebound = [name for each in nodes if type(each) is ast.Global for name in each.names]
    return Effects([each for each in holders if _name(_root(each)) not in own], rebound, calls)


def _run_by(callee: object, is_decorator: bool) -> list[Function]:
    if type(callee) is Class:
        return _methods(callee.order, "__new__", "__init__", *["__call__"] * is_decorator)
    if type(callee) is Instance:
        return _methods(callee.of.order, "__call__")
    targets = callee.target.values if type(callee) is Partial else (getattr(callee, "target", callee),)
    return [each for each in targets if type(each) is Function]


def _methods(classes: list[Class], *names: str) -> list[Function]:
    cells = (each.frame.cells.get(name) for each in classes for name in names)
    members = (getattr(each, "target", each) for cell in cells if cell for each in cell.values)
    return [each for each in members if type(each) is Function]


def _declares_a_subclass(callee: ast.expr, module: Frame) -> bool:
    """As `numbers.Real.register`, which gives nobody the class."""
    is_of_a_class = type(callee) is ast.Attribute and callee.attr == "register" and _name(callee.value)[:1].isupper()
    return is_of_a_class and Foreign in map(type, _values(callee, module))


def _arguments(call: ast.expr) -> list[ast.expr]:
    return [*getattr(call, "args", ()), *(each.value for each in getattr(call, "keywords", ()))]


def _has_code(call: ast.expr, module: Frame) -> bool:
    parts = [each for argument in _arguments(call) for each in ast.walk(argument)]
    kinds = {type(value) for each in parts for value in _values(each, module)}
    return Function in kinds or Class in kinds or ast.Lambda in map(type, parts)


def _given(call: ast.expr, module: Frame) -> list[object]:
    return [each for argument in _arguments(call) for each in _makers(argument, module)]


def _makers(node: ast.expr, module: Frame) -> list[object]:
    """Of `package.table.entries[key]`, those of `table`. A class shares what it holds with its ancestors."""
    while not (values := [each for cell in _cells(node, module) for each in cell.values]):
        if not isinstance(node, ast.Attribute | ast.Subscript):
            return []
        node = node.value
    objects = [each for value in values for each in (value.order if type(value) is Class else [value])]
    return [origin_of(each) for each in objects if type(each) in (Container, Instance, Class, Function, Bound)]


def _cells(node: ast.AST, module: Frame) -> list[Cell]:
    if type(node) is ast.Attribute:
        frames = [each.frame for each in _values(node.value, module) if type(each) is Module and each.frame]
        return [each.cells[node.attr] for each in frames if node.attr in each.cells]
    return [module.cells[node.id]] if type(node) is ast.Name and node.id in module.cells else []


def _values(node: ast.AST, module: Frame) -> Values:
    holders = _values(node.value, module) if type(node) is ast.Attribute else ()
    outside = (each for each in holders if type(each) is Foreign or each is UNKNOWN)
    classes = [each.of if type(each) is Instance else each for each in holders if type(each) in (Instance, Class)]
    methods = [each for owner in classes for each in _methods(owner.order, _name(node))]
    return (*(each for cell in _cells(node, module) for each in cell.values), *methods, *outside)


def _root(node: ast.expr) -> ast.expr:
    return _root(node.value) if isinstance(node, ast.Attribute | ast.Subscript) else node


def _name(node: ast.AST) -> str:
    return getattr(node, "attr", None) or getattr(node, "id", "")
