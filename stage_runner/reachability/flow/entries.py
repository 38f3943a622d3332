"""Where a project's execution can start: all of its own code, and what its other files name."""

import re
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from stage_runner.reachability import templates
from stage_runner.reachability.flow.engine import Flow, OutOfTimeError
from stage_runner.reachability.flow.program import SourceFile
from stage_runner.reachability.flow.scopes import parameters
from stage_runner.reachability.flow.values import (
    UNKNOWN,
    Arguments,
    Bound,
    Class,
    Container,
    Frame,
    Function,
    Instance,
    Level,
    Site,
    Values,
    any_arguments,
)

RUN_FILES = re.compile(
    r"(.*/)?(.*(docker|container)file.*|procfile.*|(docker-)?compose.*\.ya?ml|.*\.(sh|service)|supervisor.*)"
)
CONFIGURATION = (".ini", ".cfg", ".conf", ".toml", ".yaml", ".yml", ".json", ".env", ".zcml")
DOTTED_NAME = re.compile(r"\b[A-Za-z_]\w*(?:[.:][A-Za-z_]\w*)+")
SERVER_INTERFACES = (["environ", "start_response"], ["scope", "receive", "send"])
VIEW = re.compile(r"(Handler|View|Resource|Endpoint)\b")
HTTP_METHODS = ("dispatch", "get", "post", "put", "patch", "delete")
RECURSION_LIMIT = 12_000


def explore(flow: Flow, is_settled: Callable[[], bool]) -> bool:
    """Runs the phases until nothing is left to decide. False if time ran out first."""
    sys.setrecursionlimit(max(sys.getrecursionlimit(), RECURSION_LIMIT))
    entries = Entries(flow)
    with suppress(OutOfTimeError):
        has_tests = any(each.is_test for each in (*flow.program.own_code, *flow.program.own_other))
        for level in Level if has_tests else (Level.CERTAIN, Level.POSSIBLE):
            flow.level = level
            if level is not Level.CERTAIN and is_settled():
                break
            if level.is_certain:
                entries.add_files(tests=level is Level.CERTAIN_IN_TESTS)
            is_enough = flow.settle(level, is_settled)
            while not is_enough and entries.add_uncalled():
                is_enough = flow.settle(level, is_settled)
            if is_enough:
                break
        return True
    return False


class Entries:
    def __init__(self, flow: Flow) -> None:
        self._flow = flow
        self._functions = self._classes = 0
        self._files: dict[SourceFile, Frame] = {}
        self._filters: dict[str, Site] = {}
        self._libraries: set[str] = set()  # of filters, that templates load
        self._done: set[object] = set()
        self._scripts = {
            name: target.partition("[")[0].strip()
            for package in flow.program.packages.values()
            for name, target in package.release.entry_points.get("console_scripts", {}).items()
        }

    def add_files(self, *, tests: bool) -> None:
        flow = self._flow
        for source in (*flow.program.own_code, *flow.program.own_other):
            if source.is_test == tests and source.file.lower().endswith((*templates.SUFFIXES, ".py")):
                self._read_lines(source, self._read_template)
            if source.is_test == tests and source.location.stat().st_size <= templates.MAX_BYTES:
                self._note_filters(source)  # a template may have any name
        for source in flow.program.own_code:
            if source.is_test == tests:
                flow.later(Site(self._frame(source), 1), partial(self._run_file, source))
        for source in flow.program.own_other:
            if source.is_test == tests and RUN_FILES.fullmatch(source.file.lower()):
                self._read_lines(source, self._read_command)
            if source.is_test == tests and source.file.lower().endswith(CONFIGURATION) and "lock" not in source.file:
                self._read_lines(source, self._read_setting)

    def _frame(self, source: SourceFile) -> Frame:
        """Stands for a file as such: for whoever runs or reads it."""
        if source not in self._files:
            self._files[source] = Frame(self._flow.code(source, "<file>"), None, self._flow.level)
        return self._files[source]

    def _read_lines(self, source: SourceFile, read: Callable[[str], None]) -> None:
        flow = self._flow

        def read_all() -> None:
            for flow.line, line in enumerate(source.text().split("\n"), 1):
                read(line)

        if source.location.stat().st_size <= templates.MAX_BYTES:
            flow.later(Site(self._frame(source), 1), read_all)

    def _note_filters(self, source: SourceFile) -> None:
        text, filters = source.text(), self._flow.filters
        filters.has_files |= source.file.lower().endswith(templates.SUFFIXES) and bool(templates.CODE.search(text))
        for name in templates.filters_in(text):
            filters.use(name)

    def _read_template(self, line: str) -> None:
        for code in templates.CODE.findall(line):
            if code.split()[:1] == ["load"]:
                self._libraries.update(code.split())
            for name in re.findall(r"\.(\w+)", code):
                self._flow.escapes.want(name)
            for name in templates.FILTER.findall(code):
                self._filters.setdefault(name, self._flow.site())

    def _read_setting(self, line: str) -> None:
        for name in DOTTED_NAME.findall(line[:2000]):
            self._flow.naming.notice(name)

    def _read_command(self, line: str) -> None:
        flow = self._flow
        if re.search(r"^\s*#|\b(install|add)\b", line):
            return
        self._read_setting(line)
        for module in re.findall(r"""-m["',\s]+([\w.]+)""", line):
            for name in (module, f"{module}.__main__"):
                for source in flow.program.find(name, flow.frame.code.source):
                    flow.imports.programs.add(source)
                    flow.imports.load_with_parents(source, "runs")
        for word in re.findall(r"(?<![\w.$-])[\w-]+(?![\w./:=-])", line):
            if word in self._scripts:
                flow.calls.call(flow.naming.resolve(self._scripts[word]), Arguments(), "runs")

    def _run_file(self, source: SourceFile) -> None:
        flow = self._flow
        flow.imports.programs.add(source)
        module = flow.imports.load(source)
        assert module.frame
        for name in flow.imports.member_names(module):
            values = tuple(each for each in flow.read(module.frame.cells[name]) if type(each) in (Instance, Container))
            self._hand_out(values, name)

    def _hand_out(self, values: Values, name: str = "") -> None:
        """What the project's code leaves for its callers. A server calls the application among them."""
        flow = self._flow
        is_imported = False
        if name and values:
            lines = flow.frame.code.source.lines
            flow.line = next((at for at, line in enumerate(lines, 1) if re.match(rf"\s*{name}\b\s*[:=]", line)), 1)
            is_imported = (flow.frame.code.source, name) in flow.imports.imported
        if not is_imported:
            flow.escapes.add(values, "is left for whatever uses the project")
        for value in values:
            for method in flow.attributes.method(value, "__call__") if type(value) is Instance else ():
                if type(method) is Bound and type(method.target) is Function:
                    names = [each.arg for each in method.target.node.args.args[1:]]
                    if names in SERVER_INTERFACES:
                        flow.calls.call((method,), any_arguments(), "gives a server")

    def add_uncalled(self) -> bool:
        """A framework or a user may call anything of the project's. What it calls itself has its real arguments."""
        flow, before = self._flow, len(self._done)
        for made in flow.classes.own:
            if self._is_first(made):
                flow.later(Site(made.frame, made.frame.code.line), partial(self._make, made))
        if len(self._done) > before:
            return True
        for function in flow.statements.functions:
            if not function.code.frames and self._is_first(function.code):
                site = Site(self._frame(function.code.source), function.code.line)
                flow.later(site, partial(self._call, function))
        for site, command in flow.stdlib.commands.items():
            if self._is_first((site, command)):
                flow.later(site, partial(self._read_command, command))
        for view, site in flow.expressions.mentioned.items():
            if VIEW.search(" ".join(each.frame.code.name for each in view.order)) and self._is_first((view, "served")):
                flow.later(site, partial(self._serve, view))
        self._add_filters()
        return len(self._done) > before

    def _is_first(self, event: object) -> bool:
        is_first = event not in self._done
        self._done.add(event)
        return is_first

    def _make(self, made: Class) -> None:
        flow = self._flow
        flow.expressions.mentioned.setdefault(made, flow.site())
        if made.instance is None:
            flow.calls.call((made,), any_arguments(), "defines")
        # Whoever uses one of the project's classes may use all that it inherits.
        if made.instance:
            flow.escapes.add((made.instance,), "is left for whatever uses the project")

    def _serve(self, view: Class) -> None:
        """A web framework calls the methods of a view that are named after those of HTTP."""
        flow = self._flow
        if methods := [name for name in HTTP_METHODS if flow.classes.look_up(view, name)]:
            made = tuple(
                each for each in flow.calls.call((view,), any_arguments(), "routes to") if type(each) is Instance
            )
            for name in methods:
                flow.calls.call(flow.attributes.load(made, name), any_arguments(), "routes to")

    def _call(self, function: Function) -> None:
        flow, arguments, owner = self._flow, any_arguments(), function.parent.owner
        signature = parameters(function.node.args)
        for parameter in signature:
            declared = flow.read(function.attributes[parameter]) if parameter.annotation else ()
            instances = [flow.classes.instance_of(each) for each in declared if type(each) is Class]
            if instances:
                arguments.named[parameter.arg] = (*instances, UNKNOWN)
        receiver: Class | Instance | None = None
        if owner and function.parent.code.is_class and signature and signature[0].arg in ("self", "cls"):
            receiver = owner if signature[0].arg == "cls" else flow.classes.instance_of(owner)
            arguments = arguments.after((receiver,))
        self._hand_out(flow.calls.enter(function, arguments, receiver, "defines"))

    def _add_filters(self) -> None:
        """A template's `|name` calls the function that a library in use keeps under that name among its filters."""
        flow = self._flow
        for package in sorted({source.package for source in flow.imports.modules if source.package and self._filters}):
            for source in flow.program.packages[package].files.values():
                stem = source.module.rpartition(".")[2]
                is_library = "filters" in stem or ("/templatetags/" in source.file and stem in self._libraries)
                if is_library and self._is_first((source, len(self._filters), source in flow.imports.modules)):
                    text = source.text()
                    for name, site in self._filters.items():
                        if re.search(rf"""^def {name}\(|["']{name}["']""", text, re.MULTILINE):
                            flow.later(site, partial(self._use_filter, source, name))

    def _use_filter(self, source: SourceFile, name: str) -> None:
        flow = self._flow
        if source not in flow.imports.modules and "register.filter" not in source.text():
            return  # a library that registers its filters is loaded by name; any other has to be imported
        module = flow.imports.load_with_parents(source, "uses the template filters of")
        values = {each: flow.attributes.load((module,), each) for each in flow.imports.member_names(module)}
        tables = [each for some in values.values() for each in some if type(each) is Container and name in each.keyed]
        listed = tuple(each for table in tables for each in flow.read(table.keyed[name]))
        functions = tuple(each for each in listed or values.get(name, ()) if type(each) is Function)
        flow.calls.call(functions, any_arguments(), "uses the template filter")
