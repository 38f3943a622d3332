"""Interpreting statements."""

import ast
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from stage_runner.reachability.flow import conditions
from stage_runner.reachability.flow.scopes import FunctionNode, parameters
from stage_runner.reachability.flow.values import (
    ANYTHING,
    DATA,
    UNKNOWN,
    Arguments,
    Class,
    Container,
    Foreign,
    Frame,
    Function,
    Instance,
    Values,
    Wrapper,
    united,
)

if TYPE_CHECKING:
    from stage_runner.reachability.flow.engine import Flow


class Statements:
    """Each handler returns True if control never goes on to the next statement."""

    def __init__(self, flow: "Flow") -> None:
        self._flow = flow
        self.functions: list[Function] = []  # the project's own
        self.for_effect: ast.expr | None = None  # the latest expression whose value is thrown away
        self._handlers: dict[type, Callable[[Any], bool | None]] = {
            ast.Expr: self._expression,
            ast.Assign: self._assign,
            ast.AnnAssign: self._annotated,
            ast.AugAssign: self._augmented,
            ast.Return: self._return,
            ast.Raise: self._raise,
            ast.If: self._if,
            ast.While: self._while,
            ast.For: self._for,
            ast.AsyncFor: self._for,
            ast.With: self._with,
            ast.AsyncWith: self._with,
            ast.Try: self._try,
            ast.TryStar: self._try,
            ast.Match: self._match,
            ast.Assert: self._assert,
            ast.Delete: self._delete,
            ast.FunctionDef: self._define,
            ast.AsyncFunctionDef: self._define,
            ast.ClassDef: self._class,
            ast.Import: lambda node: flow.imports.plain(node),
            ast.ImportFrom: lambda node: flow.imports.names(node),
            ast.Break: lambda _: True,
            ast.Continue: lambda _: True,
        }

    def run(self, body: list[ast.stmt]) -> bool:
        flow = self._flow
        is_top_level = flow.frame.parent is None and flow.unit.statement is not None
        for node in body:
            flow.line = node.lineno
            if is_top_level:
                flow.demand.begin(node)
            if (handler := self._handlers.get(type(node))) and handler(node) and flow.frame.code.source.package:
                return True
        return False

    def bind(self, name: str, values: Values) -> None:
        flow = self._flow
        frame: Frame | None = flow.frame
        if name in flow.frame.code.globals:
            frame = None
        while (
            frame
            and frame.parent
            and (name not in frame.code.names or (frame.code.is_class and frame is not flow.frame))
        ):
            frame = frame.parent
        if frame is None or frame.parent is None:
            flow.imports.set_global(flow.frame.module, name, values)
        elif frame.code.is_class:
            flow.keep(frame.cells[name], values)
        else:
            flow.write(frame.cells[name], values)

    def assign(self, target: ast.expr, values: Values) -> None:
        flow = self._flow
        if isinstance(target, ast.Name):
            self.bind(target.id, values)
        elif isinstance(target, ast.Attribute):
            flow.attributes.store(flow.expressions.evaluate(target.value), target.attr, values)
        elif isinstance(target, ast.Subscript):
            holders = flow.expressions.evaluate(target.value)
            if isinstance(target.slice, ast.Slice):
                values = flow.containers.iterate(values)
            flow.containers.set_item(holders, flow.expressions.key(target.slice), values)
        elif isinstance(target, ast.Starred):
            self.assign(target.value, flow.containers.holding(target, values))
        elif isinstance(target, ast.Tuple | ast.List):
            starred = any(isinstance(each, ast.Starred) for each in target.elts)
            for position, each in enumerate(target.elts):
                self.assign(each, flow.containers.iterate(values, None if starred else position))

    def _evaluate(self, node: ast.expr) -> Values:
        return self._flow.expressions.evaluate(node)

    def _expression(self, node: ast.Expr) -> None:
        if not isinstance(node.value, ast.Constant):
            self.for_effect = node.value
            self._evaluate(node.value)

    def _assign(self, node: ast.Assign) -> None:
        flow, first = self._flow, node.targets[0]
        is_global = flow.frame.is_import and not flow.frame.code.name
        if is_global and isinstance(first, ast.Name) and isinstance(node.value, ast.Compare):
            truth = conditions.in_every_python(node.value, self._evaluate)
            if truth is not None and len(node.targets) == 1:
                flow.imports.set_global(flow.frame, first.id, (truth,), is_constant=True)
                return
        values = self._evaluate(node.value)
        flow.line = node.lineno
        if isinstance(first, ast.Attribute) and conditions.keeps_option(node, flow.frame.code.node):
            flow.attributes.store(self._evaluate(first.value), first.attr, values, is_option=True)
            return
        for target in node.targets:
            self.assign(target, values)

    def _annotated(self, node: ast.AnnAssign) -> None:
        code, owner = self._flow.frame.code, self._flow.frame.owner
        if code.is_class and owner and (code.source.package is None or owner.metaclasses):
            self._flow.escapes.add(self._evaluate(node.annotation), "is the type of a field, which a library may make")
        if node.value:
            self.assign(node.target, self._evaluate(node.value))

    def _augmented(self, node: ast.AugAssign) -> None:
        flow = self._flow
        left, right = self._evaluate(node.target), self._evaluate(node.value)
        for value in left:
            if type(value) is Container:
                flow.containers.extend(value, right)
        result = flow.expressions.operate(node, left, right, in_place=True)
        self.assign(
            node.target, tuple(each if flow.holds_objects((each,)) or each is UNKNOWN else DATA for each in result)
        )

    def _return(self, node: ast.Return) -> bool:
        self._flow.write(self._flow.frame.returns, self._evaluate(node.value) if node.value else (None,))
        return True

    def _raise(self, node: ast.Raise) -> bool:
        for part in filter(None, (node.exc, node.cause)):
            self._flow.escapes.add(self._evaluate(part), "is raised")
        return True

    def _if(self, node: ast.If) -> bool:
        truth = self._flow.expressions.decide(node.test)
        ends = [self.run(body) for body, skipped in ((node.body, False), (node.orelse, True)) if truth is not skipped]
        return all(ends)

    def _while(self, node: ast.While) -> None:
        if self._flow.expressions.decide(node.test) is not False:
            self.run(node.body)
        self.run(node.orelse)

    def _for(self, node: ast.For | ast.AsyncFor) -> None:
        self.assign(node.target, self._flow.containers.iterate(self._evaluate(node.iter)))
        self.run(node.body)
        self.run(node.orelse)

    def _with(self, node: ast.With | ast.AsyncWith) -> None:
        flow, prefix = self._flow, "__a" if isinstance(node, ast.AsyncWith) else "__"
        for item in node.items:
            managers = self._evaluate(item.context_expr)
            entered = flow.calls.special(managers, f"{prefix}enter__")
            flow.calls.special(managers, f"{prefix}exit__", ANYTHING, ANYTHING, ANYTHING)
            if item.optional_vars:
                # What is not an instance is a generator that was made a context manager, or is not known.
                others = flow.containers.iterate(tuple(each for each in managers if type(each) is not Instance))
                self.assign(item.optional_vars, united([entered, others]))
        self.run(node.body)

    def _try(self, node: ast.Try | ast.TryStar) -> bool:
        ends = self.run(node.body) or self.run(node.orelse)
        for handler in node.handlers:
            if handler.type:
                with self._flow.demand.muted():
                    self._evaluate(handler.type)
            if handler.name:
                self.bind(handler.name, ANYTHING)
            ends &= self.run(handler.body)
        return self.run(node.finalbody) or ends

    def _match(self, node: ast.Match) -> None:
        subject = self._evaluate(node.subject)
        self._flow.escapes.add(subject, "is taken apart by a match statement")
        for case in node.cases:
            for part in ast.walk(case.pattern):
                if name := getattr(part, "name", None) or getattr(part, "rest", None):
                    self.bind(name, (*subject, UNKNOWN))
                for attribute in getattr(part, "kwd_attrs", ()):
                    self._flow.attributes.load(ANYTHING, attribute)
            if case.guard:
                self._evaluate(case.guard)
            self.run(case.body)

    def _assert(self, node: ast.Assert) -> None:
        for part in filter(None, (node.test, node.msg)):
            self._evaluate(part)

    def _delete(self, node: ast.Delete) -> None:
        for target in node.targets:
            if isinstance(target, ast.Subscript):
                self._flow.calls.special(self._evaluate(target.value), "__delitem__", self._evaluate(target.slice))
            elif isinstance(target, ast.Attribute):
                self._flow.attributes.store(self._evaluate(target.value), target.attr, ())

    def function(self, node: FunctionNode) -> Function:
        flow, frame = self._flow, self._flow.frame
        function: Function | None = frame.made.get(node)
        if function is None:
            code = flow.code(frame.code.source, self.qualified(getattr(node, "name", "<lambda>")), node)
            function = frame.made[node] = Function(code, node, frame)
            if frame.code.is_class:
                flow.demand.define(getattr(node, "name", ""))
            if code.source.package is None:
                self.functions.append(function)
        arguments = node.args
        positional = [*arguments.posonlyargs, *arguments.args]
        defaults = [
            *zip(reversed(positional), reversed(arguments.defaults), strict=False),
            *zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True),
        ]
        for parameter, default in defaults:
            if default:
                flow.write(function.defaults[parameter.arg], self._evaluate(default))
        if frame.code.source.package is None:
            for parameter in parameters(arguments):
                if parameter.annotation:
                    flow.write(function.attributes[parameter], self._evaluate(parameter.annotation))
        return function

    def qualified(self, name: str) -> str:
        outer = self._flow.frame.code.name
        return f"{outer}.{name}" if outer else name

    def _define(self, node: ast.FunctionDef | ast.AsyncFunctionDef) -> None:
        values: Values = (self.function(node),)
        if node.name in ("__new__", "__init_subclass__", "__class_getitem__") and not node.decorator_list:
            values = (Wrapper("staticmethod" if node.name == "__new__" else "classmethod", values[0]),)
        self.bind(node.name, self._decorated(values, node.decorator_list))

    def _class(self, node: ast.ClassDef) -> None:
        self.bind(node.name, self._decorated((self._flow.classes.define(node),), node.decorator_list))

    def _decorated(self, values: Values, decorators: list[ast.expr]) -> Values:
        flow = self._flow
        for node in reversed(decorators):
            flow.line = node.lineno
            last_name = getattr(node, "attr", None) or getattr(node, "id", "")
            if last_name in ("setter", "deleter") and flow.frame.code.is_class:
                values = tuple(Wrapper("setter", each) for each in values)
                continue
            decorator = self._evaluate(node)
            # Libraries' own kinds of property are classes, whose instances would run together into one.
            if last_name.lower().endswith(("property", "reify", "getter")) and flow.frame.code.is_class:
                if not any(type(each) is Foreign for each in decorator):
                    flow.calls.call(decorator, Arguments([ANYTHING], node=node))
                kind: Any = "classproperty" if "class" in last_name else "property"
                values = tuple(Wrapper(kind, each) for each in values)
                continue
            result = flow.calls.decorate(decorator, values, node)
            is_followed = UNKNOWN not in result and flow.holds_objects(result)
            # A class stays itself, whatever is wrapped around it.
            if type(values[0]) is Class:
                values = united([values, tuple(each for each in result if each is not UNKNOWN)])
            else:
                values = result if is_followed else united([values, result])
        return values
