"""What changed between two releases, and where that code is in a third."""

import ast
from collections import Counter
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Literal

from stage_runner.reachability.flow.foreign import COMMON_ATTRIBUTES
from stage_runner.reachability.flow.program import Package
from stage_runner.reachability.locating.outline import Definition, outline
from stage_runner.reachability.locating.usage import counterparts, definers, users_of
from stage_runner.reachability.project import is_test


@dataclass(eq=False)
class Change:
    definition: Definition  # in the older release, unless it was added
    verb: Literal["changed", "added", "removed"]
    gained: Counter[str] = field(default_factory=Counter)  # of its substance
    lost: Counter[str] = field(default_factory=Counter)
    written: list[str] = field(default_factory=list)  # its new lines, with comments

    @classmethod
    def between(cls, old: Definition, new: Definition) -> "Change":
        earlier = set(old.written)
        written = [line for line in new.written if line not in earlier]
        return cls(old, "changed", new.substance - old.substance, old.substance - new.substance, written)

    @cached_property
    def novelties(self) -> set[str]:
        """The names and constants that it did not have before, but for messages."""
        had = () if self.verb == "added" else self.definition.substance
        return {token for token in self.gained if token not in had and token[0] != "<" and len(token.split()) < 3}


@cache
def changes(before: Package, after: Package) -> list[Change]:
    found, additions = [], []
    for name, source in before.files.items():
        newer = after.files.get(name)
        if is_test(name) or (newer and newer.content() == source.content()):
            continue
        old, new = outline(source), outline(newer) if newer else {}
        for key, definition in old.items():
            if key in new:
                if _differ(definition, new[key], before):
                    found.append(Change.between(definition, new[key]))
            elif definition.kind not in ("variable", "import") or definition.owner:  # else its users have changed too
                found += _gone(definition, after)
        additions += [each for key, each in new.items() if key not in old and each.kind != "import"]
    in_new_files = [
        each
        for name, source in after.files.items()
        if name not in before.files and not is_test(name)
        for each in outline(source).values()
        if each.kind != "import"
    ]
    unused = _lend_to_users([*additions, *in_new_files], found, before)
    # A new method that nothing calls changes its class.
    return found + [
        Change(each, "added", each.substance, written=each.written)
        for each in additions
        if each in unused and (each.kind == "statement" or _alters_its_class(each, before))
    ]


def _alters_its_class(added: Definition, before: Package) -> bool:
    """In a class without bases, a new plain method overrides nothing."""
    owner = outline(before.files[added.source.file]).get(added.owner)
    is_plain = added.kind == "function" and not added.short_name.startswith("__")
    return owner is not None and bool(owner.meaning or not is_plain)


def _differ(old: Definition, new: Definition, package: Package) -> bool:
    if old.text == new.text or old.meaning == new.meaning:
        return False
    if new.kind == "import":  # it counts where a name now comes from another library
        imports = [ast.unparse(each) for each in new.nodes if isinstance(each, ast.Import | ast.ImportFrom)]
        is_own = any(line.split()[1].partition(".")[0] in ("", *package.release.imports) for line in imports)
        return old.kind == "import" and not is_own and bool(new.substance - old.substance)
    return old.kind != "import"


def _gone(definition: Definition, after: Package) -> list[Change]:
    moved = counterparts(definition, after)
    if any(each.meaning == definition.meaning for each in moved):
        return []
    return [Change.between(definition, moved[0]) if moved else Change(definition, "removed", lost=definition.substance)]


def _lend_to_users(additions: list[Definition], found: list[Change], before: Package) -> set[Definition]:
    """What a fix adds belongs to the changed code that uses it. Gives the rest."""
    by_name: dict[str, list[Definition]] = {}
    for each in additions:
        if each.short_name not in definers(before) and each.short_name not in COMMON_ATTRIBUTES:
            by_name.setdefault(each.short_name, []).append(each)
    unused = set(additions)
    for change in found:
        names = set(change.gained)
        for _ in range(2):
            helpers = [each for name in sorted(names) for each in by_name.get(name, ()) if len(by_name[name]) < 4]
            names = {name for each in helpers for name in each.substance} - set(change.gained)
            for helper in helpers:
                change.gained += helper.substance
                change.written += helper.written
            unused.difference_update(helpers)
    return unused


def changed_data_files(before: Package, after: Package) -> list[str]:
    return [
        name for name, checksum in before.release.other_files.items() if after.release.other_files.get(name) != checksum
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
    if definition.kind in ("variable", "import") and definition.name in own:
        return list(users_of(own[definition.name], installed, set()))
    if definition.owner:
        return [owner] if (owner := own.get(definition.owner)) else []
    if definition.kind != "statement":
        return []
    # A statement that registers something: what it registers, as opposed to the function that does the registering.
    calls = [each for each in ast.walk(definition.nodes[0]) if isinstance(each, ast.Call)]
    given = {
        ast.unparse(each) for call in calls for each in (*call.args, *(keyword.value for keyword in call.keywords))
    }
    return [own[name] for name in sorted(given) if name in own and own[name].kind in ("function", "class")]
