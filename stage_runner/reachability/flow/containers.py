"""Lists, tuples, sets, dictionaries and generators."""

import ast
from typing import TYPE_CHECKING

from stage_runner.reachability.flow import texts
from stage_runner.reachability.flow.values import (
    ANYTHING,
    DATA,
    NOTHING,
    OTHER,
    SOME_DATA,
    UNKNOWN,
    Arguments,
    Builtin,
    Class,
    Container,
    Foreign,
    Frame,
    Instance,
    Pattern,
    Values,
    united,
)

if TYPE_CHECKING:
    from stage_runner.reachability.flow.engine import Flow

MODULE_TABLE = Foreign("sys.modules")
LONG_TABLE = 24
MAX_SPREAD = 12
RETURNED = ("returned",)  # the key under which a generator keeps its result
ADDING = {"append", "appendleft", "add", "insert", "put", "put_nowait", "set", "send", "asend"}
TAKING = {"pop", "popleft", "get", "setdefault", "__getitem__", "get_nowait", "send", "asend", "__next__", "__anext__"}
MERGING = {"extend", "extendleft", "update", "union", "intersection", "difference", "symmetric_difference"}
STORING = {*ADDING, *MERGING, "setdefault", "__setitem__"}
METHODS = {*dir(list), *dir(dict), *dir(set), *ADDING, *TAKING, *MERGING, "close", "throw", "move_to_end", "reset"}


class Containers:
    def __init__(self, flow: "Flow") -> None:
        self._flow = flow

    def made(self, key: object, *, is_mapping: bool = False) -> Container:
        made = self._flow.frame.made
        container: Container | None = made.get((key, is_mapping))
        if container is None:
            code = self._flow.frame.code
            is_lasting = code.is_class or not code.name or code.name.endswith(".__init__")
            container = made[key, is_mapping] = Container(is_mapping, self._flow.demand.origin, is_lasting)
        return container

    def generator(self, frame: Frame) -> Container:
        if "generator" not in frame.made:
            frame.made["generator"] = Container()
            frame.made["generator"].keyed[RETURNED] = frame.returns
        generator: Container = frame.made["generator"]
        return generator

    def returned(self, values: Values) -> Values:
        generators = [each for each in values if type(each) is Container and RETURNED in each.keyed]
        return united([self._flow.read(each.keyed[RETURNED]) for each in generators])

    def holding(self, key: object, elements: Values) -> Values:
        self.put(container := self.made(key), elements)
        return (container,)

    def row(self, key: object, columns: list[Values]) -> Values:
        container = self.made((key, "row"))
        for position, values in enumerate(columns):
            self.put(container, values, position)
        return (container,)

    def put(self, container: Container, values: Values, key: object = None) -> None:
        flow = self._flow
        if key is not None and key not in container.keyed:
            flow.touch(container.keys)
            if container.is_mapping:
                flow.keep(container.keys, (key,) if type(key) is str else NOTHING)
        cell = container.rest if key is None else container.keyed[key]
        if values is not cell.latest or flow.unit.asleep:
            flow.keep(cell, values)
            flow.keep(container.elements, values)

    def display(self, node: ast.Tuple | ast.List | ast.Set | ast.Dict) -> Values:
        flow = self._flow
        evaluate = flow.expressions.evaluate
        if len(node.values if isinstance(node, ast.Dict) else node.elts) > LONG_TABLE and self._is_plain_table(node):
            flow.naming.notice_list({str(getattr(each, "value", "")) for each in getattr(node, "elts", ())})
            return SOME_DATA
        container = self.made(node, is_mapping=isinstance(node, ast.Dict))
        if isinstance(node, ast.Dict):
            for key, value in zip(node.keys, node.values, strict=True):
                if key is None:
                    self.extend(container, evaluate(value))
                else:
                    self.set_item((container,), flow.expressions.key(key), evaluate(value))
        else:
            ordered = isinstance(node, ast.Tuple) and not any(isinstance(each, ast.Starred) for each in node.elts)
            for position, element in enumerate(node.elts):
                if type(element) is ast.Constant and type(element.value) is str:
                    flow.naming.notice(element.value, is_listed=True)
                self.put(container, evaluate(element), position if ordered else None)
        return (container,)

    def _is_plain_table(self, node: ast.expr) -> bool:
        pending: list[ast.expr | None] = [node]
        while pending:
            part = pending.pop()
            if type(part) is ast.Constant:
                if type(part.value) is str:
                    self._flow.naming.notice(part.value, is_listed=True)
            elif isinstance(part, ast.Tuple | ast.List | ast.Set):
                pending += part.elts
            elif isinstance(part, ast.Dict):
                pending += [*part.keys, *part.values]
            else:
                return False
        return True

    def iterate(self, holders: Values, position: int | None = None) -> Values:
        """With a position: only that element, where a tuple is unpacked."""
        flow, results = self._flow, []
        for holder in holders:
            if type(holder) is Container:
                if holder.is_mapping:
                    results.append(flow.read(holder.keys))
                else:
                    results.append(flow.read(holder.elements) if position is None else self._at(holder, (position,)))
            elif type(holder) is Instance:
                results.append(self._iterate_instance(holder))
            elif holder is DATA or type(holder) in (str, Pattern):
                results.append(SOME_DATA)
            elif holder is UNKNOWN or type(holder) in (Foreign, Class):
                flow.escapes.add((holder,), "is iterated over")
                results.append(ANYTHING)
        return united(results) or NOTHING

    def _iterate_instance(self, instance: Instance) -> Values:
        special = self._flow.calls.special
        iterators = special((instance,), "__iter__") + special((instance,), "__aiter__")
        if not iterators:
            return special((instance,), "__getitem__", NOTHING)
        plain = tuple(each for each in iterators if type(each) is not Instance)
        return united([self.iterate(plain), special(iterators, "__next__"), special(iterators, "__anext__")])

    def _at(self, container: Container, keys: Values) -> Values:
        read = self._flow.read
        if not container.keyed or not _are_constant(keys):
            read(container.keys)
            return read(container.elements)
        read(container.keys)
        return united([read(container.rest), *(read(container.keyed[key]) for key in keys if key in container.keyed)])

    def lack(self, holders: Values, keys: Values) -> bool:
        """Whether they are collections of known strings, and this is none of them."""
        containers = [each for each in holders if type(each) is Container]
        if not containers or len(keys) != 1 or type(keys[0]) is not str:
            return False
        held = united([self._flow.read(each.keys if each.is_mapping else each.elements) for each in containers])
        rest = (each for each in (*holders, *held) if type(each) is not Container)
        return all(
            each is OTHER or each is None or (type(each) is str and each in held and each != keys[0]) for each in rest
        )

    def get_item(self, holders: Values, keys: Values) -> Values:
        flow, results = self._flow, []
        for holder in holders:
            if type(holder) is Container:
                results += [self._at(holder, keys), NOTHING]
            elif type(holder) is Instance:
                results.append(flow.calls.special((holder,), "__getitem__", _as_values(keys)))
            elif type(holder) is Class:  # a generic alias, or a member of an enumeration
                results += [(holder,), flow.calls.special((holder,), "__getitem__", _as_values(keys))]
                results.append(ANYTHING if flow.classes.is_enumeration(holder) else ())
            elif holder == MODULE_TABLE:
                results.append(flow.imports.loaded(keys))
            elif type(holder) is Foreign and holder.name.startswith(("typing.", "builtins.", "collections.")):
                results += [(holder,), self.iterate(tuple(each for each in keys if type(each) is Container))]
                results.append(tuple(each for each in keys if type(each) is Class))
            elif holder is UNKNOWN or type(holder) is Foreign:
                results.append(ANYTHING)
            elif holder is DATA or type(holder) in (str, Pattern):
                results.append(SOME_DATA)
        return united(results)

    def set_item(self, holders: Values, keys: Values, values: Values) -> None:
        flow = self._flow
        for holder in holders:
            if type(holder) is Container:
                flow.demand.stored(holder, values)
                if holder.is_mapping and _are_constant(keys):
                    for key in keys:
                        if key is not OTHER:
                            self.put(holder, values, key)
                else:
                    self.put(holder, values)
                    flow.keep(holder.keys, _as_values(keys) if holder.is_mapping else ())
            elif type(holder) is Instance:
                flow.calls.special((holder,), "__setitem__", _as_values(keys), values)
            elif holder == MODULE_TABLE:
                flow.imports.replace(keys, values)
            elif holder is UNKNOWN or holder is DATA or type(holder) is Foreign:
                flow.sleep.lose((*keys, *values) if holder is not UNKNOWN else ())
                flow.escapes.add((*keys, *values), "is stored in a collection that is not followed")
        if holders == NOTHING and flow.gives_up():
            flow.escapes.add((*keys, *values), "is stored in a collection that is not known")

    def slice(self, node: ast.AST, holders: Values) -> Values:
        containers = tuple(each for each in holders if type(each) is Container)
        others = self.get_item(tuple(each for each in holders if type(each) is not Container), NOTHING)
        return united([self.holding(node, self.iterate(containers)), others]) if containers else others

    def combined(self, key: object, containers: Values, operands: Values) -> Values:
        result = self.made(key, is_mapping=containers[0].is_mapping)
        self.extend(result, tuple(each for each in operands if type(each) is Container or each in (UNKNOWN, DATA)))
        return (result,)

    def extend(self, container: Container, sources: Values) -> None:
        flow = self._flow
        if not container.is_mapping:
            self.put(container, self.iterate(sources))
            return
        for source in sources:
            if source is container:
                continue
            if type(source) is Container and source.is_mapping:
                flow.keep(container.keys, flow.read(source.keys))
                self.put(container, flow.read(source.rest))
                for key, cell in list(source.keyed.items()):
                    self.put(container, flow.read(cell), key)
            elif type(source) is Container:
                pairs = tuple(each for each in flow.read(source.elements) if type(each) is not str or len(each) == 2)
                self.set_item((container,), self.iterate(pairs, 0), self.iterate(pairs, 1))
            elif source is not None and source is not OTHER:
                flow.escapes.add((source,), "is read as a mapping")
                unknown = SOME_DATA if source is DATA else ANYTHING
                self.set_item((container,), unknown, unknown)

    def spread(self, holders: Values, arguments: Arguments) -> None:
        """`*holders` in a call."""
        is_first, arguments.spread = not arguments.spread, True
        tuples = [each for each in holders if type(each) is Container and not each.is_mapping and is_first]
        for each in tuples:
            self._flow.read(each.keys)
        length = max((len(each.keyed) for each in tuples), default=0)
        if length > MAX_SPREAD:
            tuples, length = [], 0
        others = tuple(each for each in holders if each not in tuples)
        rest = united([*(self._flow.read(each.rest) for each in tuples), self.iterate(others) if others else ()])
        for position in range(length):
            arguments.positional.append(united([*(self._at(each, (position,)) for each in tuples), rest]))
        arguments.more_positional += rest

    def spread_named(self, holders: Values, arguments: Arguments) -> None:
        flow, arguments.spread = self._flow, True
        for holder in holders:
            if type(holder) is Container:
                flow.read(holder.keys)
                arguments.more_named += flow.read(holder.rest)
                for key, cell in holder.keyed.items():
                    if type(key) is str:
                        arguments.named[key] = united([arguments.named.get(key, ()), flow.read(cell)])
            elif holder is not None:
                flow.escapes.add((holder,), "is read as a mapping")
                arguments.more_named += (holder,) if holder in (DATA, OTHER) else ANYTHING

    def call_method(self, method: Builtin, arguments: Arguments) -> Values:
        flow, container, name, node = self._flow, method.receiver, method.name, arguments.node
        if type(container) is not Container:
            return self._call_text_method(container, name, arguments)
        if name in ("setdefault", "__setitem__"):
            self.set_item((container,), arguments.at(0), arguments.at(1))
        elif name in ADDING:
            self.put(container, added := arguments.at(1 if name == "insert" else 0))
            flow.demand.stored(container, added)
        elif name in MERGING:
            self.extend(container, united([*arguments.positional, arguments.more_positional]))
            self.put_named(container, arguments)
        elif name == "sort":
            flow.calls.call(arguments.named.get("key", ()), Arguments([self.iterate((container,))]))
        if name == "get" and container.is_mapping and _is_literal(node) and self.lack((container,), arguments.at(0)):
            return arguments.at(1) or (None,)
        if name in TAKING:
            keys = arguments.at(0) if container.is_mapping else NOTHING
            return united([self._at(container, keys), arguments.at(1, "default"), NOTHING])
        if name in ("items", "popitem"):
            pair = self.row(node, [flow.read(container.keys), flow.read(container.elements)])
            return self.holding(node, pair) if name == "items" else pair
        if name in ("values", "keys"):
            return self.holding(node, flow.read(container.elements if name == "values" else container.keys))
        if name == "copy":
            return self.combined(node or self, (container,), (container,))
        return (container,) if name in MERGING or name in ("__iter__", "__enter__") else NOTHING

    def put_named(self, container: Container, arguments: Arguments) -> None:
        for key, values in arguments.named.items():
            self.put(container, values, key)
        if arguments.more_named:
            self.set_item((container,), SOME_DATA, arguments.more_named)

    def _call_text_method(self, text: str | Pattern, name: str, arguments: Arguments) -> Values:
        if name == "join":
            self.iterate(arguments.at(0))
        if isinstance(text, str) and name == "format":
            return texts.formatted(text, arguments.positional)
        if isinstance(text, str) and name in ("lower", "upper", "strip") and not arguments.positional:
            return (getattr(text, name)(),)
        separators = arguments.at(0)
        if isinstance(text, str) and separators in ((".",), (":",)):
            if name in ("partition", "rpartition"):
                parts = getattr(text, name)(separators[0])
            elif name in ("split", "rsplit") and _second_argument_is_one(arguments):
                parts = getattr(text, name)(separators[0], 1)
            else:
                return SOME_DATA
            return self.row((arguments.node, text), [(part,) for part in parts])
        return SOME_DATA


def _is_literal(call: ast.AST | None) -> bool:
    return type(call) is ast.Call and bool(call.args) and type(call.args[0]) is ast.Constant


def _second_argument_is_one(arguments: Arguments) -> bool:
    given = getattr(arguments.node, "args", [])
    return len(given) == 2 and isinstance(given[1], ast.Constant) and given[1].value == 1


def _are_constant(keys: Values) -> bool:
    """A string from a field or a global comes with OTHER, which stands for no further string."""
    return keys != NOTHING and bool(keys) and all(type(key) in (str, int) or key is OTHER for key in keys)


def _as_values(keys: Values) -> Values:
    return NOTHING if keys and type(keys[0]) is int else keys
