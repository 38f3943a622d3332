"""What changed between two releases, and where that code is in a third."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

from stage_runner.reachability.flow.program import Package, SourceFile
from stage_runner.reachability.locating.outline import WORD, Definition, outline
from stage_runner.reachability.project import is_test

MAX_HOPS = 4


@dataclass(eq=False)
class Change:
    definition: Definition  # in the older release, unless it was added
    verb: str
    lines: list[str]  # those that only one side has


@cache
def changes(before: Package, after: Package) -> list[Change]:
    found = []
    for name, source in before.files.items():
        newer = after.files.get(name)
        if is_test(name) or (newer and newer.content() == source.content()):
            continue
        old, new = outline(source), outline(newer) if newer else {}
        for key, definition in old.items():
            if key not in new:
                if definition.kind == "variable" and not definition.owner:
                    continue  # whatever used it has changed too
                if any(each.meaning == definition.meaning for each in counterparts(definition, after)):
                    continue  # it only moved
                found.append(Change(definition, "removed", definition.meaning))
            elif definition.text != new[key].text and definition.meaning != new[key].meaning:
                lines = set(definition.meaning) ^ set(new[key].meaning)
                found.append(Change(definition, "changed", sorted(lines)))
        found += [Change(each, "added", each.meaning) for key, each in new.items() if key not in old]
    return _without_helpers(found, before)


def _without_helpers(found: list[Change], before: Package) -> list[Change]:
    """What a fix adds belongs to the changed code that uses it. A new method that nothing calls changes its class."""
    kept = [change for change in found if change.verb != "added"]
    users = {each: set(WORD.findall(" ".join(each.lines))) for each in kept}
    for added in (change for change in found if change.verb == "added"):
        definition = added.definition
        using = [each for each, words in users.items() if definition.short_name in words]
        if definition.short_name and using:
            for each in using:
                each.lines = [*each.lines, *added.lines]
                users[each] |= definition.mentions
        elif definition.owner in outline(before.files[definition.source.file]) or definition.kind == "statement":
            kept.append(added)
    return kept


def changed_data_files(before: Package, after: Package) -> list[str]:
    return [
        name for name, checksum in before.release.other_files.items() if after.release.other_files.get(name) != checksum
    ]


@cache
def _content(source: SourceFile) -> bytes:
    return b"" if is_test(source.file) else source.content()


def files_with(package: Package, text: str) -> list[SourceFile]:
    return [source for source in package.files.values() if text.encode() in _content(source)]


@cache
def _definers(package: Package) -> dict[str, list[SourceFile]]:
    index: dict[str, list[SourceFile]] = {}
    for source in package.files.values():
        for name in set(re.findall(rb"\n[ \t]*(?:def|class|async def) (\w+)", b"\n" + _content(source))):
            index.setdefault(name.decode(), []).append(source)
    return index


def defined_as(package: Package, name: str, most_files: int = 6) -> list[Definition]:
    """The functions and classes of that name. None of a name so common that it tells nothing."""
    sources = _definers(package).get(name, [])
    found = [each for source in sources if len(sources) <= most_files for each in outline(source).values()]
    return [each for each in found if each.short_name == name and each.kind in ("function", "class")]


def counterparts(definition: Definition, installed: Package) -> list[Definition]:
    """The same definition in the installed release, where it may be in another file or class."""
    source = installed.files.get(definition.source.file)
    if source and (same := outline(source).get(definition.name)):
        return [same]
    namesakes = defined_as(installed, definition.short_name)
    return [each for each in namesakes if each.name == definition.name] or [
        each for each in namesakes if each.source is source and not each.short_name.startswith("__")
    ]


def affected_code(change: Change, installed: Package) -> list[Definition]:
    """The functions and classes of the installed release that behave differently for this change."""
    definition = change.definition
    source = installed.files.get(definition.source.file)
    if definition.kind in ("function", "class") and change.verb != "added":
        return counterparts(definition, installed)
    if source is None:
        return []
    own = outline(source)
    if definition.owner:
        return [own[definition.owner]] if definition.owner in own else []
    if definition.kind == "variable":
        return list(_users(own[definition.name], installed, set())) if definition.name in own else []
    # A statement that registers something: what it registers, as opposed to the function that does the registering.
    calls = [each for each in ast.walk(definition.nodes[0]) if isinstance(each, ast.Call)]
    given = {
        ast.unparse(each) for call in calls for each in (*call.args, *(keyword.value for keyword in call.keywords))
    }
    return [own[name] for name in sorted(given) if name in own and own[name].kind in ("function", "class")]


def _users(variable: Definition, package: Package, seen: set[Definition]) -> Iterator[Definition]:
    seen.add(variable)
    name, module = variable.short_name, variable.source.module.rpartition(".")[2]
    for source in files_with(package, name):
        if source is not variable.source and module.encode() not in _content(source):
            continue
        definitions = outline(source)
        for user in definitions.values():
            if user in seen or name not in user.text or name not in user.mentions:
                continue
            if user.kind in ("function", "class"):
                yield user
            elif user.owner:
                yield definitions[user.owner]
            elif user.kind == "variable":
                yield from _users(user, package, seen)


def readers_of(file: str, package: Package) -> list[Definition]:
    name = file.rpartition("/")[2]
    found = [each for source in files_with(package, name) for each in outline(source).values() if name in each.text]
    direct = [each for each in found if each.kind == "function"]
    return direct + [
        user for each in found if each.kind == "variable" and not each.owner for user in _users(each, package, set())
    ]


def used_by(starts: list[Definition], package: Package) -> set[Definition]:
    """What these functions may call, going by names alone, within a few steps."""
    reached, frontier = set(starts), [each for each in starts if each.kind == "function"]
    for _ in range(MAX_HOPS):
        names = {name for each in frontier for name in re.findall(r"(\w+)\(", "\n".join(each.meaning[1:]))}
        frontier = [each for name in sorted(names) for each in defined_as(package, name, 2) if each not in reached]
        reached.update(frontier)
    return reached
