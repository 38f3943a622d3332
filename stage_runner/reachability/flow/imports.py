"""Modules, and the ways of importing them."""

import ast
import re
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from stage_runner.reachability.flow import foreign
from stage_runner.reachability.flow.program import Package, SourceFile
from stage_runner.reachability.flow.texts import texts_among
from stage_runner.reachability.flow.values import (
    ANYTHING,
    NOTHING,
    SOME_DATA,
    Arguments,
    Cells,
    Foreign,
    Frame,
    Level,
    Module,
    Pattern,
    Site,
    Values,
    united,
)

if TYPE_CHECKING:
    from stage_runner.reachability.flow.engine import Flow

DEFINITION = re.compile(r"^(?:class|def|async def) (\w+)", re.MULTILINE)
IMPORT = re.compile(r"\bfrom\s+([\w.]+)\s+import\s+(\([^)]*|[\w*, ]+)|\bimport\s+([\w., ]+)")


class Imports:
    def __init__(self, flow: "Flow") -> None:
        self._flow = flow
        self.modules: dict[SourceFile, Module] = {}
        self.programs: set[SourceFile] = set()  # run as __main__
        self.native: dict[str, tuple[Site, Level]] = {}  # by package: the first import of its compiled code
        self.missing: dict[str, tuple[Site, Level]] = {}  # what the project imports and no dependency has
        self.unreadable: dict[SourceFile, tuple[Site, Level]] = {}
        self.imported: set[tuple[SourceFile, str]] = set()  # names that a file of the project has only for itself
        self.constants: dict[str, set[Values]] = {}  # globals that only tell the version of Python
        self._passed_over: set[Package] = set()
        self._folders: dict[str, Module] = {}
        self._aliases = Cells()  # what is put in sys.modules, and on modules of the standard library
        self._definitions: dict[str, dict[str, list[SourceFile]]] = {}

    def load(self, source: SourceFile, verb: str = "imports") -> Module:
        flow = self._flow
        if (module := self.modules.get(source)) is None:
            frame = flow.new_frame(flow.code(source, ""), None)
            module = self.modules[source] = Module(source.module, frame, source)
            flow.link(frame, verb)
            if (tree := source.parse()) is None:
                flow.start(frame, 1, lambda: self._skim(source))
            else:
                flow.filters.note_module(source, tree)
            # Each statement on its own, so that a change to one global does not run the whole module again.
            for statement in tree.body if tree else ():
                flow.start(frame, statement.lineno, partial(flow.statements.run, [statement]), statement)
        assert module.frame
        flow.link(module.frame, verb)
        return module

    def load_with_parents(self, source: SourceFile, verb: str = "imports") -> Module:
        if source.package and "." in source.module:
            self.find(source.module.rpartition(".")[0])
        return self.load(source, verb)

    def _skim(self, source: SourceFile) -> None:
        """A file that cannot be parsed may use any word in it on anything that it imports."""
        flow, text = self._flow, source.text().replace("\\n", "\n")
        self.unreadable[source] = (flow.site(), flow.level)
        if not flow.gives_up():
            return
        flow.doubt = f"{source.file} cannot be parsed, so what it calls is not known"
        for word in dict.fromkeys(re.findall(r"[A-Za-z_]\w*", text)):
            flow.escapes.want(word)
        for parent, members, plain in IMPORT.findall(text):
            base = self._absolute(parent.lstrip("."), len(parent) - len(parent.lstrip(".")))
            names = [base, *(f"{base}.{each}" for each in re.findall(r"\w+", members))] if parent else plain.split(",")
            for name in filter(str.strip, names):
                parts = name.split()[0].split(".")
                for length in range(len(parts)):
                    flow.escapes.add(self.find(".".join(parts[: length + 1]), quietly=True), "")

    def find(self, name: str, *, quietly: bool = False) -> Values:
        """Imports it, after its parents."""
        flow, importer = self._flow, self._flow.frame.code.source
        parents = self.find(name.rpartition(".")[0], quietly=quietly) if "." in name else ()
        sources = flow.program.find(name, importer)
        found: Values = tuple(self.load(source) for source in sources)
        if foreign.is_standard(name):
            # The standard library comes before site-packages, but after a project's own folder.
            return (Foreign(name), *(each for each in found if each.source.package is None and not importer.package))
        if bystander := flow.program.passed_over.get(name.partition(".")[0]):
            self._pass_over(bystander)
            return (Foreign(name, missing=True), *found)
        if (package := flow.program.native.get(name)) and not found:
            self.native.setdefault(package, (flow.site(), flow.level))
            return (Foreign(name, package),)
        if not any(source.package for source in sources) and flow.program.is_folder(name):
            found += (self._folders.setdefault(name, Module(name, None, None)),)
        return found or (() if quietly else self._find_elsewhere(name, parents))

    def _pass_over(self, package: Package) -> None:
        flow = self._flow
        flow.demand.use(package)
        if package not in self._passed_over:
            self._passed_over.add(package)
            flow.demand.when(package, partial(flow.later, flow.site(), partial(self._assume_any_use, package)))

    def _assume_any_use(self, package: Package) -> None:
        """It may use any attribute that its code spells out on whatever escapes, and import whatever is named."""
        flow = self._flow
        if flow.gives_up():
            flow.naming.computes_imports()
            code = b"".join(source.content() for source in package.files.values())
            for name in sorted(set(re.findall(rb"\.([A-Za-z]\w*)\(", code))):
                flow.escapes.want(name.decode())

    def _find_elsewhere(self, name: str, parents: Values) -> Values:
        """A module that has no file: an alias that its package sets up, or one that is not installed."""
        flow, (parent, _, last) = self._flow, name.rpartition(".")
        members = united([self.own_member(each, last) for each in parents if type(each) is Module])
        members += tuple(each for holder in parents if type(holder) is Module for each in self._submodule(holder, last))
        if aliases := tuple(
            each for each in (*members, *flow.read(self._aliases[name])) if type(each) in (Module, Foreign)
        ):
            return aliases
        if any(type(each) is Module for each in parents) and (outside := self.find(last, quietly=True)):
            return outside
        if native := next((each.native for each in parents if type(each) is Foreign and each.native), None):
            return (Foreign(name, native),)
        if not parent and flow.frame.code.source.package is None:
            self.missing.setdefault(name, (flow.site(), flow.level))
        # A compiled module of a source archive has no file, and a name in a compatibility package may be anything.
        return (Foreign(name, self._unbuilt(name, parents), missing=True),)

    def _unbuilt(self, name: str, parents: Values) -> str | None:
        flow = self._flow
        sources = [each.source for each in parents if type(each) is Module and each.source]
        package = sources[0].package if sources else flow.frame.code.source.package if name.startswith("_") else None
        if package and flow.program.packages[package].release.has_native_code:
            self.native.setdefault(package, (flow.site(), flow.level))
            return package
        return None

    def plain(self, node: ast.Import) -> None:
        for alias in node.names:
            found, top = self.find(alias.name), alias.name.partition(".")[0]
            self._flow.statements.bind(alias.asname or top, found if alias.asname else self.find(top))

    def names(self, node: ast.ImportFrom) -> None:
        modules = self.find(self._absolute(node.module or "", node.level))
        for alias in node.names:
            if alias.name != "*":
                self._each_apart((alias, modules), partial(self._import_member, modules, alias))
                continue
            for module in modules:
                if type(module) is Module:
                    self._import_all(module)

    def _each_apart(self, key: object, action: Callable[[], None]) -> None:
        """So that using one of the names that a statement imports wakes none of the others."""
        flow = self._flow
        if flow.frame.parent or not flow.frame.is_import:
            action()
        elif key not in flow.frame.made:
            flow.frame.made[key] = True
            flow.demand.tie((flow.frame, key), flow.demand.origin)
            flow.start(flow.frame, flow.line, action, statement=(flow.frame, key))

    def _import_member(self, modules: Values, alias: ast.alias) -> None:
        self._flow.filters.use_member(modules, alias.name)
        if (source := self._flow.frame.code.source).package is None and not source.is_package:
            self.imported.add((source, alias.asname or alias.name))
        self._flow.statements.bind(alias.asname or alias.name, self._flow.attributes.load(modules, alias.name))

    def _import_listed(self, module: Module, name: str) -> None:
        self._flow.statements.bind(name, self.own_member(module, name) or self._submodule(module, name))

    def _import_all(self, module: Module) -> None:
        flow = self._flow
        if module.source and flow.filters.is_library(module.source):
            flow.filters.use_any()
        with flow.demand.muted():
            listed = flow.containers.iterate(self.own_member(module, "__all__"))
        for name in dict.fromkeys([*self.member_names(module), *(each for each in listed if type(each) is str)]):
            if not name.startswith("__"):
                self._each_apart((module, name), partial(self._import_listed, module, name))
        if module.source in self.unreadable:
            flow.escapes.expose((module,), "is imported whole")

    def _absolute(self, name: str, dots: int) -> str:
        if not dots:
            return name
        source = self._flow.frame.code.source
        parts = source.module.split(".")
        return ".".join([*parts[: max(len(parts) - dots + source.is_package, 0)], *filter(None, [name])])

    def member(self, module: Module, name: str) -> Values:
        flow = self._flow
        if name in ("__name__", "__file__", "__path__", "__dict__"):
            return self._special(module, name)
        # A submodule is an attribute only once it is imported. Whoever names it needs it, so it is imported here.
        own = self.own_member(module, name)
        if own and not (module.source and module.source.is_package and own == NOTHING):
            submodule = self._flow.program.find(f"{module.name}.{name}", flow.frame.code.source)
            return own + tuple(self.modules[each] for each in submodule if each in self.modules)
        if found := self._submodule(module, name):
            return found
        getters = self.own_member(module, "__getattr__")
        if (getters or module.replaced) and (found := self._lazy_member(module, name)):
            return found
        found = flow.calls.call(getters, Arguments([(name,)])) if getters else own
        if not flow.holds_objects(found) and flow.gives_up():
            if module.replaced or (module.source and module.source.package and not flow.frame.code.source.package):
                flow.naming.load_matching(Pattern(f"{module.name.partition('.')[0]}.", ""), by_name=True)
            return flow.attributes.load(ANYTHING, name)
        return found

    def own_member(self, module: Module, name: str) -> Values:
        if module.frame is None:
            return ()
        self._flow.demand.use(cell := module.frame.cells[name])
        return self._flow.read(cell)

    def _submodule(self, module: Module, name: str) -> Values:
        is_package = module.source is None or module.source.is_package
        return self.find(f"{module.name}.{name}".lstrip("."), quietly=True) if is_package else ()

    def _lazy_member(self, module: Module, name: str) -> Values:
        """A package that loads its members on demand gives the one definition of that name below it."""
        if module.name not in self._definitions:
            index = self._definitions[module.name] = defaultdict(list)
            for source in self._flow.program.installed_under(f"{module.name}."):
                for defined in set(DEFINITION.findall(source.text())):
                    index[defined].append(source)
        sources = self._definitions[module.name].get(name, [])
        return self.own_member(self.load_with_parents(sources[0]), name) if len(sources) == 1 else ()

    def member_names(self, module: Module) -> list[str]:
        self._flow.read(module.shape)
        own = [name for name, cell in module.frame.cells.items() if cell.values] if module.frame else []
        below = (
            self._flow.program.installed_under(f"{module.name}.")
            if module.source is None or module.source.is_package
            else ()
        )
        return own + [
            each.module.rpartition(".")[2]
            for each in below
            if each in self.modules and each.module.rpartition(".")[0] == module.name
        ]

    def set_global(self, frame: Frame, name: str, values: Values, *, is_constant: bool = False) -> None:
        self._flow.demand.tie(cell := frame.cells[name], self._flow.demand.origin)
        if not cell.values and (module := self.modules.get(frame.code.source)):
            self._flow.touch(module.shape)
        # A constant stays one when another module imports it.
        (self._flow.write if is_constant or values in self.constants.get(name, ()) else self._flow.keep)(cell, values)
        if is_constant:
            self.constants.setdefault(name, set()).add(values)

    def current(self) -> Values:
        module = self.modules.get(self._flow.frame.code.source)
        return (module,) if module else ()

    def special_global(self, name: str) -> Values:
        if name == "__class__":
            return (self._flow.frame.owner,) if self._flow.frame.owner else ()
        if name == "__package__":
            return (self._absolute("", 1),)
        is_special = name in ("__name__", "__file__", "__path__")
        return united([self._special(module, name) for module in self.current()]) if is_special else ()

    def _special(self, module: Module, name: str) -> Values:
        if name == "__dict__":
            self._flow.escapes.expose((module,), "has its globals handled as a dictionary")
            return ANYTHING
        if name == "__path__":
            self._flow.naming.listed(module)
        return (module.name,) if name == "__name__" else SOME_DATA

    def computed(self, names: Values, packages: Values = ()) -> Values:
        """import_module and its kin."""
        flow, results = self._flow, []
        bases = [each for each in packages if type(each) is str] or [self._absolute("", 1)]
        for name in texts_among(names):
            start = name if isinstance(name, str) else name.prefix
            dots = len(start) - len(start.lstrip("."))
            for base in bases if dots else [""]:
                parts = base.split(".")
                absolute = ".".join([*parts[: len(parts) - dots + 1], start[dots:]]) if dots else start
                if isinstance(name, str):
                    results.append(self.find(absolute.rstrip(".")))
                else:
                    flow.naming.load_matching(Pattern(absolute, name.suffix))
                    results.append(ANYTHING)
        return united(results)

    def loaded(self, names: Values) -> Values:
        """sys.modules[name], which imports nothing."""
        known = [each for each in names if type(each) is str]
        if len(known) == len(texts_among(names)):
            return united([self.find(each, quietly=True) for each in known])
        if self._flow.frame.code.source.package is None:
            return self.computed(names)
        return ANYTHING

    def replace(self, names: Values, values: Values) -> None:
        for name in texts_among(names):
            for module in self.current():
                module.replaced |= name == module.name or not isinstance(name, str)
            if isinstance(name, str):
                self._flow.write(self._aliases[name], values)

    def patch(self, holder: Foreign, name: str, values: Values) -> None:
        for package in (None, self._flow.frame.code.source.package):
            self._flow.keep(self._aliases[holder, name, package], values)

    def patches(self, holder: Foreign, name: str) -> Values:
        """What a package put on a module of the standard library is taken to be seen by itself and the project."""
        return self._flow.read(self._aliases[holder, name, self._flow.frame.code.source.package])
