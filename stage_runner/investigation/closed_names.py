"""Proving that an expression can only be one of a few strings.

This is what stands between a model's word and `unreachable`, so whatever it does not understand is open.
"""

import ast
import itertools
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from stage_runner.investigation.syntax import Function, Module, Scope, before, block_of, name_of

MAX_NAMES = 64
MAX_STEPS = 2000
MAX_DEPTH = 40
# With any of these, a file can change a variable without naming it.
REBINDERS = {"exec", "eval", "globals", "locals", "vars", "setattr", "__dict__", "__globals__", "modules", "_getframe"}
READING_METHODS = {"get", "keys", "values", "items", "index", "count"}
READING_FUNCTIONS = {"len", "sorted", "list", "tuple", "set", "frozenset"}
DEFERRED = ast.Lambda | Function | ast.GeneratorExp | ast.ClassDef


class OpenError(Exception):
    """Says why other values cannot be ruled out."""


@dataclass
class Prover:
    module: Module
    name: str  # the module's own, without its package
    mentioning: Callable[[str], Iterable[Module]]  # the other files that hold a word
    _steps: int = 0

    def strings(self, node: ast.expr, depth: int = 0) -> set[str]:
        self._spend(node, depth)
        found = self._strings(node, depth + 1)
        if len(found) > MAX_NAMES:
            raise _open(node, f"has more than {MAX_NAMES} values")
        return found

    def _spend(self, node: ast.expr, depth: int) -> None:
        self._steps += 1
        if self._steps > MAX_STEPS or depth > MAX_DEPTH:
            raise _open(node, "depends on itself, or on too much else")

    def _strings(self, node: ast.expr, depth: int) -> set[str]:
        match node:
            case ast.Constant(value=str(text)):
                return {text}
            case ast.IfExp(body=one, orelse=other):
                return self._any_of([one, other], depth)
            case ast.BoolOp(values=options):
                return self._any_of(options, depth)
            case ast.BinOp(op=ast.Add(), left=left, right=right):
                return self._joined([left, right], depth)
            case ast.JoinedStr(values=parts):
                return self._joined(parts, depth)
            case ast.FormattedValue(value=value, conversion=-1, format_spec=None):
                return self.strings(value, depth)
            case ast.Subscript(value=table, slice=index) if not isinstance(index, ast.Slice):
                return self._any_of(self._members(table, depth, keys=False), depth)
            case ast.Call(func=ast.Attribute(value=table, attr="get"), args=[_, *default], keywords=[]):
                return self._any_of([*self._members(table, depth, keys=False), *default], depth)
            case ast.Name():
                return self._variable(node, depth)
        raise _open(node, "is not made of constants")

    def _any_of(self, options: Iterable[ast.expr], depth: int) -> set[str]:
        return {text for option in options for text in self.strings(option, depth)}

    def _joined(self, parts: list[ast.expr], depth: int) -> set[str]:
        options = [self.strings(part, depth) for part in parts]
        if math.prod(map(len, options)) > MAX_NAMES:
            raise _open(parts[0], f"leads to more than {MAX_NAMES} values")
        return {"".join(each) for each in itertools.product(*options)}

    def _variable(self, use: ast.Name, depth: int) -> set[str]:
        scope, bindings = self._bindings(use)
        weak_guards = []
        for allowed in self._guards(use, scope, bindings):
            try:
                return self._any_of(self._members(allowed, depth, keys=True), depth)
            except OpenError as cause:
                weak_guards.append(cause)
        try:
            return {text for binding in bindings for text in self._any_of(self._bound(binding, use, depth), depth)}
        except OpenError as cause:
            raise next(iter(weak_guards), cause) from None

    def _members(self, node: ast.expr, depth: int, *, keys: bool) -> list[ast.expr]:
        """What a container holds. Of a dictionary, its keys or its values."""
        self._spend(node, depth)
        match node:
            case ast.Tuple(elts=items) | ast.List(elts=items) | ast.Set(elts=items):
                return items
            case ast.Dict() if all(node.keys):
                return [key for key in node.keys if key] if keys else node.values
            case ast.Call(func=ast.Name(id="frozenset"), args=[inner], keywords=[]) if not self._binders("frozenset"):
                return self._members(inner, depth + 1, keys=True)
            case ast.Name():
                _, bindings = self._bindings(node)
                values = [self._assigned(binding, node) for binding in bindings]
                if not all(isinstance(value, ast.Tuple | ast.Call) for value in values):
                    self._require_only_read(node)
                return [member for value in values for member in self._members(value, depth + 1, keys=keys)]
        raise _open(node, "is not a literal table")

    def _bound(self, binding: ast.AST, use: ast.Name, depth: int) -> list[ast.expr]:
        parent = self.module.parents[binding]
        if isinstance(parent, ast.For) and parent.target is binding:
            return self._members(parent.iter, depth, keys=True)
        return self._passed(binding) if isinstance(binding, ast.arg) else [self._assigned(binding, use)]

    def _assigned(self, binding: ast.AST, use: ast.Name) -> ast.expr:
        match self.module.parents[binding]:
            case ast.Assign(targets=[only], value=value) | ast.AnnAssign(target=only, value=ast.expr() as value):
                if only is binding:
                    return value
        raise _open(use, f"gets a value at line {getattr(binding, 'lineno', '?')} that is not a constant")

    def _passed(self, parameter: ast.arg) -> list[ast.expr]:
        """Anyone may call a public function, so only a private one's callers are all in sight."""
        function = self.module.parents[self.module.parents[parameter]]
        refusal = OpenError(f"`{parameter.arg}` (line {parameter.lineno}) is whatever a caller passes")
        if not isinstance(function, Function) or function.decorator_list or not _is_private(function.name):
            raise refusal
        if self.module.scope_of(function) is not self.module.tree or any(self.mentioning(function.name)):
            raise refusal
        self._require_no_rebinding(function.name)
        positional = [*function.args.posonlyargs, *function.args.args]
        defaults = dict(zip(reversed(positional), reversed(function.args.defaults), strict=False))
        passed: list[ast.expr] = []
        for mention in (node for node in self.module.nodes if name_of(node) == function.name):
            call = self.module.parents[mention]
            if parameter not in positional or not isinstance(call, ast.Call) or call.func is not mention:
                raise refusal
            if any(isinstance(each, ast.Starred) for each in call.args) or not all(each.arg for each in call.keywords):
                raise refusal
            given = {each.arg: value for each, value in zip(positional, call.args, strict=False)}
            given |= {str(each.arg): each.value for each in call.keywords}
            if not (value := given.get(parameter.arg) or defaults.get(parameter)):
                raise refusal
            passed.append(value)
        if not passed:
            raise refusal
        return passed

    def _bindings(self, use: ast.Name) -> tuple[Scope, list[ast.AST]]:
        """The scope that owns a variable, and all that gives it a value."""
        binders = self._binders(use.id)
        if any(isinstance(node, ast.Global | ast.Nonlocal) and use.id in node.names for node in self.module.nodes):
            raise _open(use, "is shared through `global` or `nonlocal`")
        scope = self.module.scope_of(use)
        if isinstance(scope, ast.ClassDef):
            raise _open(use, "is in the body of a class")
        while isinstance(scope, ast.ClassDef) or not (own := [b for b in binders if self._owner(b) is scope]):
            if scope is self.module.tree:
                raise _open(use, "is not defined in this file")
            scope = self.module.scope_of(scope)
        loops = (node for node in self.module.nodes if isinstance(node, ast.comprehension))
        if any(_binds(node) == use.id for loop in loops for node in ast.walk(loop.target)):
            raise _open(use, "is also a comprehension's variable")
        if scope is self.module.tree:
            self._require_no_rebinding(use.id)
        return scope, own

    def _binders(self, name: str) -> list[ast.AST]:
        return [node for node in self.module.nodes if _binds(node) == name]

    def _owner(self, binding: ast.AST) -> ast.AST:
        is_parameter = isinstance(binding, ast.arg)
        return self.module.parents[self.module.parents[binding]] if is_parameter else self.module.scope_of(binding)

    def _guards(self, use: ast.Name, scope: Scope, bindings: list[ast.AST]) -> Iterator[ast.expr]:
        """Containers that the variable is found in, or set from, on every way to `use`, with no assignment since."""

        def lasts(first: ast.stmt, last: ast.stmt, but: ast.AST | None = None) -> bool:
            region = range(first.lineno, (last.end_lineno or 0) + 1)
            others = (getattr(each, "lineno", 0) for each in bindings if each is not but)
            return self.module.scope_of(first) is scope and not any(line in region for line in others)

        for parent, child in self.module.ancestors(use):
            if isinstance(parent, ast.If) and child is not parent.test and lasts(parent, parent):
                yield from _memberships(parent.test, use.id, child in parent.body)
            for earlier in before(parent, child):
                end = block_of(parent, child)[-1]
                match earlier:
                    case ast.If(test=test, body=[*_, final]) if _leaves(final) and lasts(earlier, end):
                        yield from _memberships(test, use.id, False)
                    case ast.Assign(targets=[only], value=value) if only in bindings and lasts(earlier, end, only):
                        yield _only(value)
            if isinstance(parent, DEFERRED):  # it may run long after the test
                return

    def _require_no_rebinding(self, name: str) -> None:
        """Of a module's variable, which any file can set."""
        for module in [self.module, *self.mentioning(self.name), *self.mentioning(name)]:
            for node in module.nodes:
                stored = isinstance(node, ast.Attribute) and node.attr == name and not isinstance(node.ctx, ast.Load)
                quoted = isinstance(node, ast.Constant) and str(node.value).rpartition(".")[2] == name
                starred = module is self.module and isinstance(node, ast.alias) and node.name == "*"
                probed = isinstance(node, ast.Call) and name_of(node.func) == "getattr"
                probed = probed and self.name in map(name_of, ast.iter_child_nodes(node))
                if stored or quoted or starred or probed or name_of(node) in REBINDERS:
                    raise OpenError(f"`{name}` may be changed by `{ast.unparse(node)[:60]}`")

    def _require_only_read(self, table: ast.Name) -> None:
        for module in [self.module, *self.mentioning(table.id)]:
            for node in module.nodes:
                renamed = isinstance(node, ast.alias) and node.name == table.id and node.asname
                used = isinstance(node, ast.Name | ast.Attribute) and name_of(node) == table.id
                if renamed or (used and not _only_reads(module, node)):
                    raise _open(table, "may be changed while the program runs")


def _only_reads(module: Module, node: ast.AST) -> bool:
    match module.parents[node]:
        case ast.Compare() | ast.For() | ast.comprehension() | ast.FormattedValue():
            return True
        case ast.Assign(targets=[only]) | ast.AnnAssign(target=only):
            return only is node
        case ast.Subscript(ctx=ast.Load()):
            return True
        case ast.Attribute(attr=method):
            return method in READING_METHODS
        case ast.Call(func=function):
            return name_of(function) in READING_FUNCTIONS and isinstance(function, ast.Name)
    return False


def _memberships(test: ast.expr, name: str, holds: bool) -> Iterator[ast.expr]:
    match test:
        case ast.UnaryOp(op=ast.Not(), operand=inner):
            yield from _memberships(inner, name, not holds)
        case ast.BoolOp(op=joint, values=parts) if isinstance(joint, ast.And) == holds:
            for part in parts:
                yield from _memberships(part, name, holds)
        case ast.Compare(left=ast.Name(id=tested), ops=[relation], comparators=[other]) if tested == name:
            if isinstance(relation, ast.In if holds else ast.NotIn):
                yield other
            elif isinstance(relation, ast.Eq if holds else ast.NotEq):
                yield _only(other)


def _only(value: ast.expr) -> ast.expr:
    return ast.copy_location(ast.Tuple([value], ast.Load()), value)


def _leaves(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call):
        return ast.unparse(statement.value.func) == "sys.exit"
    return isinstance(statement, ast.Raise | ast.Return | ast.Continue | ast.Break)


def _binds(node: ast.AST) -> str | None:
    match node:
        case ast.Name(id=name, ctx=ast.Store() | ast.Del()) | ast.arg(arg=name):
            return name
        case ast.alias():
            return node.asname or node.name.partition(".")[0]
        case ast.MatchMapping():
            return node.rest
    named = isinstance(node, Function | ast.ClassDef | ast.ExceptHandler | ast.MatchAs | ast.MatchStar)
    return getattr(node, "name", None) if named else None


def _is_private(name: str) -> bool:
    return name.startswith("_") and not name.endswith("__")


def _open(node: ast.expr, why: str) -> OpenError:
    return OpenError(f"`{ast.unparse(node)[:80]}` (line {node.lineno}) {why}")
