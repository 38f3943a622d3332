"""Telling the class of an object that was lost track of, from the names that the code uses."""

import ast
import re
from collections import defaultdict
from functools import cache
from typing import TYPE_CHECKING

from stage_runner.reachability.flow.values import (
    UNLIMITED,
    Arguments,
    Cells,
    Class,
    Function,
    Instance,
    Values,
    Wrapper,
)

if TYPE_CHECKING:
    from stage_runner.reachability.flow.engine import Flow

GUESSED = "calls the only method in use of that name,"
MAX_CLASSES = 3
MAX_INSTANCES = 4
SHORTEST_VARIABLE = 4


class Guesses:
    def __init__(self, flow: "Flow") -> None:
        self._flow = flow
        # By attribute, or by attribute and variable: the instances that its receiver must be.
        self._receivers = Cells()
        self._definers: dict[str, dict[Class, list[Instance]]] = defaultdict(dict)
        self._nouns: dict[Instance, set[str]] = {}  # the last words of its classes' names
        self._indexed = self._answered = 0

    def by_method(self, name: str) -> Values:
        """Where one family of classes alone, of all that are made, has a method, a call of it is a call of theirs."""
        here = self._flow.frame.code.source.package
        return tuple(each for each in self._flow.read(self._receivers[name]) if here is None or here in _packages(each))

    def by_variable(self, node: ast.Attribute) -> Values:
        """`request.form` is the `form` of a class that is called Request, if only one family of those has it."""
        variable = getattr(node.value, "id", None) or getattr(node.value, "attr", "")
        word = variable.rpartition("_")[2].lower()
        if len(word) < SHORTEST_VARIABLE or word == "self":
            return ()
        return self._flow.read(self._receivers[node.attr, word])

    def renew(self) -> None:
        flow, changed = self._flow, set()
        for instance in flow.classes.instances[self._indexed :]:
            seen = set()
            for ancestor in instance.of.order:
                for name, cell in ancestor.frame.cells.items():
                    if name not in seen and any(type(each) in (Function, Wrapper) for each in cell.values):
                        seen.add(name)
                        self._definers[name].setdefault(ancestor, []).append(instance)
            changed |= seen
            self._nouns[instance] = {_noun(each.frame.code.name) for each in instance.of.order}
        self._indexed = len(flow.classes.instances)
        for position, (key, cell) in enumerate(self._receivers.items()):
            name, word = (key, "") if isinstance(key, str) else key
            if name in changed or position >= self._answered:
                flow.write(cell, self._only_family(name, word), UNLIMITED)
        self._answered = len(self._receivers)

    def _only_family(self, name: str, noun: str) -> Values:
        definers: dict[Class, list[Instance]] = {}
        for definer, instances in self._definers.get(name, {}).items():
            if some := [each for each in instances if noun in self._nouns[each]] if noun else instances:
                definers[definer] = some[:MAX_INSTANCES]
                if len(definers) > MAX_CLASSES:
                    return ()
        is_one_family = definers and set.intersection(*(set(each.order) for each in definers))
        return tuple(each for some in definers.values() for each in some) if is_one_family else ()

    def qualified_verb(self, verb: str, receiver: object, arguments: Arguments) -> str:
        callee = getattr(arguments.node, "func", None)
        if type(callee) is ast.Attribute and (cell := self._receivers.get(callee.attr)) and receiver in cell.members:
            return GUESSED
        return verb


def _packages(instance: Instance) -> set[str | None]:
    return {each.frame.code.source.package for each in instance.of.order}


@cache
def _noun(class_name: str) -> str:
    return re.split(r"(?=[A-Z][a-z])", class_name)[-1].lower()
