"""What a function does with an attribute that it gets by a computed name, as far as its text shows."""

import ast
from functools import cache
from typing import Literal, get_args

Purpose = Literal["looks", "forwards", "keeps", "calls"]
LOOKING = {
    "isinstance",
    "issubclass",
    "callable",
    "len",
    "str",
    "repr",
    "bool",
    "int",
    "float",
    "type",
    "hasattr",
    "id",
}
HOOKS = {"__getattr__", "__getattribute__"}


@cache
def purpose(function: ast.AST | None, call: ast.AST | None) -> Purpose:
    """It `forwards` the attribute if that can be had afterwards only by the same name, as a proxy's or a copy's.

    It `keeps` one that it treats as data, and `calls` one that it calls or hands on.
    """
    if not isinstance(function, ast.FunctionDef) or not isinstance(call, ast.Call) or len(call.args) < 2:
        return "calls"
    name = ast.unparse(call.args[1])
    nodes = list(ast.walk(function))
    is_bound = any(isinstance(each, ast.Name) and each.id == name and type(each.ctx) is ast.Store for each in nodes)
    if function.name in HOOKS and name in [each.arg for each in function.args.args] and not is_bound:
        return "forwards"
    if not is_bound and _is_delegate(function, call):
        return "forwards"
    parents = {child: node for node in nodes for child in ast.iter_child_nodes(node)}
    uses: list[ast.AST] = [call]
    match parents.get(call):
        case ast.Assign(targets=[ast.Name(id=variable)]) if not any(type(each) is ast.Global for each in nodes):
            uses = [each for each in nodes if type(each) is ast.Name and each.id == variable]
            uses = [each for each in uses if type(getattr(each, "ctx", None)) is ast.Load]
    found = {_use(each, parents.get(each), name) for each in uses}
    return max(found, key=get_args(Purpose).index, default="looks")


@cache
def makes_delegates(function: ast.AST | None) -> bool:
    """Whether it makes a method for each name, which calls another object's method of that name."""
    inner = [each for each in ast.walk(function) if type(each) is ast.FunctionDef] if function else []
    return any(
        type(call) is ast.Call and ast.unparse(call.func) == "getattr" and _is_delegate(each, call)
        for each in inner[1:]
        for call in ast.walk(each)
    )


def _is_delegate(function: ast.FunctionDef, call: ast.Call) -> bool:
    match function:
        case ast.FunctionDef(
            args=ast.arguments(args=[ast.arg(arg="self")]),
            body=[ast.Return(value=ast.Call(func=callee, args=[ast.Starred()]))],
        ):
            return callee is call and len(call.args) == 2 and type(call.args[1]) is ast.Name
    return False


def _use(value: ast.AST, parent: ast.AST | None, name: str) -> Purpose:
    match parent:
        case ast.Compare() | ast.FormattedValue() | ast.UnaryOp(op=ast.Not()) | ast.Expr():
            return "looks"
        case ast.If(test=test) | ast.IfExp(test=test) | ast.Assert(test=test) if test is value:
            return "looks"
        case ast.Call(func=ast.Name(id=callee)) if callee in LOOKING and parent.func is not value:
            return "looks"
        case ast.Call(func=ast.Name(id="setattr"), args=[_, key, given]) if given is value and ast.unparse(key) == name:
            return "forwards"
        case ast.BinOp() | ast.AugAssign() | ast.Attribute() | ast.Subscript(ctx=ast.Load()):
            return "keeps"
    return "calls"
