"""Telling the class of an object that was lost track of, from the names that the code uses."""

import ast
import re
from collections import defaultdict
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

MAX_CLASSES = 3
MAX_INSTANCES = 4
SHORTEST_VARIABLE = 4


class Guesses:
    def __init__(self, flow: "Flow") -> None:
        self._flow = flow
        # By attribute, or by attribute and variable: the instances that its receiver must be.
        self._receivers = Cells()
        self._definers: dict[str, dict[Class, list[Instance]]] = defaultdict(dict)
        self._indexed = 0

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
        flow = self._flow
        for instance in flow.classes.instances[self._indexed :]:
            seen = set()
            for ancestor in instance.of.order:
                for name, cell in ancestor.frame.cells.items():
                    if name not in seen and any(type(each) in (Function, Wrapper) for each in cell.values):
                        seen.add(name)
                        self._definers[name].setdefault(ancestor, []).append(instance)
        self._indexed = len(flow.classes.instances)
        for key, cell in self._receivers.items():
            name, word = (key, "") if isinstance(key, str) else key
            definers = self._definers.get(name, {})
            if word:
                named = {
                    definer: [each for each in some if _is_called(each, word)] for definer, some in definers.items()
                }
                definers = {definer: some for definer, some in named.items() if some}
            if 0 < len(definers) <= MAX_CLASSES and _are_related(list(definers)):
                flow.write(cell, tuple(each for some in definers.values() for each in some[:MAX_INSTANCES]), UNLIMITED)

    def qualified_verb(self, verb: str, receiver: object, arguments: Arguments) -> str:
        callee = getattr(arguments.node, "func", None)
        if type(callee) is ast.Attribute and (cell := self._receivers.get(callee.attr)) and receiver in cell.members:
            return "calls the only method in use of that name,"
        return verb


def _packages(instance: Instance) -> set[str | None]:
    return {each.frame.code.source.package for each in instance.of.order}


def _is_called(instance: Instance, word: str) -> bool:
    return any(re.split(r"(?=[A-Z][a-z])", each.frame.code.name)[-1].lower() == word for each in instance.of.order)


def _are_related(classes: list[Class]) -> bool:
    return bool(set.intersection(*(set(each.order) for each in classes)))
