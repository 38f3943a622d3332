"""Code that is named in strings: settings, plug-in tables and entry points, which a computed import then loads."""

import re
from collections import defaultdict
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from stage_runner.reachability.flow.program import SourceFile
from stage_runner.reachability.flow.values import (
    Arguments,
    Class,
    Function,
    Instance,
    Module,
    Pattern,
    Site,
    Values,
    any_arguments,
)

if TYPE_CHECKING:
    from stage_runner.reachability.flow.engine import Flow

DOTTED = re.compile(r"\.?[A-Za-z_]\w*(?:[.:][A-Za-z_]\w*)*")
GENERATED_IMPORT = re.compile(r"(?:from|import) ([A-Za-z_][\w.]*)")
GENERATED_CALL = re.compile(r"([a-z]\w+)\.(\w+)\(")
APPLICATION = {"apps", "templatetags", "migrations"}
APPLICATION_PARTS = {*APPLICATION, "models", "management", "tasks"}
DISCOVERY = re.compile("discover|submodule|app_module")
LAST_PART = re.compile(r"(?:%s|\{\w*\})?\.(\w+)")
MAX_LENGTH = 200
SHORTEST_LIST = 20


class Sought(NamedTuple):
    """A module of this name is looked for in each application."""

    part: str


class Naming:
    def __init__(self, flow: "Flow") -> None:
        self._flow = flow
        self._seen: set[object] = set()
        self._named: list[tuple[str, Site]] = []
        self._matched: list[tuple[Pattern, Site, bool]] = []
        self._lists: dict[str | None, set[frozenset[str]]] = {}
        self._used = 0
        self._importers: set[str | None] = set()  # the packages that import by names which are not known
        self._generators: dict[str | None, Site] = {}  # by package: where it runs code that it has written
        self._written: dict[str | None, list[tuple[str, str]]] = defaultdict(list)  # the method calls in its strings
        self._groups: dict[str, list[str]] = {}
        for package in flow.program.packages.values():
            for group, entries in package.release.entry_points.items():
                if not group.endswith("_scripts"):
                    self._groups.setdefault(group, []).extend(entries.values())

    def notice(self, text: str, *, is_listed: bool = False) -> None:
        """Any string in live code. A single word counts only in one of the project's lists, as of applications."""
        flow = self._flow
        is_own = flow.frame.code.source.package is None
        if text.isidentifier():
            flow.escapes.spelt(text)
        if len(text) > MAX_LENGTH or not ((is_own and is_listed) or "." in text or ":" in text or text in self._groups):
            return
        if (key := (text, flow.demand.origin)) not in self._seen:
            self._seen.add(key)
            flow.demand.if_needed(partial(self._note, text, flow.site()))

    def _note(self, text: str, site: Site) -> None:
        source = site.frame.code.source
        if text in self._groups:
            loading = site._replace(why=f"a plug-in of the group {text} may be loaded")
            self._named += [(each.partition("[")[0].strip(), loading) for each in self._groups[text]]
            self._importers.add(source.package)
        if last := LAST_PART.match(text):
            self._flow.demand.tie(None, Sought(last[1]))
        if DOTTED.fullmatch(text):
            self._named.append((source.module.partition(".")[0] + text if text.startswith(".") else text, site))
        elif source.package:
            self._written[source.package] += GENERATED_CALL.findall(text)
            self._named += [(name, site) for name in GENERATED_IMPORT.findall(text)]

    def computes_imports(self) -> None:
        package = self._flow.frame.code.source.package
        self._flow.demand.if_needed(partial(self._importers.add, package))

    def runs_generated_code(self) -> None:
        package = self._flow.frame.code.source.package
        self._flow.demand.if_needed(partial(self._generators.setdefault, package, self._flow.site()))

    def _call_from_generated_code(self) -> None:
        """A template engine writes `context.call(` in a string, and means that method of its Context."""
        flow = self._flow
        for package, site in self._generators.items():
            for instance in flow.classes.instances if self._written[package] else ():
                kinds = {
                    each.frame.code.name.lower()
                    for each in instance.of.order
                    if each.frame.code.source.package == package
                }
                for variable, method in self._written[package] if kinds else ():
                    if variable in kinds and (instance, method) not in self._seen:
                        self._seen.add((instance, method))
                        flow.later(site, partial(self._call_method, instance, method))

    def _call_method(self, instance: Instance, name: str) -> None:
        methods = self._flow.attributes.load((instance,), name)
        returned = self._flow.calls.call(methods, any_arguments(), "runs generated code, which calls")
        self._flow.escapes.add(returned, "is returned to generated code")

    def listed(self, package: Module) -> None:
        """Its __path__ is read, as for finding plug-ins. The path of a whole library is read for its data files."""
        if (
            "." in package.name
            or "iter_modules" in (text := self._flow.frame.code.source.text())
            or "walk_packages" in text
        ):
            site = self._flow.site(f"the modules of {package.name} are listed")
            self._flow.demand.if_needed(partial(self._named.append, (package.name, site)))

    def load_matching(self, pattern: Pattern, *, by_name: bool = False) -> None:
        """With `by_name`, only those of the modules' members escape whose names are used."""
        flow = self._flow
        if "." in pattern.prefix or (len(pattern.prefix) > 3 and flow.frame.code.source.package is None):
            site = flow.site("the module that is imported is chosen at run time")
            flow.demand.if_needed(partial(self._match, pattern, site, by_name))
        elif flow.frame.code.source.package is None:
            flow.lose_track("the module that is imported is chosen at run time")
        else:
            self.computes_imports()

    def _match(self, pattern: Pattern, site: Site, by_name: bool) -> None:
        if (key := (repr(pattern), by_name)) not in self._seen:
            self._seen.add(key)
            self._matched.append((pattern, site, by_name))

    def release(self) -> None:
        flow = self._flow
        if not flow.level.is_certain:
            for pattern, site, by_name in self._matched:
                for source in self._matching(pattern, site.frame.code.source.package):
                    flow.later(site, partial(self._load, source, by_name=by_name))
            self._matched.clear()
            for package, site in self._generators.items():
                for _, method in self._written[package]:
                    flow.escapes.want_at(method, site._replace(why="code that is made at run time calls it"))
        else:
            self._call_from_generated_code()
        if not self._importers:
            return
        if flow.level.is_certain:
            for name, site in self._named[self._used :]:
                if site.frame.code.source.package is None and not site.why:
                    flow.later(site, partial(self._use, name))
        else:
            named, self._named = self._named, []
            for name, site in named:
                if not self._may_be_imported(site.frame.code.source.package):
                    self._named.append((name, site))
                elif self._split(name, site.frame.code.source):
                    is_place = bool(site.why) or site.frame.code.source.package is None
                    why = site.why or f"{name} is named in a string, and modules are imported by name"
                    flow.later(site._replace(why=why), partial(self._expose, name, is_place))
        self._used = len(self._named)

    def _matching(self, pattern: Pattern, importer: str | None) -> list[SourceFile]:
        """Where a dependency has a list of their names, it imports no others."""
        flow = self._flow
        found = [each for each in flow.program.installed_under(pattern.prefix) if each.module.endswith(pattern.suffix)]
        names = {each: each.module.removeprefix(pattern.prefix).removesuffix(pattern.suffix) for each in found}
        lists = [each for each in self._lists.get(importer, ()) if each <= {*names.values()}]
        return [each for each in found if not lists or any(names[each] in listed for listed in lists)]

    def notice_list(self, texts: set[str]) -> None:
        if (package := self._flow.frame.code.source.package) and len(texts) >= SHORTEST_LIST:
            self._lists.setdefault(package, set()).add(frozenset(texts))

    def _may_be_imported(self, package: str | None) -> bool:
        """A dependency's strings are for its own computed imports, or for those of a framework that it builds on."""
        if package is None or package in self._importers:
            return True
        return not self._importers.isdisjoint(self._flow.program.packages[package].required)

    def _split(self, name: str, importer: SourceFile) -> tuple[str, list[str]] | None:
        """The longest module that the name starts with, and the attributes after it."""
        parts = name.replace(":", ".").split(".")
        for length in range(len(parts), max(len(parts) - 3, 0), -1):
            module = ".".join(parts[:length])
            if any(each.package for each in self._flow.program.find(module, importer)):
                return module, parts[length:]
        return None

    def resolve(self, name: str) -> Values:
        flow = self._flow
        if (split := self._split(name, flow.frame.code.source)) is None:
            return ()
        module, attributes = split
        sources = flow.program.find(module, flow.frame.code.source)
        # A file's or a host's name can look like a dotted one, so the module has to mention the attribute.
        if attributes and not any(re.search(rf"\b{attributes[0]}\b|import \*", each.text()) for each in sources):
            return ()
        values = flow.imports.find(module)
        for attribute in attributes:
            values = flow.attributes.load(values, attribute)
        return values

    def _use(self, name: str) -> None:
        """The project's settings name a class or a function so that it is called."""
        if name.count(".") + name.count(":") > 1:
            named = tuple(each for each in self.resolve(name) if type(each) in (Class, Function))
            made = self._flow.calls.call(named, any_arguments(), "names")
            if any(type(each) is Class for each in named):
                self._flow.calls.call(made, any_arguments(), "names")

    def _expose(self, name: str, is_place: bool) -> None:
        flow = self._flow
        values = self.resolve(name)
        flow.escapes.add(values, "")
        for value in values:
            # A dependency's own name is a label more often than it is a place to search for plug-ins.
            if type(value) is Module and ("." in value.name or is_place):
                flow.escapes.expose((value,), "")
                self._search(value.name)

    def _search(self, package: str) -> None:
        """Of an application in Django's layout, only the parts that a framework looks for are imported."""
        flow, site = self._flow, self._flow.site(self._flow.doubt)
        parts = {
            each: each.module[len(package) + 1 :].partition(".")[0]
            for each in flow.program.installed_under(f"{package}.")
        }
        is_application = not APPLICATION.isdisjoint(parts.values())
        for source, part in parts.items():
            sought = Sought(part) if is_application and part not in APPLICATION_PARTS else None
            flow.demand.when(sought, partial(flow.later, site, partial(self._load_found, source)))

    def _load_found(self, source: SourceFile) -> None:
        flow = self._flow
        self._load(source, by_name=True)
        expose = partial(flow.later, flow.site(flow.doubt), partial(self._load, source, by_name=False))
        flow.demand.when(source.module.rpartition(".")[2], expose)

    def note_call(self, name: str, arguments: Arguments) -> None:
        if DISCOVERY.search(name):
            for part in (each for each in arguments.everything() if type(each) is str):
                self._flow.demand.use(Sought(part))

    def _load(self, source: SourceFile, *, by_name: bool) -> None:
        flow = self._flow
        if not source.file.endswith("__main__.py"):
            module = flow.imports.load_with_parents(source, "may import")
            (flow.escapes.add if by_name else flow.escapes.expose)((module,), "")
