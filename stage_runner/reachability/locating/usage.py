"""Finding code in a release by its name, and the code that depends on it."""

import re
from collections.abc import Iterator
from functools import cache

from stage_runner.reachability.flow.program import Package, SourceFile
from stage_runner.reachability.locating.outline import Definition, outline
from stage_runner.reachability.project import is_test

MAX_HOPS = 4


@cache
def _content(source: SourceFile) -> bytes:
    return b"" if is_test(source.file) else source.content()


def files_with(package: Package, text: str) -> list[SourceFile]:
    return [source for source in package.files.values() if text.encode() in _content(source)]


@cache
def definers(package: Package) -> dict[str, list[SourceFile]]:
    index: dict[str, list[SourceFile]] = {}
    for source in package.files.values():
        for name in set(re.findall(rb"\n[ \t]*(?:def|class|async def) (\w+)", b"\n" + _content(source))):
            index.setdefault(name.decode(), []).append(source)
    return index


def defined_as(package: Package, name: str, most_files: int = 6) -> list[Definition]:
    """The functions and classes of that name. None of a name so common that it tells nothing."""
    sources = definers(package).get(name, [])
    found = [each for source in sources if len(sources) <= most_files for each in outline(source).values()]
    return [each for each in found if each.short_name == name and each.kind in ("function", "class")]


def counterparts(definition: Definition, installed: Package) -> list[Definition]:
    """The same definition in the installed release, where it may be in another file or class."""
    source = installed.files.get(definition.source.file)
    if source and (same := outline(source).get(definition.name)) and same.kind != "import":
        return [same]
    namesakes = defined_as(installed, definition.short_name)
    return [each for each in namesakes if each.name == definition.name] or [
        each for each in namesakes if each.source is source and not each.short_name.startswith("__")
    ]


def users_of(variable: Definition, package: Package, seen: set[Definition]) -> Iterator[Definition]:
    """Of a class's variable, the class itself: its ancestors' methods and its subclasses' may read it too."""
    seen.add(variable)
    if variable.owner:
        yield outline(variable.source)[variable.owner]
        return
    name, module = variable.short_name, variable.source.module.rpartition(".")[2]
    for source in [variable.source] if variable.kind == "import" else files_with(package, name):
        if source is not variable.source and module.encode() not in _content(source):
            continue
        for user in outline(source).values():
            if user in seen or name not in user.text or name not in user.mentions:
                continue
            if user.kind in ("function", "class"):
                yield user
            elif user.kind == "variable":
                if not user.owner and not user.name.startswith("_") and "(" in user.meaning[0]:
                    yield user  # an object that the package offers ready made
                yield from users_of(user, package, seen)


def readers_of(file: str, package: Package) -> list[Definition]:
    name = file.rpartition("/")[2]
    found = [each for source in files_with(package, name) for each in outline(source).values() if name in each.text]
    direct = [each for each in found if each.kind == "function"]
    return direct + [
        user for each in found if each.kind == "variable" and not each.owner for user in users_of(each, package, set())
    ]


def used_by(starts: list[Definition], package: Package) -> dict[Definition, int]:
    """What these functions may call, going by names alone, and in how few steps."""
    reached, frontier = dict.fromkeys(starts, 0), [each for each in starts if each.kind == "function"]
    for hops in range(1, MAX_HOPS + 1):
        names = {name for each in frontier for name in re.findall(r"(\w+)\(", "\n".join(each.meaning[1:]))}
        frontier = [each for name in sorted(names) for each in defined_as(package, name, 2) if each not in reached]
        reached |= dict.fromkeys(frontier, hops)
    return reached
