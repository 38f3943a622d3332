"""Interpreting expressions."""

import ast
import builtins
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from stage_runner.reachability.flow import conditions, texts
from stage_runner.reachability.flow.conditions import unanimous
from stage_runner.reachability.flow.filters import WRITTEN_OUT
from stage_runner.reachability.flow.scopes import Code
from stage_runner.reachability.flow.values import (
    ANYTHING,
    DATA,
    NOTHING,
    SOME_DATA,
    UNKNOWN,
    Arguments,
    Bound,
    Class,
    Container,
    Foreign,
    Frame,
    Function,
    Instance,
    Module,
    Pattern,
    Site,
    Values,
    united,
)

if TYPE_CHECKING:
    from stage_runner.reachability.flow.engine import Flow

BUILTINS = {name: (Foreign(f"builtins.{name}"),) for name in dir(builtins)}
IS_INSTANCE = Foreign("builtins.isinstance")
OPERATORS = {
    ast.Add: "add",
    ast.Sub: "sub",
    ast.Mult: "mul",
    ast.Div: "truediv",
    ast.FloorDiv: "floordiv",
    ast.Mod: "mod",
    ast.Pow: "pow",
    ast.LShift: "lshift",
    ast.RShift: "rshift",
    ast.MatMult: "matmul",
    ast.BitOr: "or",
    ast.BitAnd: "and",
    ast.BitXor: "xor",
    ast.Eq: "eq",
    ast.NotEq: "eq",
    ast.Lt: "lt",
    ast.LtE: "le",
    ast.Gt: "gt",
    ast.GtE: "ge",
}
NEVER_NONE = {str, bool, Pattern, Function, Class, Instance, Container, Bound, Module}
Comprehension = ast.ListComp | ast.SetComp | ast.GeneratorExp | ast.DictComp


class Expressions:
    def __init__(self, flow: "Flow") -> None:
        self._flow = flow
        self.mentioned: dict[Class, Site] = {}  # by the project's code, or in a table of routes
        self._handlers: dict[type, Callable[[Any], Values]] = {
            ast.Name: self._name,
            ast.Constant: self._constant,
            ast.Attribute: self._attribute,
            ast.Call: self._call,
            ast.Subscript: self._subscript,
            ast.BinOp: lambda node: self.operate(node, self.evaluate(node.left), self.evaluate(node.right)),
            ast.BoolOp: self._either,
            ast.IfExp: self._conditional,
            ast.Compare: self._truth,
            ast.UnaryOp: self._unary,
            ast.JoinedStr: lambda node: texts.joined([self.evaluate(part) for part in node.values]),
            ast.FormattedValue: self._formatted,
            ast.Lambda: lambda node: (flow.statements.function(node),),
            ast.NamedExpr: self._named,
            ast.Await: self._await,
            ast.Yield: self._yield,
            ast.YieldFrom: self._yield,
            ast.Starred: lambda node: flow.containers.iterate(self.evaluate(node.value)),
            **dict.fromkeys((ast.Tuple, ast.List, ast.Set, ast.Dict), lambda node: flow.containers.display(node)),
            **dict.fromkeys((ast.ListComp, ast.SetComp, ast.GeneratorExp, ast.DictComp), self._comprehension),
        }

    def evaluate(self, node: ast.expr) -> Values:
        values = self._handlers.get(type(node), self._parts)(node) or NOTHING
        if type(values[0]) is Class and self._flow.frame.code.source.package is None:
            self.mentioned.setdefault(values[0], self._flow.site())
        return values

    def key(self, node: ast.expr) -> Values:
        """As `evaluate`, but a position is kept too."""
        if isinstance(node, ast.Constant) and type(node.value) is int:
            return (node.value,)
        return self.evaluate(node)

    def decide(self, node: ast.expr) -> bool | None:
        """None unless every value gives the same answer. In the project's own code, every branch counts."""
        truth = self._decide(node)
        return truth if self._flow.frame.code.source.package else None

    def _decide(self, node: ast.expr) -> bool | None:
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
            truth = self._decide(node.operand)
            return None if truth is None else not truth
        if isinstance(node, ast.BoolOp):
            settles, undecided = isinstance(node.op, ast.Or), False
            for part in node.values:
                if (truth := self.decide(part)) is settles:
                    return settles
                undecided |= truth is None
            return None if undecided else not settles
        if isinstance(node, ast.Compare):
            return self._compare(node)
        if (getattr(node, "id", None) or getattr(node, "attr", None)) == "TYPE_CHECKING":
            return False
        values = self.evaluate(node)
        self._flow.calls.special(values, "__bool__")
        return unanimous([_truth_of(value) for value in values])

    def _compare(self, node: ast.Compare) -> bool | None:
        if isinstance(node.left, ast.Name) and node.left.id == "__name__":
            is_main = any(isinstance(each, ast.Constant) and each.value == "__main__" for each in node.comparators)
            if is_main and self._flow.frame.code.source not in self._flow.imports.programs:
                return isinstance(node.ops[0], ast.NotEq)
            return None
        if (truth := conditions.in_every_python(node, self.evaluate)) is not None:
            return truth
        operator, other = node.ops[0], node.comparators[0]
        left = self.evaluate(node.left)
        if isinstance(operator, ast.In | ast.NotIn) and isinstance(other, ast.Attribute) and other.attr == "__dict__":
            other = other.value  # a look at the keys hands nothing out
        right = united([self.evaluate(each) for each in (other, *node.comparators[1:])])
        if isinstance(operator, ast.In | ast.NotIn):
            self._flow.calls.special(right, "__contains__", left)
            if type(node.left) is ast.Constant and len(node.ops) == 1 and self._flow.containers.lack(right, left):
                return isinstance(operator, ast.NotIn)
        elif type(operator) in OPERATORS:
            self._flow.calls.special(left, f"__{OPERATORS[type(operator)]}__", right)
        if len(node.ops) > 1 or not isinstance(other, ast.Constant):
            return None
        if (other.value is None or type(other.value) is bool) and isinstance(operator, ast.Is | ast.IsNot):
            same = unanimous(
                [each is other.value if each is None or type(each) in NEVER_NONE else None for each in left]
            )
        elif isinstance(other.value, str) and isinstance(operator, ast.Eq | ast.NotEq):
            same = unanimous([each == other.value if each is None or type(each) is str else None for each in left])
        else:
            return None
        return None if same is None else same == isinstance(operator, ast.Is | ast.Eq)

    def _truth(self, node: ast.expr) -> Values:
        truth = self._decide(node)
        return NOTHING if truth is None else (truth,)

    def _unary(self, node: ast.UnaryOp) -> Values:
        if isinstance(node.op, ast.Not):
            return self._truth(node)
        name = {ast.USub: "__neg__", ast.UAdd: "__pos__", ast.Invert: "__invert__"}[type(node.op)]
        operand = self.evaluate(node.operand)
        return self._flow.calls.special(operand, name) + ANYTHING * (UNKNOWN in operand)

    def _name(self, node: ast.Name) -> Values:
        flow, name = self._flow, node.id
        frame = flow.frame.module if name in flow.frame.code.globals else flow.frame
        shadowing: Values = ()
        while frame.parent:
            if name in frame.code.names:
                if not frame.code.is_class:
                    return flow.read(frame.cells[name])
                if frame is flow.frame:  # until the class's body has bound it, the name is the outer one
                    shadowing = flow.read(frame.cells[name])
            frame = frame.parent
        flow.demand.use(cell := frame.cells[name])
        values = flow.read(cell) or BUILTINS.get(name, ())
        if name.startswith("__"):
            values = flow.imports.special_global(name) or values
        if shadowing:
            return united([shadowing, values])
        return values or (flow.attributes.load(ANYTHING, name) if flow.gives_up() else ())

    def _constant(self, node: ast.Constant) -> Values:
        value = node.value
        if type(value) is str:
            self._flow.naming.notice(value)
            is_template = self._flow.filters.note_text(value)
            return (WRITTEN_OUT if is_template else texts.text_value(value),)
        return (value,) if value is None or type(value) is bool else SOME_DATA if type(value) is bytes else NOTHING

    def _attribute(self, node: ast.Attribute) -> Values:
        holders = self._flow.narrowed(self.evaluate(node.value))
        self._flow.line = node.end_lineno or node.lineno
        if type(holders[0]) is Class and node.attr == "as_view":
            self.mentioned.setdefault(holders[0], self._flow.site())
        elif type(holders[0]) is Module:
            self._flow.filters.use_member(holders, node.attr)
        values = self._flow.attributes.load(holders, node.attr)
        if self._flow.level.is_certain and (UNKNOWN in values or values == NOTHING or not values):
            guessed = self._flow.guesses.by_variable(node)
            return united([values, self._flow.attributes.load(guessed, node.attr)]) if guessed else values
        return values

    def _call(self, node: ast.Call) -> Values:
        flow = self._flow
        callees, arguments = flow.narrowed(self.evaluate(node.func)), Arguments(node=node)
        for argument in _telling(node.args, callees[0]):
            if isinstance(argument, ast.Starred):
                flow.containers.spread(self.evaluate(argument.value), arguments)
            elif arguments.spread:
                arguments.more_positional += self.evaluate(argument)
                arguments.positional = [united([each, arguments.more_positional]) for each in arguments.positional]
            elif arguments.positional and callees[0] == IS_INSTANCE:
                with flow.demand.muted():
                    arguments.positional.append(self.evaluate(argument))
            else:
                arguments.positional.append(self.evaluate(argument))
        for keyword in node.keywords:
            if keyword.arg:
                arguments.named[keyword.arg] = self.evaluate(keyword.value)
            else:
                flow.containers.spread_named(self.evaluate(keyword.value), arguments)
        flow.line = node.func.end_lineno or node.lineno
        if flow.frame.code.source.package is None:
            flow.filters.note_call(node, arguments)
        if type(callees[0]) is not Foreign:
            flow.naming.note_call(getattr(node.func, "attr", None) or getattr(node.func, "id", ""), arguments)
        return flow.calls.call(callees, arguments)

    def _subscript(self, node: ast.Subscript) -> Values:
        holders, keys = self.evaluate(node.value), self.key(node.slice)
        if isinstance(node.slice, ast.Slice):
            return self._flow.containers.slice(node, holders)
        return self._flow.containers.get_item(holders, keys)

    def operate(self, node: ast.BinOp | ast.AugAssign, left: Values, right: Values, in_place: bool = False) -> Values:
        flow, name = self._flow, OPERATORS[type(node.op)]
        results = [flow.calls.special(left, f"__{name}__", right), flow.calls.special(right, f"__r{name}__", left)]
        both = (*left, *right)
        if in_place:
            results.append(flow.calls.special(left, f"__i{name}__", right))
        if name == "mod":
            single = [right] if not any(type(each) is Container for each in right) else None
            for template in left:
                if type(template) is str:
                    count = template.count("%")
                    given = single or [flow.containers.iterate(right, position) for position in range(count)]
                    results.append(texts.formatted(template, given))
                elif template is DATA or template is UNKNOWN or type(template) is Pattern:
                    results.append(SOME_DATA)
            return united(results)
        if containers := tuple(each for each in both if type(each) is Container):
            results.append(flow.containers.combined(node, containers, both))
        if name == "add" and any(type(each) in (str, Pattern) for each in both):
            results.append(texts.joined([left, right]))
        elif any(each is DATA or type(each) in (str, Pattern, Foreign) for each in both):
            results.append(SOME_DATA)
        if name == "or":
            results.append(tuple(each for each in both if type(each) is Class))  # a union of types
        if UNKNOWN in left and not any(type(each) is str for each in right):
            flow.escapes.add(right, "is an operand of an object that is not known")
            results.append(ANYTHING)
        elif UNKNOWN in right and not any(type(each) is str for each in left):
            results.append(ANYTHING)
        return united(results)

    def _either(self, node: ast.BoolOp) -> Values:
        settles, results = isinstance(node.op, ast.Or), []
        for part in node.values[:-1]:
            values = self.evaluate(part)
            self._flow.calls.special(values, "__bool__")
            results.append(tuple(each for each in values if _truth_of(each) in (settles, None)))
            if self._flow.frame.code.source.package and all(_truth_of(each) is settles for each in values):
                return united(results)
        return united([*results, self.evaluate(node.values[-1])])

    def _conditional(self, node: ast.IfExp) -> Values:
        truth = self.decide(node.test)
        branches = ((node.body, False), (node.orelse, True))
        return united([self.evaluate(branch) for branch, skipped in branches if truth is not skipped])

    def _formatted(self, node: ast.FormattedValue) -> Values:
        values = self.evaluate(node.value)
        self._flow.calls.special(values, "__str__")
        if node.format_spec:
            self.evaluate(node.format_spec)
        return values

    def _named(self, node: ast.NamedExpr) -> Values:
        values = self.evaluate(node.value)
        self._flow.statements.assign(node.target, values)
        return values

    def _await(self, node: ast.Await) -> Values:
        """Calling a coroutine function already gives what it returns."""
        values = self.evaluate(node.value)
        generators = self._flow.calls.special(values, "__await__")
        return united([values, generators, self._flow.containers.returned(united([values, generators]))])

    def _yield(self, node: ast.Yield | ast.YieldFrom) -> Values:
        flow = self._flow
        given = self.evaluate(node.value) if node.value else NOTHING
        yielded = flow.containers.iterate(given) if isinstance(node, ast.YieldFrom) else given
        flow.containers.put(flow.containers.generator(flow.frame), yielded)
        # What comes back was sent by whoever drives the generator, often the outcome of what was yielded.
        return united([given, flow.containers.returned(given), ANYTHING])

    def _comprehension(self, node: Comprehension) -> Values:
        flow, outer = self._flow, self._flow.frame
        result = flow.containers.made(node, is_mapping=isinstance(node, ast.DictComp))
        first = self.evaluate(node.generators[0].iter)
        flow.frame = self._comprehension_frame(node)
        try:
            for loop in node.generators:
                source = first if loop is node.generators[0] else self.evaluate(loop.iter)
                flow.statements.assign(loop.target, flow.containers.iterate(source))
                for condition in loop.ifs:
                    self.evaluate(condition)
            if isinstance(node, ast.DictComp):
                flow.containers.set_item((result,), self.evaluate(node.key), self.evaluate(node.value))
            else:
                flow.containers.put(result, self.evaluate(node.elt))
        finally:
            flow.frame = outer
        return (result,)

    def _comprehension_frame(self, node: Comprehension) -> Frame:
        outer = self._flow.frame
        if (frame := outer.made.get((node, "scope"))) is None:
            code = Code(outer.code.source, outer.code.name, origin=self._flow.demand.origin)
            code.names = {
                each.id for loop in node.generators for each in ast.walk(loop.target) if type(each) is ast.Name
            }
            frame = outer.made[node, "scope"] = Frame(code, outer, outer.level)
            frame.callers = outer.callers  # in a call path it is the code around it
        assert isinstance(frame, Frame)
        return frame

    def _parts(self, node: ast.expr) -> Values:
        for part in ast.iter_child_nodes(node):
            if isinstance(part, ast.expr):
                self.evaluate(part)
        return NOTHING


def _telling(arguments: list[ast.expr], callee: object) -> list[ast.expr]:
    """A logger's name is no module to import, and the globals that an import is given go nowhere."""
    name = callee.name if type(callee) is Foreign else ""
    if name == "builtins.__import__":
        return [each if at not in (1, 2) else ast.Constant(None) for at, each in enumerate(arguments)]
    return [] if name == "logging.getLogger" else arguments


def _truth_of(value: object) -> bool | None:
    if value is None or type(value) in (bool, str):
        return bool(value)
    return True if type(value) in (Function, Class, Bound, Module) else None
