"""setuptools' setup.cfg and setup.py. A setup.py is parsed, never run."""

import ast
import configparser
import re
from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import suppress

from stage_runner.contracts.base import ProblemError
from stage_runner.reachability.dependencies.declared import DependencyFile, bad_file
from stage_runner.reachability.dependencies.requirements import read_requirements
from stage_runner.reachability.syntax import parse_python


def in_section(requirement: str, section: str) -> str:
    """setuptools groups requirements under EXTRA, EXTRA:MARKER or :MARKER. This says the same in one marker."""
    extra, _, condition = section.partition(":")
    plain, _, marker = requirement.partition(";")
    conditions = [f"({each.strip()})" for each in (marker, condition) if each.strip()]
    conditions += [f'extra == "{extra}"'] if extra else []
    return f"{plain.strip()} ; {' and '.join(conditions)}" if conditions else requirement


def read_setup_cfg(file: DependencyFile) -> None:
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        parser.read_string(file.text)
    except configparser.Error as failure:
        raise bad_file(file.name, f"cannot be read: {' '.join(str(failure).split())[:200]}") from None
    file.own(parser.get("metadata", "name", fallback=None))
    sections = [("", parser.get("options", key, fallback="")) for key in ("install_requires", "install-requires")]
    sections += parser.items("options.extras_require") if parser.has_section("options.extras_require") else []
    for section, value in sections:
        if value.strip().startswith("file:"):
            for included in value.strip().removeprefix("file:").split(","):
                read_requirements(file.declared, file.beside(included.strip()))
        else:
            # On one line, semicolons part the requirements. A marker always has quotes.
            _want_lines(file, value if re.search("[\n'\"]", value) else value.replace(";", "\n"), section)


def read_setup_py(file: DependencyFile) -> None:
    if (module := parse_python(file.text)) is None:
        if "install_requires" in file.text:
            file.warn("is not valid Python 3, so its requirements were not read")
        return
    script = _Script(module)
    for name in script.given_to_setup("name"):
        file.own(name.value if isinstance(name, ast.Constant) and isinstance(name.value, str) else None)
    sections = [("", each) for each in script.given("install_requires")]
    for table in script.given("extras_require"):
        sections += script.items(table)
    for section, listed in sections:
        for text in script.parts(listed):
            # A text that is no requirement may be one that the script never passes on.
            with suppress(ProblemError):
                if isinstance(text, ast.Constant) and isinstance(text.value, str | None):
                    _want_lines(file, text.value or "", section, text.lineno)
                    continue
            file.warn("computes requirements that were not read from it")


def _want_lines(file: DependencyFile, text: str, section: str, number: int | None = None) -> None:
    for line in text.splitlines():
        if entry := re.sub(r"(^|\s)#.*", "", line).strip():
            file.want(in_section(entry, section), number)


class _Script:
    """All that each variable, keyword argument and dictionary key is ever given, under whatever condition."""

    def __init__(self, module: ast.Module) -> None:
        self._variables: dict[str, list[ast.expr]] = defaultdict(list)
        self._keys: dict[object, list[ast.expr]] = defaultdict(list)
        self._setup: dict[str | None, list[ast.expr]] = defaultdict(list)
        for node in ast.walk(module):
            match node:
                case ast.Assign(targets=[target, *_], value=value):
                    self._assign(target, value)
                case (
                    ast.AnnAssign(target=target, value=ast.expr() as value) | ast.AugAssign(target=target, value=value)
                ):
                    self._assign(target, value)
                case ast.Call(func=ast.Attribute(value=target, attr="append" | "extend" | "update"), args=[value]):
                    self._assign(target, value)
                case ast.Call(func=ast.Name(id="setup") | ast.Attribute(attr="setup"), keywords=keywords):
                    for keyword in keywords:
                        self._setup[keyword.arg].append(keyword.value)
                case ast.keyword(arg=key, value=value):
                    self._keys[key].append(value)
                case ast.Dict(keys=keys, values=values):
                    for name, value in zip(keys, values, strict=True):
                        self._keys[getattr(name, "value", None)].append(value)

    def given(self, key: str) -> list[ast.expr]:
        return self._keys[key]

    def given_to_setup(self, key: str) -> Iterator[ast.expr]:
        for value in self._setup[key]:
            yield from self.parts(value)

    def parts(self, node: ast.expr) -> Iterator[ast.expr]:
        """What lists, sums and variables come down to."""
        pending, seen = deque([node]), set()
        while pending:
            match pending.popleft():
                case ast.List(elts=inner) | ast.Tuple(elts=inner) | ast.Set(elts=inner):
                    pending += inner
                case ast.BinOp(op=ast.Add(), left=first, right=second) if not _holds_text(first, second):
                    pending += [first, second]
                case ast.IfExp(body=first, orelse=second):
                    pending += [first, second]
                case ast.Starred(value=value):
                    pending.append(value)
                case ast.Name(id=name) if name in self._variables:
                    pending += self._variables[name] if name not in seen else []
                    seen.add(name)
                case other:
                    yield other

    def items(self, table: ast.expr) -> Iterator[tuple[str, ast.expr]]:
        for part in self.parts(table):
            if isinstance(part, ast.Dict):
                for key, value in zip(part.keys, part.values, strict=True):
                    yield str(key.value) if isinstance(key, ast.Constant) else "computed", value
            elif isinstance(part, ast.Call) and getattr(part.func, "id", None) == "dict" and not part.args:
                yield from ((each.arg or "computed", each.value) for each in part.keywords)
            else:
                yield "", part

    def _assign(self, target: ast.expr, value: ast.expr) -> None:
        match target:
            case ast.Name(id=name):
                self._variables[name].append(value)
            case ast.Subscript(value=table, slice=ast.Constant() as key):
                self._keys[key.value].append(value)
                self._assign(table, ast.Dict([key], [value]))


def _holds_text(*nodes: ast.expr) -> bool:
    """As in "name>=" + VERSION, whose halves are no requirements."""
    return any(isinstance(node, ast.Constant | ast.JoinedStr) for node in nodes)
