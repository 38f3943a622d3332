"""Reading and writing attributes."""

import ast
from typing import TYPE_CHECKING

from stage_runner.reachability.flow import containers, foreign
from stage_runner.reachability.flow.reflection import purpose
from stage_runner.reachability.flow.texts import ANY_TEXT, texts_among
from stage_runner.reachability.flow.values import (
    ANYTHING,
    CALLBACKS,
    DATA,
    NOTHING,
    OTHER,
    SOME_DATA,
    UNKNOWN,
    Arguments,
    Bound,
    Builtin,
    Class,
    Container,
    Foreign,
    Function,
    Instance,
    Module,
    Partial,
    Pattern,
    Super,
    Values,
    Wrapper,
    united,
)

if TYPE_CHECKING:
    from stage_runner.reachability.flow.engine import Flow

MAX_FOREIGN_DEPTH = 5
MAX_THRIFTY_LOOK_UPS = 16
PLAIN_ATTRIBUTES = {"__name__", "__qualname__", "__module__", "__doc__", "__file__", "__version__"}


class Attributes:
    def __init__(self, flow: "Flow") -> None:
        self._flow = flow
        self._active: set[object] = set()

    def load(self, holders: Values, name: str) -> Values:
        flow, results = self._flow, []
        for holder in holders:
            kind = type(holder)
            if kind is Instance:
                results.append(self._of_instance(holder, name))
            elif kind is Module:
                results.append(flow.imports.member(holder, name))
            elif kind is Container:
                results.append((Builtin(holder, name),) if name in containers.METHODS else ())
            elif kind is Class:
                results.append(self._of_class(holder, name))
            elif kind is Foreign:
                results.append(self._of_foreign(holder, name))
            elif holder is UNKNOWN or (holder is DATA and name not in foreign.DATA_ATTRIBUTES):
                results.append(self._of_unknown(name))
            elif holder is DATA:
                results.append(SOME_DATA)
            elif kind is str or kind is Pattern:
                results.append((Builtin(holder, name),) if name in foreign.DATA_ATTRIBUTES else ())
            elif kind is Super:
                results.append(self._of_super(holder, name))
            elif kind in (Function, Bound, Wrapper, Partial):
                results.append(self._of_callable(holder, name))
        found = united(results) if results else ()
        if (not found or found == NOTHING) and not self._is_declared(holders, name) and flow.gives_up():
            flow.escapes.add(holders, f"has an attribute {name} that is not seen to be set")
            return self._of_unknown(name)
        return found

    def _is_declared(self, holders: Values, name: str) -> bool:
        """Such an attribute holds a plain constant or cannot exist, as opposed to being lost."""
        for holder in holders:
            if type(holder) is Instance and holder.fields[name].values:
                return True
            if type(holder) in (Instance, Class):
                owner = holder.of if type(holder) is Instance else holder
                if any(name in each.frame.cells for each in owner.order):
                    return True
        plain = (Container, str, bool, Pattern, *[Function] * (name in foreign.DATA_ATTRIBUTES))
        is_plain = all(holder is None or type(holder) in plain for holder in holders)
        return is_plain or any(type(holder) is Module for holder in holders)

    def _of_unknown(self, name: str) -> Values:
        flow = self._flow
        if name in PLAIN_ATTRIBUTES:
            return SOME_DATA
        flow.escapes.want(name)
        if name in foreign.COMMON_ATTRIBUTES or name.startswith("__"):
            return ANYTHING
        return united([ANYTHING, *(self._of_instance(each, name) for each in flow.guesses.by_method(name))])

    def _of_instance(self, instance: Instance, name: str) -> Values:
        flow, owner = self._flow, instance.of
        if name == "__class__":
            return (owner,)
        if name == "__dict__":
            flow.keep(instance.unnamed, ANYTHING)
            flow.escapes.expose_fields(instance)
            return ANYTHING
        members, field = flow.classes.look_up(owner, name), flow.read(instance.fields[name])
        if members and not field and type(members[0]) is Function and len(members) == 1:
            return (Bound(members[0], instance),)
        results = [self.bound(members, owner, instance), field, unnamed := flow.read(instance.unnamed)]
        results.append(flow.read(instance.tampered) if name in instance.options else NOTHING)
        if unnamed:
            flow.escapes.want(name)  # it may have been copied from another object
        if not members and not field:
            if fallbacks := flow.classes.look_up(owner, "__getattr__") or flow.classes.look_up(
                owner, "__getattribute__"
            ):
                results.append(self._once((instance, name), self.bound(fallbacks, owner, instance), [(name,)]))
                flow.escapes.want(name)
                results.append(() if flow.holds_objects(results[-1]) else self._guessed(name))
            results.append(self._inherited(owner, name))
        return united(results)

    def _guessed(self, name: str) -> Values:
        if (key := (self._flow.unit, name)) in self._active:
            return ANYTHING
        self._active.add(key)
        try:
            return self._of_unknown(name)
        finally:
            self._active.discard(key)

    def _once(self, subject: object, callees: Values, given: list[Values]) -> Values:
        if (key := (self._flow.unit, subject)) in self._active:
            return ()
        self._active.add(key)
        try:
            return self._flow.calls.call(callees, Arguments(given))
        finally:
            self._active.discard(key)

    def method(self, instance: Instance, name: str) -> Values:
        """A special method, which is looked for on the class alone."""
        if members := self._flow.classes.look_up(instance.of, name):
            return self.bound(members, instance.of, instance)
        if name in ("__getitem__", "__setitem__", "__iter__", "__call__", "__enter__", "__aenter__", "__next__"):
            return ANYTHING if self.inherits_unseen(instance.of) else ()
        return ()

    def inherits_unseen(self, owner: Class) -> bool:
        if inherits := any(each is UNKNOWN or each.name not in foreign.PASSIVE_BASES for each in owner.foreign):
            self._flow.write(owner.unseen, ANYTHING)
        return inherits

    def _inherited(self, owner: Class, name: str) -> Values:
        if name == "__new__":
            return (Foreign("new"),)
        if name in ("__setattr__", "__getattribute__"):
            return (Foreign("builtins.setattr" if name == "__setattr__" else "builtins.getattr"),)
        if not self.inherits_unseen(owner):
            return ()
        for base in owner.foreign:
            if base is not UNKNOWN and base.native:
                self._flow.stdlib.note_native(Foreign(f"{base.name}.{name}", base.native))
        if UNKNOWN in owner.foreign or foreign.MADE in owner.foreign:
            self._flow.escapes.want(name)
        return ANYTHING

    def bound(self, members: Values, owner: Class, instance: object) -> Values:
        """Members of a class as they are got from it, or from its instance."""
        flow = self._flow
        results: list[Values] = []
        for member in members:
            kind = type(member)
            if kind is Function:
                results.append((member if instance is None else Bound(member, instance),))
            elif kind is Wrapper:
                results.append(self._unwrapped(member, owner, instance))
            elif kind is Instance and (getters := flow.classes.look_up(member.of, "__get__")):
                methods = tuple(Bound(each, member) for each in getters if type(each) is Function)
                results.append(self._once((member, instance), methods, [(instance,), (owner,)]))
            elif kind is Partial and instance is not None:
                results.append((member, Bound(member, instance)))
            else:
                results.append((member,))
        return united(results) if results else ()

    def _unwrapped(self, member: Wrapper, owner: Class, instance: object) -> Values:
        if member.kind == "staticmethod":
            return (member.target,)
        if member.kind == "classmethod":
            return (Bound(member.target, owner),)
        if member.kind == "setter":
            return ()
        receiver = owner if member.kind == "classproperty" else instance
        if receiver is None:
            return (member,)
        return self._flow.calls.call((Bound(member.target, receiver),), Arguments(), "reads the property")

    def _of_class(self, holder: Class, name: str) -> Values:
        flow = self._flow
        if name in PLAIN_ATTRIBUTES:
            return SOME_DATA
        if name == "__class__":
            return holder.metaclasses or NOTHING
        if name in ("__mro__", "__bases__", "mro", "__subclasses__"):
            related = flow.read(holder.descendants) if name == "__subclasses__" else tuple(holder.order)
            for each in related:
                flow.demand.use(each.frame.code.origin)
            listed = flow.containers.holding((holder, name), related)
            return listed if name in ("__mro__", "__bases__") else (Builtin(listed[0], "__iter__"),)
        if name == "__dict__":
            members = united([flow.read(holder.frame.cells[each]) for each in sorted(holder.frame.code.names)])
            table = flow.containers.made((holder, name), is_mapping=True)
            flow.containers.set_item((table,), SOME_DATA, members)
            return (table,)
        if members := flow.classes.look_up(holder, name):
            found = self.bound(members, holder, None)
            is_member = flow.classes.is_enumeration(holder) and type(members[0]) not in (Function, Wrapper)
            return (*found, flow.classes.instance_of(holder)) if is_member else found
        if holder.metaclasses and (found := flow.classes.of_metaclass(holder, name)):
            return found
        if holder.metaclasses and (fallbacks := flow.classes.of_metaclass(holder, "__getattr__")):
            return self._once((holder, name), fallbacks, [(name,)])
        return self._inherited(holder, name)

    def _of_super(self, holder: Super, name: str) -> Values:
        flow, receiver = self._flow, holder.receiver
        is_object = type(receiver) is Instance or holder.after in receiver.metaclasses
        owner = receiver.of if type(receiver) is Instance else receiver
        owner = owner if holder.after in owner.order else holder.after
        if members := flow.classes.look_up(owner, name, holder.after):
            return self.bound(members, owner, receiver if is_object else None)
        if flow.classes.is_metaclass(owner) and name in ("__init__", "__call__", "__setattr__"):
            return (
                Bound(
                    Foreign({"__call__": "construct", "__init__": "builtins.id"}.get(name, "builtins.setattr")),
                    receiver,
                ),
            )
        inherited = self._inherited(owner, name)
        if name in ("__setattr__", "__getattribute__"):
            return (Bound(inherited[0], receiver),)
        return inherited or (Foreign("builtins.id"),)

    def _of_foreign(self, holder: Foreign, name: str) -> Values:
        if name == "__new__":
            return (Foreign("new"),)
        if holder.name == "builtins.object" and name in ("__setattr__", "__getattribute__"):
            return (Foreign("builtins.setattr" if name == "__setattr__" else "builtins.getattr"),)
        if holder.missing and name.istitle() and self._flow.frame.code.source.package:
            self._flow.escapes.want(name)
            return (holder._replace(name=f"{holder.name.partition('.')[0]}.{name}"),)  # a class, perhaps as a base
        if holder.name.count(".") >= MAX_FOREIGN_DEPTH or holder.missing:
            return self._of_unknown(name) if holder.missing else ANYTHING
        return (Foreign(f"{holder.name}.{name}", holder.native), *self._flow.imports.patches(holder, name))

    def _of_callable(self, holder: Function | Bound | Wrapper | Partial, name: str) -> Values:
        if name in PLAIN_ATTRIBUTES:
            return SOME_DATA
        if name in ("__get__", "__set__"):
            return (Bound(Foreign(f"descriptor.{name}"), holder),)
        if name == "__func__" and isinstance(holder, Bound):
            return (holder.target,)
        if name == "func" and isinstance(holder, Partial):
            return self._flow.read(holder.target)
        if name in ("__call__", "__wrapped__", "__func__", "fget", "fset"):
            return (holder.target if isinstance(holder, Wrapper) else holder,)
        if isinstance(holder, Bound) and name == "__self__":
            return (holder.receiver,)
        function = holder if isinstance(holder, Function) else holder.target
        return (*self._flow.read(function.attributes[name]), OTHER) if isinstance(function, Function) else ()

    def store(self, holders: Values, name: str, values: Values, *, is_option: bool = False) -> None:
        flow, placed = self._flow, False
        for holder in holders:
            kind = type(holder)
            if kind is Instance:
                self._store_on_instance(holder, name, values, is_option)
            elif kind is Class:
                flow.classes.set_attribute(holder, name, values)
            elif kind is Module and holder.frame:
                flow.imports.set_global(holder.frame, name, values)
            elif kind is Function:
                flow.keep(holder.attributes[name], values)
            elif holder is UNKNOWN or holder is DATA or kind in (Foreign, Module, Partial, Wrapper):
                flow.sleep.lose(values if holder is not UNKNOWN else ())
                flow.escapes.stored(name, values)
                if kind is Foreign:
                    flow.imports.patch(holder, name, values)
            else:
                continue
            placed = True
        if not placed and flow.gives_up():
            flow.escapes.stored(name, values)

    def _store_on_instance(self, instance: Instance, name: str, values: Values, is_option: bool) -> None:
        flow = self._flow
        if name in ("__class__", "__dict__"):
            flow.escapes.add((*values, instance), f"takes part in a change of {name}")
            flow.keep(instance.unnamed, ANYTHING)
        self.set_field(instance, name, values, is_option=is_option)
        for member in flow.classes.look_up(instance.of, name):
            if type(member) is Wrapper and member.kind == "setter":
                flow.calls.call((Bound(member.target, instance),), Arguments([values]), "sets the property")
            elif type(member) is Instance:
                flow.calls.special((member,), "__set__", (instance,), values)
        if not flow.frame.code.name.endswith("__setattr__"):
            flow.calls.special((instance,), "__setattr__", (name,), values)

    def set_field(self, instance: Instance, name: str, values: Values, *, is_option: bool = False) -> None:
        cell = instance.fields[name]
        if not cell.values:
            self._flow.escapes.gained(instance, name)
        if is_option:
            instance.options.add(name)
            self._flow.write(cell, values)
        else:
            self._flow.keep(cell, values or NOTHING)

    def load_computed(self, holders: Values, names: Values, call: ast.AST | None = None) -> Values:
        """getattr. With a known prefix, it is a dispatch to each of the methods that have it."""
        flow, results = self._flow, []
        for name in self._choices(names, holders):
            if isinstance(name, str):
                results.append(self.load(holders, name))
                continue
            aim = purpose(flow.frame.code.node, call)
            for holder in holders:
                if type(holder) is Module and holder.source and flow.filters.is_library(holder.source):
                    flow.filters.use_any()
                is_dispatch = len(name.prefix.strip("_") + name.suffix.strip("_")) > 1
                if is_dispatch and type(holder) in (Instance, Class):
                    results += [self.load((holder,), each) for each in self.names(holder) if name.matches(each)]
                elif aim == "forwards":
                    flow.escapes.add((holder,), "has its attributes handed on by another object")
                    results.append(ANYTHING)
                elif aim == "looks" and type(holder) is not Instance and holder is not UNKNOWN:
                    results.append(SOME_DATA)
                elif aim != "calls" and type(holder) is Instance:
                    results.append(self._data_of(holder, name))
                elif holder is UNKNOWN:
                    flow.escapes.want_matching(name, is_called=aim == "calls")
                    results.append(ANYTHING)
                elif holder is not OTHER and holder is not None:
                    flow.escapes.expose((holder,), "has an attribute chosen at run time", name)
                    results.append(ANYTHING)
        return united(results)

    def _data_of(self, instance: Instance, pattern: Pattern) -> Values:
        """Any of its fields and properties, but no method."""
        if self._flow.gives_up():
            values = united([self.load((instance,), each) for each in self.names(instance) if pattern.matches(each)])
            self._flow.escapes.add(tuple(each for each in values if type(each) not in CALLBACKS), "is read by name")
        return ANYTHING

    def store_computed(self, holders: Values, names: Values, values: Values) -> None:
        flow = self._flow
        for name in self._choices(names, holders):
            if isinstance(name, str):
                self.store(holders, name, values)
                continue
            flow.escapes.add(values, "is stored under a name chosen at run time")
            for holder in holders:
                if type(holder) is Instance:
                    flow.keep(holder.unnamed, ANYTHING)

    def _choices(self, names: Values, holders: Values) -> list[str | Pattern]:
        choices = texts_among(names)
        is_costly = len(choices) > 1 and len(choices) * len(holders) > MAX_THRIFTY_LOOK_UPS
        return [ANY_TEXT] if is_costly and self._flow.is_thrifty(self._flow.frame.code) else choices

    def names(self, holder: Instance | Class) -> list[str]:
        if isinstance(holder, Class):
            return self._flow.classes.names(holder, with_metaclass=True)
        return [*self._flow.classes.names(holder.of), *(name for name, cell in holder.fields.items() if cell.values)]
