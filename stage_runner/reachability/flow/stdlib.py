"""Calls of the standard library and of compiled code."""

import ast
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from stage_runner.reachability.flow import conditions, foreign
from stage_runner.reachability.flow.reflection import makes_delegates
from stage_runner.reachability.flow.texts import ANY_TEXT
from stage_runner.reachability.flow.values import (
    ANYTHING,
    CALLBACKS,
    NOTHING,
    SOME_DATA,
    UNKNOWN,
    UNLIMITED,
    Arguments,
    Bound,
    Class,
    Container,
    Foreign,
    Frame,
    Instance,
    Level,
    Partial,
    Site,
    Super,
    Values,
    Wrapper,
    united,
)
from stage_runner.reachability.syntax import parse_python

if TYPE_CHECKING:
    from stage_runner.reachability.flow.engine import Flow

IDENTITY: Values = (Foreign("identity"),)
CONVERSIONS = {"builtins.str": "__str__", "builtins.repr": "__repr__", "builtins.bytes": "__bytes__"}


class StandardLibrary:
    def __init__(self, flow: "Flow") -> None:
        self._flow = flow
        self.native_uses: dict[Foreign, tuple[Site, Level]] = {}
        self.commands: dict[Site, str] = {}  # the words of those that the project starts
        self._models: dict[str, Callable[[Arguments], Values]] = {
            "new": self._new,
            "construct": lambda given: flow.calls.call(given.at(0), given.from_position(1)),
            "builtins.getattr": lambda given: united(
                [flow.attributes.load_computed(given.at(0), given.at(1), given.node), given.at(2)]
            ),
            "builtins.setattr": self._setattr,
            "descriptor.__get__": self._bind,
            "builtins.isinstance": self._is_instance,
            "builtins.super": self._super,
            "builtins.type": self._type,
            "builtins.property": self._property,
            "builtins.classmethod": lambda given: _wrapped("classmethod", given.at(0)),
            "builtins.staticmethod": lambda given: _wrapped("staticmethod", given.at(0)),
            "builtins.next": lambda given: united([flow.containers.iterate(given.at(0)), given.at(1)]),
            "builtins.enumerate": lambda given: self._rows(given, [NOTHING, flow.containers.iterate(given.at(0))]),
            "builtins.zip": self._zip,
            "builtins.map": self._map,
            "builtins.filter": self._filter,
            "builtins.vars": lambda given: (
                flow.attributes.load(given.at(0), "__dict__") if given.at(0) else self._locals(given)
            ),
            "builtins.globals": self._globals,
            "builtins.dict.fromkeys": self._from_keys,
            "builtins.locals": self._locals,
            "builtins.eval": self._execute,
            "builtins.exec": self._execute,
            "runpy.run_path": self._execute,
            "contextlib.closing": self._closing,
            "contextvars.ContextVar": lambda given: flow.containers.holding(given.node, given.named.get("default", ())),
            "functools.wraps": lambda _: IDENTITY,
            "functools.partial": self._partial,
            "functools.partialmethod": self._partial,
            "types.MethodType": lambda given: tuple(Bound(each, to) for each in given.at(0) for to in given.at(1)[:4]),
            "logging.getLogger": lambda _: (Foreign(foreign.LOGGER),),
            "inspect.getmro": lambda given: flow.attributes.load(given.at(0), "__mro__"),
            "typing.cast": lambda given: given.at(1),
            "sys.modules.get": lambda given: flow.imports.loaded(given.at(0)) + NOTHING,
            "operator.attrgetter": self._getter,
            "operator.methodcaller": self._getter,
        }

    def call(self, callee: Foreign, arguments: Arguments) -> Values:
        flow, name = self._flow, callee.name
        if callee.native or name.partition(".")[0] in flow.program.passed_over:
            self.note_native(callee)
            flow.escapes.expose(
                tuple(each for each in arguments.everything() if type(each) is Instance), f"is passed to {name}"
            )
        elif model := self._models.get(name):
            return model(arguments)
        elif name in foreign.INSPECTING or name.startswith("inspect.is"):
            flow.calls.special(arguments.at(0), f"__{name.removeprefix('builtins.')}__")
            if name == "builtins.hasattr":
                flow.attributes.load_computed(
                    arguments.at(0), tuple(each for each in arguments.at(1) if type(each) is str)[:1] or ("__doc__",)
                )
            return NOTHING
        elif foreign.LOGGING.fullmatch(name):
            for method in ("__str__", "__repr__"):
                flow.calls.special(arguments.everything(), method)
            return NOTHING
        elif name in foreign.GIVING_DATA or name.rpartition(".")[0] in foreign.DATA_MODULES:
            flow.calls.special(arguments.at(0), CONVERSIONS.get(name, "__str__"))
            if arguments.named:
                flow.calls.hand_over(Arguments(named=arguments.named, node=arguments.node), f"is passed to {name}")
                if name.startswith("json.") and flow.holds_objects(united(list(arguments.named.values()))):
                    flow.escapes.add(arguments.at(0), f"is passed to {name}")
                    return ANYTHING
            return SOME_DATA
        elif name in foreign.UNCHANGING:
            is_configured = name in ("functools.lru_cache", "dataclasses.dataclass") and not flow.holds_objects(
                arguments.at(0)
            )
            return IDENTITY if is_configured else arguments.at(0)
        elif name in foreign.COLLECTING:
            return self._collect(arguments)
        elif name in foreign.MAPPINGS:
            return self._mapping(name, arguments)
        elif name in foreign.IMPORTING:
            return self._import(name, arguments)
        elif name in foreign.RESOLVING:
            known = [each for each in arguments.at(0) if type(each) is str]
            return united([*map(flow.naming.resolve, known)]) or flow.imports.computed(arguments.at(0))
        elif name in foreign.CONFIGURING:
            flow.naming.computes_imports()
        elif name == "inspect.getmembers" and not makes_delegates(flow.frame.code.node):
            flow.escapes.expose(arguments.at(0), "has its members listed")
        elif foreign.STARTING_PROGRAMS.fullmatch(name) and arguments.node and flow.frame.code.source.package is None:
            words = [each for each in flow.containers.iterate(arguments.at(0)) if type(each) is str]
            self.commands[flow.site()] = " ".join([ast.unparse(arguments.node), *words])
        flow.calls.hand_over(arguments, f"is passed to {name}")
        if name.startswith("re.") and not flow.holds_objects(arguments.everything()):
            return SOME_DATA
        return ANYTHING

    def note_native(self, used: Foreign) -> None:
        self.native_uses.setdefault(used, (self._flow.site(), self._flow.level))

    def _new(self, given: Arguments) -> Values:
        flow, results = self._flow, []
        for made in given.at(0):
            if type(made) is Class and flow.classes.is_metaclass(made):
                known = tuple(flow.classes.by_body[each] for each in given.at(3) if each in flow.classes.by_body)
                results.append(known or flow.read(made.descendants))
            elif type(made) is Class:
                results.append((flow.classes.instance_of(made),))
                flow.escapes.add(given.from_position(1).everything(), "is kept in a built-in base class")
            elif made is UNKNOWN or type(made) is Foreign:
                flow.escapes.add(given.everything(), "goes into an object that is not known")
                results.append(ANYTHING)
        return united(results)

    def _is_instance(self, given: Arguments) -> Values:
        several = tuple(each for each in given.at(1) if type(each) is Container)
        classes = tuple(each for each in given.at(1) if each not in several)
        classes += self._flow.containers.iterate(several) if several else ()
        self._flow.calls.special(given.at(1), "__instancecheck__", given.at(0))
        truth = conditions.is_instance(given.at(0), classes)
        return NOTHING if truth is None else (truth,)

    def _bind(self, given: Arguments) -> Values:
        """A function's or a property's own __get__."""
        flow, results = self._flow, []
        for receiver in given.at(1):
            owners = [receiver.of] if type(receiver) is Instance else given.at(2) or ANYTHING
            results += [flow.attributes.bound(given.at(0), owner, receiver) for owner in owners]
        return united(results)

    def _setattr(self, given: Arguments) -> Values:
        self._flow.attributes.store_computed(given.at(0), given.at(1), given.at(2))
        return NOTHING

    def _super(self, given: Arguments) -> Values:
        flow = self._flow
        owners, receivers = given.at(0), given.at(1)
        if not given.positional:
            frame: Frame | None = flow.frame
            while frame and frame.parent and not frame.parent.code.is_class:
                frame = frame.parent
            signature = getattr(frame.code.node, "args", None) if frame else None
            first = [*signature.posonlyargs, *signature.args][:1] if signature else []
            owners = (flow.frame.owner,)
            receivers = flow.read(frame.cells[first[0].arg]) if frame and first else ANYTHING
        results = []
        for owner in owners:
            if type(owner) is Class:
                known = tuple(each for each in receivers if type(each) in (Instance, Class))
                if UNKNOWN in receivers:
                    known += (*flow.read(owner.instances)[:2], owner)
                    # In another subclass, the next method may be a mixin's.
                    flow.escapes.want(flow.frame.code.name.rpartition(".")[2])
                results += [Super(owner, each) for each in known]
        return tuple(results) or ANYTHING * (UNKNOWN in owners)

    def _type(self, given: Arguments) -> Values:
        if len(given.positional) == 1:
            classes = tuple(each.of for each in given.at(0) if type(each) is Instance)
            return classes + (NOTHING if len(classes) == len(given.at(0)) else ANYTHING)
        self._flow.escapes.add(given.everything(), "goes into a class that is made at run time")
        # Without members of its own, the new class behaves as its bases do.
        return (*(each for each in self._flow.containers.iterate(given.at(1)) if type(each) is Class), UNKNOWN)

    def _property(self, given: Arguments) -> Values:
        setters = (*given.at(1, "fset"), *given.at(2, "fdel"))
        return _wrapped("property", given.at(0, "fget")) + _wrapped("setter", setters)

    def _closing(self, given: Arguments) -> Values:
        flow = self._flow
        flow.calls.call(flow.attributes.load(given.at(0), "close"), Arguments())
        return flow.containers.holding(given.node, given.at(0))

    def _getter(self, given: Arguments) -> Values:
        flow = self._flow
        flow.escapes.add(given.everything(), "is passed on to a method that is called by name")
        for names in given.positional:
            parts = tuple(part for each in names for part in (each.split(".") if type(each) is str else [each]))
            flow.attributes.load_computed(ANYTHING, parts)
        return ANYTHING

    def _partial(self, given: Arguments) -> Values:
        flow = self._flow
        made: Partial = flow.frame.made.setdefault((given.node, "partial"), Partial())
        flow.write(made.target, given.at(0))
        for key, values in [*enumerate(given.positional[1:]), *given.named.items()]:
            flow.write(made.arguments[key], values)
        if given.spread:
            flow.write(made.arguments[None], (*given.more_positional, *given.more_named, *NOTHING))
        return (made,)

    def _rows(self, given: Arguments, columns: list[Values]) -> Values:
        return self._flow.containers.holding(given.node, self._flow.containers.row(given.node, columns))

    def _zip(self, given: Arguments) -> Values:
        iterate = self._flow.containers.iterate
        if given.spread:
            elements = self._flow.containers.holding((given.node, "row"), iterate(given.everything()))
            return self._flow.containers.holding(given.node, elements)
        return self._rows(given, [iterate(each) for each in given.positional])

    def _map(self, given: Arguments) -> Values:
        flow = self._flow
        columns = Arguments(
            [flow.containers.iterate(each) for each in given.positional[1:]],
            node=(given.node if not given.spread else None),
        )
        return flow.containers.holding(given.node, flow.calls.call(given.at(0), columns, "passes on"))

    def _filter(self, given: Arguments) -> Values:
        flow = self._flow
        elements = flow.containers.iterate(given.at(1))
        flow.calls.call(tuple(each for each in given.at(0) if each is not None), Arguments([elements]), "passes on")
        return flow.containers.holding(given.node, elements)

    def _collect(self, given: Arguments) -> Values:
        flow = self._flow
        sources = united([*given.positional, given.more_positional])
        elements = flow.containers.iterate(sources) if sources else ()
        flow.calls.call(given.named.get("key", ()), Arguments([elements]), "passes on")
        if len(given.positional) == 2:  # iter(function, sentinel)
            elements += flow.calls.call(tuple(each for each in given.at(0) if type(each) in CALLBACKS), Arguments())
        return flow.containers.holding(given.node, elements)

    def _mapping(self, name: str, given: Arguments) -> Values:
        flow = self._flow
        made = flow.containers.made(given.node, is_mapping=True)
        if name == "collections.defaultdict":
            flow.containers.put(made, flow.calls.call(given.at(0), Arguments()))
            given = given.from_position(1)
        flow.containers.extend(made, given.at(0))
        flow.containers.put_named(made, given)
        return (made,)

    def _import(self, name: str, given: Arguments) -> Values:
        imports, names = self._flow.imports, given.at(0, "name")
        if name == "importlib.import_module":
            return imports.computed(names, given.at(1, "package"))
        found = imports.computed(names)
        if name == "runpy.run_module":
            self._flow.escapes.expose(
                found + imports.computed(tuple(f"{each}.__main__" for each in names if type(each) is str) or ("sys",)),
                "is run",
            )
        if given.at(3, "fromlist"):
            return found
        return united([found, *(imports.find(each.partition(".")[0]) for each in names if type(each) is str)])

    def _from_keys(self, given: Arguments) -> Values:
        containers = self._flow.containers
        made = (containers.made(given.node, is_mapping=True),)
        containers.set_item(made, containers.iterate(given.at(0)), given.at(1) or NOTHING)
        return made

    def _globals(self, given: Arguments) -> Values:
        """While it is imported, a library often goes through its own names, to list or to label them."""
        flow = self._flow
        if flow.frame.code.name or flow.frame.code.source.package is None:
            return flow.attributes.load(flow.imports.current(), "__dict__")
        table = flow.containers.made(given.node, is_mapping=True)
        table.keyed = flow.frame.module.cells
        flow.write(table.keys, SOME_DATA)
        site = flow.site("a global is set under a name chosen at run time")
        flow.demand.if_needed(lambda: flow.escapes.open_cells([table.rest], site))
        for module in flow.imports.current():
            members = united([flow.imports.own_member(module, name) for name in flow.imports.member_names(module)])
            flow.write(table.elements, members, UNLIMITED)
        return (table,)

    def _locals(self, given: Arguments) -> Values:
        flow = self._flow
        if not flow.frame.code.name:
            return self._globals(given)
        for name in sorted(flow.frame.code.names):
            flow.escapes.add(flow.read(flow.frame.cells[name]), "is handed out with the local variables")
        return ANYTHING

    def _execute(self, given: Arguments) -> Values:
        flow, written = self._flow, getattr(given.node, "args", [None])[:1]
        flow.escapes.add(given.everything(), "is given to code that is made at run time")
        if written and isinstance(written[0], ast.Constant) and isinstance(written[0].value, str):
            if (given.node, "code") not in flow.frame.made:
                tree = flow.frame.made[given.node, "code"] = parse_python(written[0].value.strip())
                for node in ast.walk(tree) if tree else ():
                    ast.copy_location(node, written[0])
            if tree := flow.frame.made[given.node, "code"]:
                flow.statements.run(tree.body)
                last = tree.body[-1] if tree.body else None
                return flow.expressions.evaluate(last.value) if isinstance(last, ast.Expr) else NOTHING
            return NOTHING
        if flow.frame.code.source.package is not None:
            flow.escapes.want_matching(ANY_TEXT)
            flow.naming.computes_imports()
            flow.naming.runs_generated_code()
            if len(given.positional) < 2:
                flow.escapes.expose(flow.imports.current(), "runs code that is made at run time")
        elif flow.frame.code.source.file != "setup.py":  # which reads a version so
            flow.lose_track("the code that is run is made at run time")
        return ANYTHING


def _wrapped(kind: Any, targets: Values) -> Values:
    usable = [
        each
        for each in targets
        if type(each) in CALLBACKS or each is UNKNOWN or type(each) in (Instance, Class, Foreign)
    ]
    return tuple(Wrapper(kind, each) for each in usable if type(getattr(each, "target", None)) is not Wrapper)
