"""The files that a configuration compiles, into what and how, as kbuild itself tells it."""

import os
import shlex
import tempfile
from dataclasses import dataclass
from pathlib import Path

from stage_runner.contracts.base import ProblemError
from stage_runner.contracts.livepatch import VMLINUX
from stage_runner.livepatch.kernel.files import Kernel
from stage_runner.livepatch.programs import Programs, last_lines

MARK = "harrow-unit|"
TREE = "@tree@"  # stands for the source tree, which is elsewhere in a sandbox and for the patched files


@dataclass(frozen=True)
class Unit:
    """One source file, compiled into one kernel object."""

    source: str
    object: str  # vmlinux, or a module's name
    objtool: str  # its arguments; empty where it is not run
    command: str

    def compiler(self, tree: Path) -> list[str]:
        words = [word for word in shlex.split(self.command) if not word.startswith("-Wp,-M")]
        return [word.replace(TREE, str(tree)) for word in words]


def list_units(kernel: Kernel, programs: Programs) -> list[Unit]:
    with tempfile.TemporaryDirectory() as scratch:
        done = programs.run(
            ["make", "--silent", "--file", kernel.source / "Makefile", "harrow-units", "may-sync-config="],
            cwd=kernel.writable_build(Path(scratch, "build")),
            env={"MAKEFILES": str(Path(__file__).with_name("units.mk"))},
            data=True,
        )
    units = []
    for line in done.text.splitlines():
        if line.startswith(MARK):
            source, modules, objtool, command = line.replace(str(kernel.source), TREE).split("|", 4)[1:]
            units += [
                Unit(os.path.normpath(source.removeprefix(f"{TREE}/")), name, objtool.strip(), command)
                for name in modules.replace("-", "_").replace(":", " ").split() or [VMLINUX]
            ]
    if not any(unit.source == "kernel/fork.c" for unit in units):
        raise ProblemError("bad_kernel", f"The kernel's Makefile cannot list its objects: {last_lines(done.text)}")
    return units
