"""Defining classes, looking through their ancestors, and making instances."""

import ast
from functools import partial
from typing import TYPE_CHECKING

from stage_runner.reachability.flow import foreign
from stage_runner.reachability.flow.values import (
    ANYTHING,
    NOTHING,
    SOME_DATA,
    UNKNOWN,
    UNLIMITED,
    Arguments,
    Bound,
    Cells,
    Class,
    Foreign,
    Frame,
    Function,
    Instance,
    Values,
    any_arguments,
    united,
)

if TYPE_CHECKING:
    from stage_runner.reachability.flow.engine import Flow

MAX_ANCESTORS = 60
MAX_DESCRIPTORS = 150


class Classes:
    def __init__(self, flow: "Flow") -> None:
        self._flow = flow
        self.own: list[Class] = []  # the project's
        self.instances: list[Instance] = []
        self.by_body: dict[object, Class] = {}  # by the dictionary that its metaclass is given
        self._added_later = Cells()  # by name: touched when a class gains that attribute outside its body

    def define(self, node: ast.ClassDef) -> Class:
        flow, outer = self._flow, self._flow.frame
        alternatives = [values for each in node.bases for values in self._bases(each)]
        keywords = {each.arg: flow.expressions.evaluate(each.value) for each in node.keywords}
        defined: Class | None = outer.made.get(node)
        is_new = defined is None
        if defined is None:
            code = flow.code(outer.code.source, flow.statements.qualified(node.name), node)
            code.scan()
            frame = Frame(code, outer, flow.level)
            frame.callers = outer.callers  # in a call path, its body is the code around it
            defined = frame.owner = outer.made[node] = Class(frame)
            if code.source.package is None:
                self.own.append(defined)
        metaclasses = keywords.get("metaclass", ())
        if node.bases and _sets_metaclass(node.bases[0]):
            metaclasses = alternatives.pop(0)
        self._arrange(defined, alternatives, metaclasses)
        if is_new:
            flow.start(defined.frame, node.lineno, lambda: flow.statements.run(node.body))
        elif defined.frame.unit and not flow.unit.asleep and not outer.is_import:
            flow.sleep.wake(defined.frame.unit)
        flow.line = node.lineno
        self._announce(defined, {name: values for name, values in keywords.items() if name and name != "metaclass"})
        return defined

    def _bases(self, node: ast.expr) -> list[Values]:
        evaluate = self._flow.expressions.evaluate
        values = evaluate(node.value if isinstance(node, ast.Subscript) else node)
        if isinstance(node, ast.Call):
            # A helper that makes a base is given the real ones.
            given = [evaluate(each) for each in node.args]
            if _sets_metaclass(node):
                return given
            if Class in map(type, values):  # it was followed, and what is not known is only what it adds
                values = tuple(foreign.MADE if each is UNKNOWN else each for each in values)
            values = united([values, *(tuple(each for each in some if type(each) is Class) for some in given)])
        values = tuple(each for each in values if type(each) in (Class, Foreign) or each is UNKNOWN)
        # Of `try: import a` and `except ImportError: import b`, the one that is there.
        values = tuple(each for each in values if not self._is_absent(each)) or values
        return [values or (ANYTHING if self._flow.gives_up() else ())]

    def _is_absent(self, base: object) -> bool:
        if not isinstance(base, Foreign) or not base.missing or base.native:
            return False
        return base.name.partition(".")[0] not in self._flow.program.passed_over

    def _arrange(self, defined: Class, alternatives: list[Values], metaclasses: Values) -> None:
        flow = self._flow
        given = [
            each for values in alternatives for each in values if type(each) in (Class, Foreign) or each is UNKNOWN
        ]
        parents = [each for each in given if type(each) is Class and defined not in each.order and each is not defined]
        for parent in parents:
            flow.read(parent.shape)
        lineage = [ancestor for parent in parents for ancestor in parent.order]
        order = [defined, *reversed(dict.fromkeys(reversed(lineage)))]
        outside = united(
            [tuple(each for each in given if type(each) is not Class), *(each.foreign for each in parents)]
        )
        if len(order) > MAX_ANCESTORS:
            flow.escapes.add(tuple(order[MAX_ANCESTORS:]), "is one of too many ancestors to follow")
            order, outside = order[:MAX_ANCESTORS], united([outside, ANYTHING])
        metaclasses = united(
            [tuple(each for each in metaclasses if type(each) is Class), *(each.metaclasses for each in parents)]
        )
        if set(order) <= set(defined.order) and {*outside, *metaclasses} <= {*defined.foreign, *defined.metaclasses}:
            return
        defined.order, defined.foreign, defined.metaclasses = order, outside, metaclasses
        defined.ambiguous = any(each.ambiguous for each in parents) or any(
            sum(type(each) is Class for each in values) > 1 for values in alternatives
        )
        flow.touch(defined.shape)
        for ancestor in (*order[1:], *(each for metaclass in metaclasses for each in metaclass.order)):
            flow.write(ancestor.descendants, (defined,), UNLIMITED)

    def _announce(self, defined: Class, keywords: dict[str, Values]) -> None:
        """What Python calls when a class is made."""
        flow = self._flow
        if len(defined.order) > 1 and (hooks := self.look_up(defined, "__init_subclass__", after=defined)):
            flow.calls.call(flow.attributes.bound(hooks, defined, None), Arguments(named=keywords))
        for metaclass in defined.metaclasses:
            body = flow.containers.made((defined, "body"), is_mapping=True)
            self.by_body[body] = defined
            for name in sorted(defined.frame.code.names):
                flow.containers.put(body, flow.read(defined.frame.cells[name]), name)
            arguments = Arguments(
                [SOME_DATA, flow.containers.holding((defined, "bases"), tuple(defined.order[1:])), (body,)], keywords
            )
            arguments.node = defined.frame.code.node
            makers = flow.attributes.bound(self.look_up(metaclass, "__new__"), metaclass, None)
            flow.calls.call(makers, arguments.after((metaclass,)))
            flow.calls.call(self.of_metaclass(defined, "__init__"), arguments)

    def look_up(self, start: Class, name: str, after: Class | None = None) -> Values:
        flow, found = self._flow, []
        flow.read(start.shape)
        flow.read(self._added_later[name])
        order = start.order[start.order.index(after) + 1 :] if after in start.order else start.order
        for ancestor in order:
            frame = ancestor.frame
            if name in frame.code.names or name in frame.cells:
                values = flow.read(frame.cells[name])
                found.append(values)
                # An annotation alone, or a placeholder, hides nothing.
                if name in frame.code.names and values and values != NOTHING and not start.ambiguous:
                    break
        return united(found) if found else ()

    def of_metaclass(self, holder: Class, name: str) -> Values:
        members = united([self.look_up(metaclass, name) for metaclass in holder.metaclasses])
        return self._flow.attributes.bound(members, holder, holder) if members else ()

    def names(self, holder: Class, *, with_metaclass: bool = False) -> list[str]:
        self._flow.read(holder.shape)
        classes = [
            *holder.order,
            *(each for metaclass in holder.metaclasses for each in metaclass.order if with_metaclass),
        ]
        return sorted({name for each in classes for name in (*each.frame.code.names, *each.frame.cells)})

    def set_attribute(self, holder: Class, name: str, values: Values) -> None:
        if name not in holder.frame.cells:
            self._flow.touch(self._added_later[name])
            self._flow.escapes.gained(holder, name)
        self._flow.keep(holder.frame.cells[name], values)

    def is_metaclass(self, candidate: Class) -> bool:
        return any(type(each) is Foreign and each.name in foreign.METACLASSES for each in candidate.foreign)

    def is_enumeration(self, candidate: Class) -> bool:
        return any(type(each) is Foreign and each.name.startswith("enum.") for each in candidate.foreign)

    def instance_of(self, made: Class, place: object = None) -> Instance:
        """Descriptors made in a class's body are kept apart, since each stands for another attribute."""
        flow = self._flow
        if not (place and flow.frame.code.is_class and self.look_up(made, "__get__")):
            place = None
        if place not in made.descriptors and len(made.descriptors) >= MAX_DESCRIPTORS:
            place = None
        instance = made.descriptors.get(place) if place else made.instance
        if instance is None:
            instance = Instance(made, flow.new_frame(made.frame.code, made.frame.parent))
            if place:
                made.descriptors[place] = instance
            else:
                made.instance = instance
            self.instances.append(instance)
            flow.link(instance.frame, "makes a")
            flow.start(instance.frame, made.frame.code.line, partial(self._come_alive, instance))
        flow.link(instance.frame, "makes a")
        return instance

    def _come_alive(self, instance: Instance) -> None:
        flow, made = self._flow, instance.of
        flow.read(made.shape)
        for ancestor in made.order:
            flow.write(ancestor.instances, (instance,), UNLIMITED)
            flow.read(ancestor.unseen)
        flow.escapes.made(instance)
        for base in made.foreign:
            if type(base) is Foreign and base.native:
                flow.stdlib.note_native(base)
            # A base from the standard library calls the methods that override its own.
            for name in foreign.hooks(base) if type(base) is Foreign else ():
                if overrides := tuple(each for each in self.look_up(made, name) if type(each) is Function):
                    methods = tuple(Bound(each, instance) for each in overrides)
                    returned = flow.calls.call(methods, any_arguments(), f"has a base, {base.name}, that calls")
                    flow.escapes.add(returned, f"is returned to {base.name}")

    def instantiate(self, made: Class, arguments: Arguments) -> Values:
        flow = self._flow
        if self.is_metaclass(made):
            flow.calls.hand_over(arguments, "goes into a class that is made at run time")
            return ANYTHING
        instance = self.instance_of(made, arguments.node)
        results: list[Values] = [(instance,)]
        if made.metaclasses and (callers := self.of_metaclass(made, "__call__")):
            results.append(flow.calls.call(callers, arguments))
        if makers := self.look_up(made, "__new__"):
            results.append(flow.calls.call(flow.attributes.bound(makers, made, None), arguments.after((made,))))
        if initialisers := self.look_up(made, "__init__"):
            flow.calls.call(flow.attributes.bound(initialisers, made, instance), arguments)
        if not initialisers or getattr(made.frame.code.node, "decorator_list", None):
            self._initialise_fields(instance, arguments)
        if not initialisers and flow.attributes.inherits_unseen(made):
            flow.calls.hand_over(arguments, "is passed to a base class that is not followed")
        return united(results)

    def _initialise_fields(self, instance: Instance, arguments: Arguments) -> None:
        """As the generated __init__ of a data class does."""
        flow = self._flow
        bodies = [getattr(each.frame.code.node, "body", []) for each in reversed(instance.of.order)]
        annotated = [ast.unparse(each.target) for body in bodies for each in body if isinstance(each, ast.AnnAssign)]
        for name, values in [*zip(annotated, arguments.positional, strict=False), *arguments.named.items()]:
            flow.attributes.set_field(instance, name, values)
        unplaced = [*arguments.positional[len(annotated) :], arguments.more_positional, arguments.more_named]
        if flow.holds_objects(rest := united(unplaced)) or UNKNOWN in rest:
            flow.escapes.add(rest, "is kept in a field whose name is not known")
            flow.keep(instance.unnamed, ANYTHING)
        for hook in ("__post_init__", "__attrs_post_init__"):
            if methods := self.look_up(instance.of, hook):
                flow.calls.call(flow.attributes.bound(methods, instance.of, instance), any_arguments())


def _sets_metaclass(base: ast.expr) -> bool:
    """`with_metaclass(Meta, Base)`, from code that once ran on Python 2 as well."""
    return isinstance(base, ast.Call) and bool(base.args) and ast.unparse(base.func).endswith("with_metaclass")
