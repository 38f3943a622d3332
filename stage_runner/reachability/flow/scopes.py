"""What can be told of a function or class from its text alone."""

import ast
from collections.abc import Iterator
from typing import TYPE_CHECKING

from stage_runner.reachability.flow.program import SourceFile

if TYPE_CHECKING:
    from stage_runner.reachability.flow.values import Frame

FunctionNode = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
REFLECTION = {"getattr", "setattr", "__import__", "import_module"}
_LEAVES = {ast.Constant, ast.Load, ast.Store, ast.Del}


class Code:
    """A function, class body or module, whatever the contexts that it runs in."""

    def __init__(self, source: SourceFile, name: str, node: ast.AST | None = None, origin: object = None) -> None:
        self.source, self.name, self.node = source, name, node
        self.origin = origin  # the statement of a dependency's module that defines it
        self.line: int = getattr(node, "lineno", 1)
        self.is_class = isinstance(node, ast.ClassDef)
        self.frames: list[Frame] = []
        self.names: set[str] = set()  # those that it binds itself
        self.globals: set[str] = set()
        self.yields = self.makes_closures = self.reflects = False
        self._scanned = False

    @property
    def title(self) -> str:
        return f"{self.source.module}.{self.name}" if self.name else self.source.module

    def scan(self) -> None:
        """Left until it first runs, since most functions never do."""
        if self._scanned or not isinstance(self.node, FunctionNode | ast.ClassDef):
            return
        self._scanned = True
        outer: set[str] = set()
        if not isinstance(self.node, ast.ClassDef):
            self.names.update(parameter.arg for parameter in parameters(self.node.args))
        for node in _own_nodes(self.node.body):
            if isinstance(node, ast.Name):
                if not isinstance(node.ctx, ast.Load):
                    self.names.add(node.id)
                elif node.id in REFLECTION:
                    self.reflects = True
            elif isinstance(node, ast.Attribute):
                self.reflects |= node.attr in REFLECTION
            elif type(node) in _BINDERS:
                self._note(node, outer)
        self.names -= outer | self.globals

    def _note(self, node: ast.AST, outer: set[str]) -> None:
        if isinstance(node, ast.alias):
            self.names.add(node.asname or node.name.partition(".")[0])
        elif isinstance(node, ast.Global | ast.Nonlocal):
            (self.globals if isinstance(node, ast.Global) else outer).update(node.names)
        elif name := getattr(node, "name", None) or getattr(node, "rest", None):
            self.names.add(name)
        self.yields |= isinstance(node, ast.Yield | ast.YieldFrom)
        self.makes_closures |= type(node) in _SCOPES


_SCOPES = {ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef}
_PATTERNS = {ast.MatchAs, ast.MatchStar, ast.MatchMapping}
_BINDERS = {*_SCOPES, *_PATTERNS, ast.alias, ast.Global, ast.Nonlocal, ast.ExceptHandler, ast.Yield, ast.YieldFrom}


def parameters(arguments: ast.arguments) -> list[ast.arg]:
    collectors = [each for each in (arguments.vararg, arguments.kwarg) if each]
    return [*arguments.posonlyargs, *arguments.args, *arguments.kwonlyargs, *collectors]


def _own_nodes(body: list[ast.stmt] | ast.expr) -> Iterator[ast.AST]:
    """Without the insides of nested scopes. A comprehension's variables are kept apart when it is evaluated."""
    pending: list[object] = [*body] if isinstance(body, list) else [body]
    while pending:
        node = pending.pop()
        if not isinstance(node, ast.AST) or type(node) in _LEAVES:
            continue
        yield node
        if type(node) is ast.comprehension:
            pending += [node.iter, *node.ifs]
        elif type(node) not in _SCOPES and type(node) is not ast.Name:
            for name in node._fields:
                if type(child := getattr(node, name)) is list:
                    pending += child
                else:
                    pending.append(child)
