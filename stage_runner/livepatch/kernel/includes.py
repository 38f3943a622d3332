"""Which files include which. It ignores conditions, so it may name too many and never too few."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

INCLUDE = re.compile(rb'#[ \t]*include[ \t]*([<"])([^>"\n]+)')
NOT_KERNEL = re.compile(r"(Documentation|tools|scripts|\.git|arch/(?!x86(/|$))[^/]+|arch/x86/um)(/|$)")


def find_includers(tree: Path, sources: Iterable[str]) -> dict[str, list[str]]:
    """For every file that these sources include, directly or not."""
    by_name = _files_by_name(tree)
    includers: dict[str, list[str]] = defaultdict(list)
    pending = [source for source in set(sources) if (tree / source).is_file()]
    seen = set(pending)
    while pending:
        file = pending.pop()
        for quote, written in set(INCLUDE.findall((tree / file).read_bytes())):
            for included in _meanings(file, os.fsdecode(written), quote == b'"', by_name):
                includers[included].append(file)
                if included not in seen:
                    seen.add(included)
                    pending.append(included)
    return includers


def _files_by_name(tree: Path) -> dict[str, list[str]]:
    by_name = defaultdict(list)
    for parent, folders, names in os.walk(tree):
        prefix = f"{os.path.relpath(parent, tree)}/".removeprefix("./")
        folders[:] = [folder for folder in folders if not NOT_KERNEL.match(prefix + folder)]
        for name in names:
            by_name[name].append(prefix + name)
    return by_name


def _meanings(includer: str, written: str, quoted: bool, by_name: dict[str, list[str]]) -> list[str]:
    candidates = by_name.get(written.rpartition("/")[2], [])
    if quoted and (beside := os.path.normpath(f"{includer}/../{written}")) in candidates:
        return [beside]
    tail = "/" + os.path.normpath(written).rpartition("../")[2]
    # The build generates asm/x.h from asm-generic/x.h where the architecture has none.
    tails = (tail, tail.replace("/asm/", "/asm-generic/"))
    return [candidate for candidate in candidates if f"/{candidate}".endswith(tails)]
