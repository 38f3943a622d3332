"""A Python file as the definitions that a fix could change."""

import ast
import re
from collections import Counter
from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass, field
from functools import cache, cached_property
from itertools import takewhile
from typing import Literal

from stage_runner.reachability.flow.program import SourceFile

Kind = Literal["function", "class", "variable", "import", "statement"]
WORD = re.compile(r"[A-Za-z_]\w*")
PLACEHOLDER = re.compile(r"%(?:\(\w+\))?[sdr]|\{(?:[A-Za-z_]\w*|[01])?(?:![rs])?\}")
VERSION = re.compile(r"\d+\.\d+\.\d+\w*")
ACTIONS = (ast.If, ast.IfExp, ast.Raise, ast.Return, ast.Try, ast.While, ast.Assert, ast.cmpop, ast.boolop, ast.Not)
# These come and go when code is modernised.
STYLE = set(
    WORD.findall("""
        self cls super object format str unicode basestring text_type string_types binary_type integer_types six compat
        PY2 PY3 version_info iteritems itervalues iterkeys items keys xrange range list set dict tuple iter IOError
        OSError EnvironmentError cast typing
    """)
)
IDLE_BASES = {"object", "Generic", "typing.Generic", "t.Generic"}
BOOKKEEPING = re.compile(r"__\w+__|\w*version(_?info)?|release|release_?date", re.IGNORECASE)


@dataclass(eq=False)
class Definition:
    """A function, a class's header, a variable, an imported name, or another statement outside any function."""

    source: SourceFile
    kind: Kind
    name: str  # within its module. A statement's is its text
    owner: str  # the class that it stands in
    nodes: list[ast.stmt] = field(default_factory=list)

    @property
    def short_name(self) -> str:
        return "" if self.kind == "statement" else self.name.rpartition(".")[2]

    @property
    def line(self) -> int:
        return self.nodes[0].lineno

    @cached_property
    def text(self) -> str:
        if self.kind == "class":
            return "\n".join(self.meaning)
        starts = [min(each.lineno for each in (node, *getattr(node, "decorator_list", ()))) for node in self.nodes]
        spans = zip(starts, (node.end_lineno for node in self.nodes), strict=True)
        return "\n".join(line for start, end in spans for line in self.source.lines[start - 1 : end])

    @cached_property
    def meaning(self) -> list[str]:
        """Its lines, without what cannot change behaviour: layout, comments, documentation and annotations."""
        lines = []
        for node in self.nodes:
            if isinstance(node, ast.ClassDef):
                bases = [each.value if isinstance(each, ast.Subscript) else each for each in node.bases]
                lines += [text for each in (*bases, *node.keywords) if (text := ast.unparse(each)) not in IDLE_BASES]
            else:
                lines += map(str.strip, ast.unparse(_Plain().visit(node)).split("\n"))
        return lines

    @cached_property
    def substance(self) -> Counter[str]:
        """What it names and does, however its variables are called and its strings put together."""
        if self.kind == "class":
            return Counter(self.meaning)
        parts = [each for node in self.nodes for each in ast.walk(_Plain().visit(node) or node)]
        ignored = STYLE | {each.id for each in parts if isinstance(each, ast.Name) and type(each.ctx) is ast.Store}
        return Counter(token for each in parts for token in _tokens(each) if token not in ignored)

    @cached_property
    def written(self) -> list[str]:
        """Its lines as they stand, with the comment above them."""
        above = takewhile(lambda line: line.lstrip().startswith("#"), reversed(self.source.lines[: self.line - 1]))
        return [line.strip() for line in (*above, *self.text.split("\n"))]

    @cached_property
    def mentions(self) -> set[str]:
        return set(WORD.findall("\n".join(self.meaning)))


def _tokens(node: ast.AST) -> list[str]:
    if isinstance(node, ast.Constant):
        if isinstance(node.value, str | bytes):
            text = node.value if isinstance(node.value, str) else node.value.decode("latin-1")
            return [f'"{piece}' for piece in PLACEHOLDER.split(text) if piece and not VERSION.fullmatch(text)]
        return [repr(node.value)] if isinstance(node.value, bool | float) or node.value else []
    if isinstance(node, ast.ImportFrom | ast.alias):
        return WORD.findall(getattr(node, "module", None) or getattr(node, "name", ""))
    if isinstance(node, ACTIONS):
        return [f"<{type(node).__name__}>"]
    name = getattr(node, "id", None) or getattr(node, "attr", None) or getattr(node, "arg", None)
    return [name] if name else []


class _Plain(ast.NodeTransformer):
    def visit_Expr(self, node: ast.Expr) -> ast.AST | None:
        return None if isinstance(node.value, ast.Constant) else self.generic_visit(node)

    def visit_Constant(self, node: ast.Constant) -> ast.AST:
        node.kind = None
        return node

    def visit_arg(self, node: ast.arg) -> ast.AST:
        node.annotation = None
        return node

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST | None:
        return node.value and ast.Assign([node.target], self.visit(node.value), lineno=node.lineno)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        if isinstance(node.func, ast.Name) and node.func.id == "super":
            node.args = []
        return self.generic_visit(node)

    def visit_FunctionDef(self, node: ast.FunctionDef | ast.AsyncFunctionDef) -> ast.AST:
        node.returns = None
        return self.generic_visit(node)

    def visit_AsyncFunctionDef(self, node: ast.AsyncFunctionDef) -> ast.AST:
        return self.visit_FunctionDef(node)


@cache
def outline(source: SourceFile) -> dict[str, Definition]:
    definitions: dict[str, Definition] = {}
    tree = source.parse()
    for kind, name, owner, node in _walk(tree.body if tree else [], ""):
        definitions.setdefault(name, Definition(source, kind, name, owner)).nodes.append(node)
    return definitions


def _walk(body: list[ast.stmt], owner: str) -> Iterator[tuple[Kind, str, str, ast.stmt]]:
    prefix = f"{owner}." if owner else ""
    for node in body:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            if not any(ast.unparse(each).endswith("overload") for each in node.decorator_list):
                yield "function", prefix + node.name, owner, node
        elif isinstance(node, ast.ClassDef):
            yield "class", prefix + node.name, owner, node
            yield from _walk(node.body, prefix + node.name)
        elif isinstance(node, ast.If | ast.Try | ast.With):
            parts = [getattr(node, part, []) for part in ("body", "orelse", "finalbody")]
            for part in (*parts, *(handler.body for handler in getattr(node, "handlers", ()))):
                yield from _walk(part, owner)
        elif isinstance(node, ast.Assign | ast.AugAssign) or (isinstance(node, ast.AnnAssign) and node.value):
            for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                for name in (each.id for each in ast.walk(target) if isinstance(each, ast.Name)):
                    if not BOOKKEEPING.fullmatch(name):
                        yield "variable", prefix + name, owner, node
        elif isinstance(node, ast.Import | ast.ImportFrom) and not owner:
            for alias in node.names:
                single = copy(node)
                single.names = [alias]
                yield "import", alias.asname or alias.name, owner, single
        elif isinstance(node, ast.For) or (isinstance(node, ast.Expr) and isinstance(node.value, ast.Call)):
            yield "statement", prefix + ast.unparse(_Plain().visit(node)), owner, node
