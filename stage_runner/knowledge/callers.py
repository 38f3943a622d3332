"""Who calls a function, and who calls those. By name, so calls through pointers show where the address is taken."""

import re
from collections.abc import Callable, Iterator
from itertools import islice

from stage_runner.contracts.function import CallSite
from stage_runner.knowledge.lexing import items_at
from stage_runner.knowledge.outline import Definition
from stage_runner.knowledge.source_index import SourceIndex
from stage_runner.toolchain.sources import language_of

MAX_DEPTH = 4
MAX_FILES = 40  # for the function itself; fewer at each step up
MAX_SITES = 200
MAX_ARGUMENT_CHARACTERS = 120

# Whether the name at that line and column is the function, where a compiler can tell.
Confirm = Callable[[str, int, int], bool]


def find_callers(
    index: SourceIndex, function: Definition, confirm: Confirm | None = None, depth: int = MAX_DEPTH
) -> tuple[list[CallSite], bool]:
    """The sites, the nearest first, and whether all that call the function itself are among them."""
    sites: list[CallSite] = []
    seen, layer, complete = {(function.file, function.name)}, [function], True
    for step in range(depth):
        following = []
        for callee in layer:
            if len(sites) >= MAX_SITES:
                break
            files, most = _files_that_may_call(index, callee), MAX_FILES >> 2 * step or 1
            found = [each for file in files[:most] for each in _sites(index, file, callee, None if step else confirm)]
            complete &= step > 0 or (len(files) <= most and len(found) <= MAX_SITES)
            for caller, site in found[: MAX_SITES - len(sites)]:
                sites.append(site)
                if (caller.file, caller.name) not in seen and caller.name != "main":
                    seen.add((caller.file, caller.name))
                    following.append(caller)
        layer = following
    return sites, complete


def _files_that_may_call(index: SourceIndex, callee: Definition) -> list[str]:
    is_local = callee.is_static or callee.kind == "macro"
    if is_local and language_of(callee.file) == "c":
        return [callee.file]
    files = index.mentions.files_with(name := callee.short_name.lstrip("~"))
    files.sort(key=lambda file: (file != callee.file, index.remoteness(file, callee.file)))
    return list(islice((file for file in files if name in index.text(file)), MAX_FILES + 1))


def _sites(
    index: SourceIndex, file: str, callee: Definition, confirm: Confirm | None
) -> Iterator[tuple[Definition, CallSite]]:
    name = callee.short_name
    if name not in index.text(file):
        return
    definitions = index.outline(file).definitions
    namesakes = (each for each in definitions if each.name == callee.name and each.kind == "function")
    if file != callee.file and any(each.is_static for each in namesakes):
        return
    is_member = index.outline(callee.file).language == "c++"
    pattern = re.compile(rf"(?<!\w){'' if is_member else '(?<![.>])'}{re.escape(name)}\b\s*(\()?")
    for caller in definitions:
        if caller.kind in ("prototype", "type") or name not in caller.text:
            continue
        start = len(caller.head) if caller.kind == "function" else caller.code.find(caller.short_name) + 1
        for found in pattern.finditer(caller.code, start):
            line = caller.line + caller.code.count("\n", 0, found.start())
            before = caller.code.rfind("\n", 0, found.start())
            if (
                confirm
                and caller.kind == "function"
                and before >= 0
                and not confirm(file, line, found.start() - before)
            ):
                continue
            listed = items_at(caller.text, caller.code, found.end() - 1) if found[1] else None
            arguments = listed and [each[:MAX_ARGUMENT_CHARACTERS] for each in listed]
            yield caller, CallSite(caller=caller.name, file=file, line=line, callee=callee.name, arguments=arguments)
