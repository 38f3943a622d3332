"""Template filters. An engine looks them up in a table by name, so one runs only if some template has its name."""

import ast
from typing import TYPE_CHECKING

from stage_runner.reachability import templates
from stage_runner.reachability.flow.program import SourceFile
from stage_runner.reachability.flow.values import NOTHING, OTHER, Arguments, Cell, Cells, Function, Module, Values

if TYPE_CHECKING:
    from stage_runner.reachability.flow.engine import Flow

WRITTEN_OUT = "{{template}}"  # stands for a template that is a string in the code
COMPILERS = {"Template", "from_string", "compile_expression", "render_template_string", "stream_template_string"}
LOADERS = {"get_template", "select_template", "render_template", "render_to_string"}


class Filters:
    def __init__(self, flow: "Flow") -> None:
        self._flow = flow
        self._registered: dict[SourceFile, dict[str, set[str]]] = {}  # by function: its names as a filter
        self._asked = Cells()  # by name: touched when it turns out to be used
        self.used = {name for each in flow.program.packages.values() for name in each.release.template_filters}
        self._any = Cell()  # has a value once a template may come from outside the project
        self.has_files = False

    def is_library(self, source: SourceFile) -> bool:
        return source.package is not None and (source.file.endswith("filters.py") or "/templatetags/" in source.file)

    def note_module(self, source: SourceFile, tree: ast.Module) -> None:
        if self.is_library(source):
            self._registered[source] = _registered(tree)

    def use(self, name: str) -> None:
        if name not in self.used:
            self.used.add(name)
            if name in self._asked:
                self._flow.touch(self._asked[name])

    def use_member(self, modules: Values, name: str) -> None:
        if any(type(each) is Module and each.source and self.is_library(each.source) for each in modules):
            self.use(name)

    def use_any(self) -> None:
        self._flow.write(self._any, NOTHING)

    def note_call(self, node: ast.Call, arguments: Arguments) -> None:
        """Of the project's own code."""
        name = getattr(node.func, "attr", None) or getattr(node.func, "id", "")
        is_written_out = all(type(each) is str or each is OTHER for each in arguments.at(0, "source") or (None,))
        if (name in COMPILERS and not is_written_out) or (name in LOADERS and not self.has_files):
            self.use_any()

    def note_text(self, text: str) -> bool:
        """Whether a string in live code is one of the project's templates. Its other strings may name a filter."""
        is_own, is_template = self._flow.frame.code.source.package is None, "{{" in text or "{%" in text
        for name in templates.filters_in(text) if is_template else [text] * is_own:
            self.use(name)
        return is_own and is_template

    def is_unused(self, function: Function) -> bool:
        names = self._registered.get(function.code.source, {}).get(function.code.name)
        if not names or self._flow.read(self._any) or not self.used.isdisjoint(names):
            return False
        for name in names:
            self._flow.read(self._asked[name])
        return True


def _registered(tree: ast.Module) -> dict[str, set[str]]:
    """The functions that a module registers as filters and does not call itself."""
    found: dict[str, set[str]] = {}
    for node in tree.body:
        if isinstance(node, ast.FunctionDef):
            for decorator in node.decorator_list:
                if ast.unparse(getattr(decorator, "func", decorator)).endswith(".filter"):
                    given = {each.value for each in ast.walk(decorator) if isinstance(each, ast.Constant)}
                    found[node.name] = {node.name, *(each for each in given if isinstance(each, str))}
        elif isinstance(node, ast.Assign) and isinstance(table := node.value, ast.Dict):
            for key, value in zip(table.keys, table.values, strict=True):
                is_entry = isinstance(key, ast.Constant) and isinstance(value, ast.Name)
                if is_entry and ast.unparse(node.targets[0]).endswith("FILTERS"):
                    found.setdefault(name := ast.unparse(value), {name}).add(str(getattr(key, "value", "")))
    bodies = [each for node in tree.body if isinstance(node, ast.FunctionDef | ast.ClassDef) for each in node.body]
    mentioned = {each.id for body in bodies for each in ast.walk(body) if isinstance(each, ast.Name)}
    return {name: names for name, names in found.items() if name not in mentioned}
