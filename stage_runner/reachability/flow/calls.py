"""Calls: choosing the context that a function runs in, and binding its parameters."""

import ast
from collections import Counter
from typing import TYPE_CHECKING

from stage_runner.reachability.flow import foreign
from stage_runner.reachability.flow.containers import STORING
from stage_runner.reachability.flow.values import (
    ANYTHING,
    CALLBACKS,
    CODE,
    DATA,
    NOTHING,
    SOME_DATA,
    UNKNOWN,
    Arguments,
    Bound,
    Builtin,
    Class,
    Container,
    Foreign,
    Frame,
    Function,
    Instance,
    Partial,
    Site,
    Unit,
    Values,
    Wrapper,
    any_arguments,
    united,
)

if TYPE_CHECKING:
    from stage_runner.reachability.flow.engine import Flow

# How many contexts one function gets before its further callers share one.
MAX_RECEIVERS = 8
MAX_CALL_SITES = 30
MAX_CLOSURES = 400
THRIFTY_CONTEXTS = 3
THRIFTY_RUNS = 8
THRIFTY_CALLS = 40  # from one line, of functions that already run
MAX_VISITS = 2
COARSE = "coarse"  # the context in which every argument is unknown
TOO_VARIED = "is part of a call that has too many forms to follow"
SHORT_LINES = 25  # a metaclass this short runs once for each of its classes


class Calls:
    def __init__(self, flow: "Flow") -> None:
        self._flow = flow
        self._calls_by_line: Counter[object] = Counter()
        self._runs: Counter[object] = Counter()
        self._visits: dict[Unit, dict[object, int]] = {}

    def call(self, callees: Values, arguments: Arguments, verb: str = "calls") -> Values:
        flow, results = self._flow, []
        for callee in callees:
            kind = type(callee)
            if kind is Class and callee.instance and self._is_overworked():
                flow.escapes.add((callee, *arguments.everything()), TOO_VARIED)
                results.append((callee.instance,))
            elif kind is Bound and type(callee.target) is Function:
                results.append(self.enter(callee.target, arguments.after((callee.receiver,)), callee.receiver, verb))
            elif kind is Function:
                results.append(self._call_plain(callee, arguments, verb))
            elif kind is Builtin:
                results.append(flow.containers.call_method(callee, arguments))
            elif kind is Foreign:
                results.append(flow.stdlib.call(callee, arguments))
            elif callee is UNKNOWN or callee is DATA:
                if callee is DATA and getattr(getattr(arguments.node, "func", None), "attr", "") in STORING:
                    flow.sleep.lose(arguments.everything())
                self.hand_over(arguments, "is passed to a function that is not known")
                results.append(ANYTHING if callee is UNKNOWN else SOME_DATA)
            elif kind in (Class, Instance, Partial, Bound, Wrapper):
                results.append(self._call_indirectly(callee, arguments, verb))
        if not results and callees and flow.gives_up():
            self.hand_over(arguments, "is passed to a function that is not known")
            return ANYTHING
        return united(results) or NOTHING

    def _call_indirectly(self, callee: object, arguments: Arguments, verb: str) -> Values:
        """Callable objects can lead back to each other. Within one call, each is followed only a few times."""
        unit = self._flow.unit
        is_outermost = unit not in self._visits
        visits = self._visits.setdefault(unit, {})
        visits[callee] = visits.get(callee, 0) + 1
        if visits[callee] > MAX_VISITS:
            self._flow.escapes.add((callee, *arguments.everything()), "is part of a cycle of callable objects")
            return ANYTHING
        try:
            return self._call_object(callee, arguments, verb)
        finally:
            if is_outermost:
                del self._visits[unit]

    def _call_object(self, callee: object, arguments: Arguments, verb: str) -> Values:
        flow = self._flow
        if isinstance(callee, Class):
            return ANYTHING if flow.demand.holds_back(callee) else flow.classes.instantiate(callee, arguments)
        if isinstance(callee, Instance):
            return self.call(flow.attributes.method(callee, "__call__"), arguments, verb)
        if isinstance(callee, Bound):
            return self.call((callee.target,), arguments.after((callee.receiver,)), verb)
        if isinstance(callee, Wrapper):
            return self.call((callee.target,), arguments, verb)
        assert isinstance(callee, Partial)
        fixed = {key: flow.read(cell) for key, cell in callee.arguments.items()}
        merged = arguments.from_position(0)
        merged.positional[:0] = [values for key, values in fixed.items() if type(key) is int]
        merged.named = {key: values for key, values in fixed.items() if type(key) is str} | arguments.named
        if unplaced := fixed.get(None):
            merged.spread, merged.more_positional = True, (*unplaced, *arguments.everything())
            merged.more_named = merged.more_positional
        return self.call(flow.read(callee.target), merged, verb)

    def _call_plain(self, function: Function, arguments: Arguments, verb: str) -> Values:
        """A method that was kept as a plain function still runs only on instances of its class."""
        owner = function.method_of
        if owner is None:
            return self.enter(function, arguments, None, verb)
        given, instances = arguments.at(0, "self"), self._flow.read(owner.instances)
        if instances and self._flow.is_coarse:
            return self.enter(function, arguments, None, verb)
        receivers = instances if UNKNOWN in given else tuple(each for each in given if each in owner.instances.members)
        if not receivers and (callee := getattr(arguments.node, "func", None)) and _names(callee, function):
            return self.enter(function, arguments, None, verb)
        if len(receivers) > MAX_RECEIVERS:
            return self.enter(function, arguments.from_position(1).after(receivers), None, verb)
        receivers += tuple(each for each in given if type(each) is Class and owner in each.metaclasses)
        return self.call(tuple(Bound(function, each) for each in receivers), arguments.from_position(1), verb)

    def special(self, receivers: Values, name: str, *given: Values) -> Values:
        """What an operator or a statement calls on those of the values that have such a method."""
        results = []
        for receiver in receivers:
            if type(receiver) is Instance and (methods := self._flow.attributes.method(receiver, name)):
                results.append(self.call(methods, Arguments(list(given))))
            elif type(receiver) is Class and receiver.metaclasses:
                results.append(self.call(self._flow.classes.of_metaclass(receiver, name), Arguments(list(given))))
        return united(results) if results else ()

    def decorate(self, decorators: Values, decorated: Values, node: ast.expr) -> Values:
        results = []
        for decorator in decorators:
            if decorator is UNKNOWN or decorator is DATA:
                self._flow.escapes.add(decorated, "is given to a decorator that is not known")
                results.append(ANYTHING)
            else:
                results.append(self.call((decorator,), Arguments([decorated], node=node)))
        return united(results)

    def hand_over(self, arguments: Arguments, why: str) -> None:
        """Arguments go to code that is not followed. A function that is named among them is there to be called."""
        given = arguments.everything()
        if not self._flow.holds_objects(given):
            return
        self._flow.escapes.add(given, why)
        if isinstance(node := arguments.node, ast.Call):
            pairs = [*zip(node.args, arguments.positional, strict=False)]
            pairs += [(each.value, arguments.named[each.arg]) for each in node.keywords if each.arg in arguments.named]
            is_own = self._flow.frame.code.source.package is None
            # As in `run(function, *arguments)`, which calls the one with the others.
            runner = node.args[0] if len(node.args) > 1 and ast.unparse(node.args[1]).endswith("args") else None
            for written, values in pairs:
                callbacks = tuple(
                    each
                    for each in values
                    if type(each) in CALLBACKS and (is_own or written is runner or _names(written, each))
                )
                callbacks += tuple(each for each in values if type(each) is Class and _is_driven(each))
                if getattr(node.func, "attr", "") in foreign.TAKING_A_FACTORY and written in node.args[:1]:
                    callbacks = tuple(each for each in values if type(each) in (*CALLBACKS, Class, Instance))
                if callbacks and self._flow.unit.asleep and node is self._flow.statements.for_effect:
                    self._flow.sleep.wake(self._flow.unit)  # it registers them, to be called at any time
                if callbacks:
                    self._flow.escapes.add(self.call(callbacks, any_arguments(), "passes on"), why)

    def enter(self, function: Function, arguments: Arguments, receiver: object, verb: str) -> Values:
        flow, code = self._flow, function.code
        if flow.filters.is_unused(function) or flow.demand.holds_back(function) or flow.demand.holds_back(receiver):
            return ANYTHING
        code.scan()
        flow.effort[code.source.package] += 1
        if flow.is_coarse:
            return self._enter_coarsely(function, arguments, verb)
        if code.frames and self._is_overworked():
            callee = function if receiver is None else Bound(function, receiver)
            flow.link(code.frames[0], verb)
            flow.escapes.add((callee, *arguments.everything()), TOO_VARIED)
            return ANYTHING
        context = self._context(function, arguments, receiver)
        frame = function.frames.get(context)
        is_new = frame is None
        if frame is None:
            frame = function.frames[context] = flow.new_frame(code, function.parent)
        flow.link(frame, flow.guesses.qualified_verb(verb, receiver, arguments))
        self._bind(function, frame, arguments)
        if is_new:
            flow.start(frame, code.line, lambda: self._run(function, frame))
        return (flow.containers.generator(frame),) if code.yields else flow.read(frame.returns)

    def _enter_coarsely(self, function: Function, arguments: Arguments, verb: str) -> Values:
        flow = self._flow
        flow.escapes.add(arguments.everything(), TOO_VARIED)
        if (frame := function.frames.get(COARSE)) is None:
            frame = function.frames[COARSE] = flow.new_frame(function.code, function.parent)
            frame.returns.escapes = Site(
                frame, function.code.line, f"what {function.code.title} returns is not followed"
            )
            flow.link(frame, verb)
            self._bind(function, frame, any_arguments())
            flow.start(frame, function.code.line, lambda: self._run(function, frame))
            if function.code.yields:
                flow.escapes.add((flow.containers.generator(frame),), TOO_VARIED)
        return ANYTHING

    def _is_overworked(self) -> bool:
        """Whether the calling line has used up its share. A call of what has escaped must always be followed."""
        flow = self._flow
        if flow.doubt or not flow.is_thrifty(flow.frame.code):
            return False
        self._calls_by_line[flow.frame.code, flow.line] += 1
        return self._calls_by_line[flow.frame.code, flow.line] > THRIFTY_CALLS

    def _context(self, function: Function, arguments: Arguments, receiver: object) -> object:
        """Helpers that pass code or names through are kept apart by caller, and methods by their receiver's class."""
        code, context, limit = function.code, receiver, MAX_RECEIVERS
        if type(receiver) is Instance and receiver is not receiver.of.instance:
            return context
        is_short = (function.node.end_lineno or 0) - code.line < SHORT_LINES
        if type(arguments.node) is ast.ClassDef and is_short:
            return arguments.node
        for values in (*arguments.positional[receiver is not None :], *arguments.named.values()):
            if values and (type(values[0]) in CODE or (code.reflects and type(values[0]) is str)):
                context = (receiver, arguments.node or values[0], self._flow.frame)
                limit = MAX_CLOSURES if code.makes_closures or code.reflects else MAX_CALL_SITES
                break
        if self._flow.is_thrifty(code):
            limit = limit // 8 if code.makes_closures or (code.reflects and is_short) else THRIFTY_CONTEXTS
        return context if context in function.frames or len(code.frames) < limit else None

    def _run(self, function: Function, frame: Frame) -> None:
        flow, code, body = self._flow, function.code, function.node.body
        self._runs[code] += 1
        if flow.is_coarse and frame is not function.frames.get(COARSE):
            self._retire(function, frame)
        elif self._runs[code] > THRIFTY_RUNS and flow.is_thrifty(code) and not flow.gives_up():
            return  # until the phase in which nothing may be left out
        elif not isinstance(body, list):
            flow.write(frame.returns, flow.expressions.evaluate(body))
        elif not flow.statements.run(body) and not isinstance(body[-1], ast.Return):
            flow.write(frame.returns, (None,))

    def _retire(self, function: Function, frame: Frame) -> None:
        """The coarse context stands in for this one from now on."""
        flow = self._flow
        for name in sorted(function.code.names):
            flow.escapes.open_cells(
                [frame.cells[name]], flow.site(f"a variable of {function.code.title} is not followed")
            )
            flow.write(frame.cells[name], ANYTHING)
        flow.write(frame.returns, ANYTHING)
        if function.code.yields:
            flow.containers.put(flow.containers.generator(frame), ANYTHING)
        self._enter_coarsely(function, Arguments(), "is")

    def _bind(self, function: Function, frame: Frame, arguments: Arguments) -> None:
        flow, signature, cells = self._flow, function.node.args, frame.cells
        positional, named = arguments.positional, arguments.named
        ordered = [*signature.posonlyargs, *signature.args] if signature.posonlyargs else signature.args
        for position, parameter in enumerate([*ordered, *signature.kwonlyargs] if signature.kwonlyargs else ordered):
            name, by_position = parameter.arg, position < len(ordered)
            cell = cells[name]
            if is_given := by_position and position < len(positional):
                flow.write(cell, positional[position])
            if name in named:
                flow.write(cell, named[name])
            if arguments.spread and not is_given:
                flow.write(cell, arguments.more_named)
                flow.write(cell, arguments.more_positional if by_position else ())
            if name in function.defaults and (arguments.spread or not (is_given or name in named)):
                flow.write(cell, flow.read(function.defaults[name]))
        if signature.vararg:
            collected = self._collector(frame, signature.vararg.arg, is_mapping=False)
            for position, values in enumerate(positional[len(ordered) :]):
                flow.containers.put(collected, values, position)
            flow.containers.put(collected, arguments.more_positional)
        if signature.kwarg:
            taken = {parameter.arg for parameter in (*signature.args, *signature.kwonlyargs)}
            left = Arguments(
                named={key: named[key] for key in named if key not in taken}, more_named=arguments.more_named
            )
            flow.containers.put_named(self._collector(frame, signature.kwarg.arg, is_mapping=True), left)

    def _collector(self, frame: Frame, name: str, *, is_mapping: bool) -> Container:
        if (key := f"*{name}") not in frame.made:
            frame.made[key] = Container(is_mapping)
            self._flow.write(frame.cells[name], (frame.made[key],))
        collector: Container = frame.made[key]
        return collector


def _is_driven(made: Class) -> bool:
    """As a server's request handler, which the standard library makes itself."""
    return any(type(base) is Foreign and "handle" in foreign.hooks(base) for base in made.foreign)


def _names(written: ast.AST, value: object) -> bool:
    """Whether the expression spells out this function, as opposed to being a variable that may hold it."""
    function = value.target if isinstance(value, Bound) else value
    if isinstance(written, ast.Lambda | ast.Call):
        return isinstance(written, ast.Lambda) or isinstance(value, Partial)
    name = getattr(written, "attr", None) or getattr(written, "id", None)
    return isinstance(function, Function) and name == getattr(function.node, "name", "")
