"""Large dependencies that cannot lead to a vulnerable one are not followed, just as the standard library is not."""

import re
from collections.abc import Collection

from stage_runner.reachability.flow.program import Package
from stage_runner.reachability.project import is_test

LARGE_BYTES = 400_000
LARGE_PROGRAM_FILES = 400  # in a smaller program, following everything costs little
HOST = 5  # how many times larger than a plug-in its framework is
MENTION = re.compile(rb"""import ([\w, .]+)|from (\w+)[\w.]* import|["'](\w+)(?:[.:]\w[\w.:]*["']|["']\))""")


def bystanders(packages: Collection[Package], vulnerable: set[str]) -> set[str]:
    """Those that neither import a vulnerable package nor name it or its kind of plug-in, directly or through others."""
    if sum(len(package.files) for package in packages) < LARGE_PROGRAM_FILES:
        return set()
    owners = {top.encode(): package.name for package in packages for top in package.release.imports}
    mentioned_by: dict[str, set[str]] = {package.name: set() for package in packages}
    plug_ins = [
        (group, each.name) for each in packages if each.name in vulnerable for group in each.release.entry_points
    ]
    large = set()
    for package in (each for each in packages if each.name not in vulnerable):
        code = b"\n".join(source.content() for name, source in package.files.items() if not is_test(name))
        if len(code) > LARGE_BYTES:
            large.add(package.name)
        for group, owner in plug_ins:
            if not group.endswith("_scripts") and group.encode() in code:
                mentioned_by[owner].add(package.name)
        for groups in set(MENTION.findall(code)):
            for word in re.findall(rb"(?<![\w.])\w+", b" ".join(groups)):
                if word in owners:
                    mentioned_by[owners[word]].add(package.name)
    relevant, pending = set(vulnerable), list(vulnerable)
    while pending:
        pending += (users := mentioned_by.get(pending.pop(), set()) - relevant)
        relevant |= users
    # A framework calls its plug-ins, and the project names them to it.
    by_name = {package.name: package for package in packages}
    plugged = (by_name[name] for name in vulnerable if name in by_name)
    hosts = {
        name for each in plugged for name in each.required & large if len(by_name[name].files) > HOST * len(each.files)
    }
    return large - relevant - hosts
