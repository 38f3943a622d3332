"""pyproject.toml and Pipfile, in which a project names its direct dependencies."""

import re
from typing import Any

from packaging.utils import canonicalize_name

from stage_runner.reachability.dependencies.declared import DependencyFile, bad_file
from stage_runner.reachability.dependencies.requirements import read_location, read_requirements
from stage_runner.reachability.dependencies.versions import sortable

NOT_AN_INDEX = {"git", "url", "file", "path", "workspace"}


def read_pyproject(file: DependencyFile) -> None:
    document, declared = file.toml(), file.declared
    project, tool = document.get("project", {}), document.get("tool", {})
    poetry, uv, flit = tool.get("poetry", {}), tool.get("uv", {}), tool.get("flit", {}).get("metadata", {})
    file.own(project.get("name") or poetry.get("name"))
    python = project.get("requires-python") or _specifier(poetry.get("dependencies", {}).get("python", ""))
    declared.requires_python = declared.requires_python or python
    _read_indexes(file, tool)
    sources = {canonicalize_name(name): _tables(given) for name, given in uv.get("sources", {}).items()}
    for group in (
        project.get("dependencies", []),
        *project.get("optional-dependencies", {}).values(),
        *document.get("dependency-groups", {}).values(),
        *tool.get("pdm", {}).get("dev-dependencies", {}).values(),
        uv.get("dev-dependencies", []),
        tool.get("rye", {}).get("dev-dependencies", []),
        flit.get("requires", []),
        *flit.get("requires-extra", {}).values(),
    ):
        if not isinstance(group, list):
            raise bad_file(file.name, "has dependencies that are not a list")
        for entry in group:
            if isinstance(entry, str):  # a table includes another group
                _read_entry(file, entry, sources)
    limits = [*uv.get("constraint-dependencies", []), *uv.get("override-dependencies", [])]
    declared.constraints += map(file.parse, limits)
    tables = [group.get("dependencies", {}) for group in poetry.get("group", {}).values()]
    for table in (poetry.get("dependencies", {}), poetry.get("dev-dependencies", {}), *tables):
        _read_table(file, table)
    _read_table(file, tool.get("pixi", {}).get("pypi-dependencies", {}))
    included = _included_files(tool)
    for name in included:
        read_requirements(declared, file.beside(name))
    has_setup = file.beside("setup.py").exists() or file.beside("setup.cfg").exists()
    if "dependencies" in project.get("dynamic", []) and not (included or poetry or has_setup):
        file.warn("leaves its dependencies to its build back end, so they were not read from it")


def _included_files(tool: dict[str, Any]) -> list[str]:
    """The requirements files that setuptools or Hatch take the dependencies from."""
    dynamic = tool.get("setuptools", {}).get("dynamic", {})
    directives = [dynamic.get("dependencies", {}), *dynamic.get("optional-dependencies", {}).values()]
    hook = tool.get("hatch", {}).get("metadata", {}).get("hooks", {}).get("requirements_txt", {})
    lists = [*(each.get("file", []) for each in directives), hook.get("files", [])]
    lists += hook.get("optional-dependencies", {}).values()
    return [name for listed in lists for name in ([listed] if isinstance(listed, str) else listed)]


def note_conda_environment(file: DependencyFile) -> None:
    if re.search("^dependencies:", file.text, re.MULTILINE):
        file.warn("is a conda environment, whose packages were not read")


def read_pipfile(file: DependencyFile) -> None:
    document = file.toml()
    if python := document.get("requires", {}).get("python_version"):
        file.declared.requires_python = file.declared.requires_python or f"=={python}.*"
    read_pipenv_sources(file, document.get("source", []))
    for section, table in document.items():
        if section not in ("source", "requires", "scripts", "pipenv"):
            _read_table(file, table)


def read_pipenv_sources(file: DependencyFile, sources: list[dict[str, str]]) -> None:
    for number, source in enumerate(sources):
        _add_index(file, source, is_explicit=False, leads=number == 0)


def _read_indexes(file: DependencyFile, tool: dict[str, Any]) -> None:
    uv = tool.get("uv", {})
    for index in [*uv.get("index", []), *tool.get("pdm", {}).get("source", [])]:
        _add_index(file, index, is_explicit=index.get("explicit", False), leads=True)
    for address in [*uv.get("extra-index-url", []), uv.get("index-url", "")]:
        file.add_index(address, leads=True)
    for source in tool.get("poetry", {}).get("source", []):
        priority = source.get("priority", "secondary" if source.get("secondary") else "primary")
        _add_index(file, source, is_explicit=priority == "explicit", leads=priority in ("primary", "default"))


def _add_index(file: DependencyFile, index: dict[str, Any], *, is_explicit: bool, leads: bool) -> None:
    """An explicit one serves only the packages that name it."""
    file.declared.index_addresses[index.get("name", "")] = address = index.get("url", "")
    if not is_explicit:
        file.add_index(address, leads=leads)


def _read_entry(file: DependencyFile, entry: str, sources: dict[Any, list[dict[str, Any]]]) -> None:
    if entry.startswith("-e"):
        read_location(file, entry.removeprefix("-e").strip())
        return
    wanted = file.parse(entry)
    # Whatever the index has under the same name is not what such a source holds.
    for source in sources.get(wanted.name, [{}]):
        if NOT_AN_INDEX & set(source):
            _read_source(file, wanted.name, source)
        elif "index" in source:
            file.want(entry, origin=file.index_named(source["index"]))
        else:
            file.declared.wanted.append(wanted)


def _read_table(file: DependencyFile, table: dict[str, Any]) -> None:
    """Poetry's and Pipenv's form: a name, and a constraint or a table that holds one."""
    for name, given in table.items():
        for details in _tables(given) if name.lower() != "python" else ():
            named = f"{name}[{','.join(extras)}]" if (extras := details.get("extras")) else name
            if NOT_AN_INDEX & set(details):
                _read_source(file, named, details)
            else:
                origin = file.index_named(details.get("source") or details.get("index"))
                file.want(named + _specifier(details.get("version", "*")), origin=origin)


def _read_source(file: DependencyFile, name: str, source: dict[str, Any]) -> None:
    if file.want_archive(source.get("url") or source.get("file") or source.get("path", "")):
        return
    if {"path", "workspace"} & set(source):
        file.want_folder(name.partition("[")[0], source.get("path", ""))
    else:
        file.want(name, elsewhere=True)


def _tables(given: Any) -> list[dict[str, Any]]:
    listed = given if isinstance(given, list) else [given]
    return [{"version": each} if isinstance(each, str) else each for each in listed]


def _specifier(constraint: str) -> str:
    """Poetry's constraints as PEP 440 has them. Of alternatives, the last is the newest."""
    clauses, newest = [], re.sub(r"\.[xX]\b", ".*", constraint.split("|")[-1])
    for operator, version in re.findall(r"([<>=!~^]*)\s*(\d[\w.*+!-]*)", newest):
        numbers = sortable(version).release
        if operator in ("^", "~"):
            significant = next((at for at, number in enumerate(numbers) if number), len(numbers) - 1)
            raised = significant if operator == "^" else min(1, len(numbers) - 1)
            clauses += [f">={version}", "<" + ".".join(map(str, [*numbers[:raised], numbers[raised] + 1]))]
        else:
            clauses.append(f"{'==' if operator in ('', '=') else operator}{version}")
    return ",".join(clauses)
