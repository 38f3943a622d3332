"""Files in which a project names its direct dependencies. A setup.py is parsed, never run."""

import ast
import configparser
import re
from collections.abc import Iterator
from typing import Any

from packaging.utils import canonicalize_name

from stage_runner.reachability.dependencies.declared import DependencyFile, bad_file
from stage_runner.reachability.dependencies.requirements import read_requirements
from stage_runner.reachability.dependencies.versions import sortable
from stage_runner.reachability.syntax import parse_python


def read_pyproject(file: DependencyFile) -> None:
    document, declared = file.toml(), file.declared
    project, tool = document.get("project", {}), document.get("tool", {})
    poetry, uv = tool.get("poetry", {}), tool.get("uv", {})
    if name := project.get("name") or poetry.get("name"):
        declared.own_names.add(canonicalize_name(name))
    declared.requires_python = declared.requires_python or project.get("requires-python", "")
    groups = [
        project.get("dependencies", []),
        *project.get("optional-dependencies", {}).values(),
        *document.get("dependency-groups", {}).values(),
        *tool.get("pdm", {}).get("dev-dependencies", {}).values(),
        uv.get("dev-dependencies", []),
    ]
    for group in groups:
        if not isinstance(group, list):
            raise bad_file(file.name, "has dependencies that are not a list")
        for entry in group:
            if isinstance(entry, str) and not entry.startswith("-e"):  # a table includes another group
                file.want(entry)
    declared.constraints += [file.parse(entry) for entry in uv.get("constraint-dependencies", [])]
    tables = [group.get("dependencies", {}) for group in poetry.get("group", {}).values()]
    for table in (poetry.get("dependencies", {}), poetry.get("dev-dependencies", {}), *tables):
        _read_table(file, table)
    listed = tool.get("setuptools", {}).get("dynamic", {}).get("dependencies", {}).get("file", [])
    for included in [listed] if isinstance(listed, str) else listed:
        read_requirements(declared, (declared.root / file.name).parent / included)


def read_pipfile(file: DependencyFile) -> None:
    for section, table in file.toml().items():
        if section not in ("source", "requires", "scripts", "pipenv"):
            _read_table(file, table)


def _read_table(file: DependencyFile, table: dict[str, Any]) -> None:
    """Poetry's and Pipenv's form: a name, and a constraint or a table that holds one."""
    for name, given in table.items():
        for entry in given if isinstance(given, list) else [given]:
            details = {"version": entry} if isinstance(entry, str) else entry
            if name.lower() == "python" or "path" in details:
                continue
            extras = ",".join(details.get("extras", []))
            elsewhere = bool({"git", "url", "file"} & set(details))
            file.want(f"{name}[{extras}]{_specifier(details.get('version', '*'))}", elsewhere=elsewhere)


def _specifier(constraint: str) -> str:
    """Poetry's constraints as PEP 440 has them. Of alternatives, the last is the newest."""
    clauses = []
    for operator, version in re.findall(r"([<>=!~^]*)\s*(\d[\w.*+!-]*)", constraint.split("|")[-1]):
        numbers = sortable(version).release
        if operator in ("^", "~"):
            significant = next((at for at, number in enumerate(numbers) if number), len(numbers) - 1)
            raised = significant if operator == "^" else min(1, len(numbers) - 1)
            clauses += [f">={version}", "<" + ".".join(map(str, [*numbers[:raised], numbers[raised] + 1]))]
        else:
            clauses.append(f"{'==' if operator in ('', '=') else operator}{version}")
    return ",".join(clauses)


def read_setup_cfg(file: DependencyFile) -> None:
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        parser.read_string(file.text)
    except configparser.Error as failure:
        raise bad_file(file.name, f"cannot be read: {str(failure).splitlines()[0]}") from None
    for line in parser.get("options", "install_requires", fallback="").splitlines():
        if (entry := line.partition("#")[0].strip()) and not entry.startswith("file:"):
            file.want(entry)


def read_setup_py(file: DependencyFile) -> None:
    nodes = list(ast.walk(parse_python(file.text) or ast.Module([], [])))
    assigned = {ast.unparse(node.targets[0]): node.value for node in nodes if isinstance(node, ast.Assign)}
    for node in nodes:
        if isinstance(node, ast.keyword) and node.arg == "install_requires":
            listed = assigned.get(node.value.id) if isinstance(node.value, ast.Name) else node.value
            if isinstance(listed, ast.List | ast.Tuple):
                for text, line in _strings(listed.elts):
                    file.want(text, line)
            else:
                file.declared.warnings.append(f"{file.name} computes its requirements, so they were not read from it.")


def _strings(elements: list[ast.expr]) -> Iterator[tuple[str, int]]:
    for element in elements:
        if isinstance(element, ast.Constant) and isinstance(element.value, str) and element.value.strip():
            yield element.value.partition(" #")[0], element.lineno
