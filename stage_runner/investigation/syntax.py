"""What a Python file says at a given line."""

import ast
import warnings
from collections.abc import Iterator

Function = ast.FunctionDef | ast.AsyncFunctionDef
Scope = Function | ast.Lambda | ast.ClassDef | ast.Module


class Module:
    def __init__(self, text: str) -> None:
        """Raises SyntaxError, ValueError or RecursionError."""
        with warnings.catch_warnings(action="ignore"):
            self.tree = ast.parse(text)
        self.text = text
        self.nodes = list(ast.walk(self.tree))
        self.parents = {child: node for node in self.nodes for child in ast.iter_child_nodes(node)}

    def ancestors(self, node: ast.AST) -> Iterator[tuple[ast.AST, ast.AST]]:
        """Each enclosing node, innermost first, with its child on the way."""
        while node in self.parents:
            yield self.parents[node], node
            node = self.parents[node]

    def scope_of(self, node: ast.AST) -> Scope:
        """Defaults and decorators belong to the scope around their function."""
        for parent, child in self.ancestors(node):
            if isinstance(parent, Scope) and child in (parent.body if isinstance(parent.body, list) else [parent.body]):
                return parent
        return self.tree

    def statement_at(self, line: int) -> ast.stmt | None:
        """None for a blank line, a comment or a docstring."""
        around = [node for node in self.nodes if isinstance(node, ast.stmt) and spans(node, line)]
        if not around or self.text.split("\n")[line - 1].lstrip()[:1] in ("", "#"):
            return None
        found = around[-1]
        return None if isinstance(found, ast.Expr) and isinstance(found.value, ast.Constant) else found

    def definitions_around(self, statement: ast.stmt) -> list[Function | ast.ClassDef]:
        """Outermost first. A `def` line counts as part of its function."""
        chain = [statement, *(parent for parent, _ in self.ancestors(statement))]
        return [node for node in reversed(chain) if isinstance(node, Function | ast.ClassDef)]

    def never_runs(self, statement: ast.stmt) -> bool:
        for parent, child in self.ancestors(statement):
            if isinstance(parent, ast.If | ast.While) and child in parent.body and _is_false(parent.test):
                return True
            if any(isinstance(each, ast.Return | ast.Raise) for each in before(parent, child)):
                return True
        return False


def spans(node: ast.stmt | ast.expr, line: int) -> bool:
    first = min([node.lineno, *(each.lineno for each in getattr(node, "decorator_list", []))])
    return first <= line <= (node.end_lineno or first)


def block_of(parent: ast.AST, child: ast.AST) -> list[ast.stmt]:
    blocks = (getattr(parent, name, None) for name in ("body", "orelse", "finalbody"))
    return next((block for block in blocks if isinstance(block, list) and child in block), [])


def before(parent: ast.AST, child: ast.AST) -> list[ast.stmt]:
    """The statements that precede `child` in its block."""
    block = block_of(parent, child)
    return block[: block.index(child)] if isinstance(child, ast.stmt) and block else []


def own_nodes(statement: ast.stmt) -> Iterator[ast.AST]:
    """Without the statements nested in it."""
    for child in ast.iter_child_nodes(statement):
        if not isinstance(child, ast.stmt | ast.ExceptHandler | ast.match_case):
            yield from ast.walk(child)


def name_of(node: ast.AST) -> str | None:
    """`f` for both f and x.f."""
    return node.id if isinstance(node, ast.Name) else node.attr if isinstance(node, ast.Attribute) else None


def _is_false(test: ast.expr) -> bool:
    return name_of(test) == "TYPE_CHECKING" or (isinstance(test, ast.Constant) and not test.value)
