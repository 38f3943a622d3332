"""The files that a configuration compiles, into what and how, as kbuild itself tells it."""

import os
import re
import shlex
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

from stage_runner.contracts.base import ProblemError
from stage_runner.contracts.livepatch import VMLINUX
from stage_runner.documents import write_atomically
from stage_runner.livepatch.kernel.files import GENERATED, Kernel
from stage_runner.livepatch.programs import Programs, find, last_lines

UNIT = re.compile(r"harrow-unit\|[^|]+\.[cS]\|")
NEEDS = "harrow-needs "
GENERATORS = ["scripts:scripts/asn1_compiler", "scripts/selinux/genheaders:scripts/selinux/genheaders/genheaders"]
TREE = "@tree@"  # stands for the source tree, which is elsewhere in a sandbox and for the patched files


@dataclass(frozen=True)
class Unit:
    """One source file, compiled into one kernel object."""

    source: str
    object: str  # vmlinux, or a module's name
    objtool: str  # its arguments; empty where it is not run
    command: str

    def compiler(self, kernel: Kernel, tree: Path) -> list[str]:
        words = [word for word in shlex.split(self.command) if not word.startswith("-Wp,-M")]
        folders = [kernel.index / GENERATED / parent for parent in Path(self.source).parents[:-1]]
        return [word.replace(TREE, str(tree)) for word in words] + [f"-I{each}" for each in folders if each.is_dir()]


def list_units(kernel: Kernel, generated: Path, programs: Programs) -> list[Unit]:
    """Leaves in `generated` the headers that they need and that the kernel's build output lacks."""
    with tempfile.TemporaryDirectory() as scratch:
        build = kernel.writable_build(Path(scratch, "build"))
        listing = _make(kernel, build, "harrow-units", programs)
        _generate_headers(kernel, build, listing, generated, programs)
    units = []
    for line in listing.splitlines():
        if UNIT.match(line):
            source, modules, objtool, command = line.replace(str(kernel.source), TREE).split("|", 4)[1:]
            units += [
                Unit(os.path.normpath(source.removeprefix(f"{TREE}/")), name, objtool.strip(), command)
                for name in modules.replace("-", "_").replace(":", " ").split() or [VMLINUX]
            ]
    if not any(unit.source == "kernel/fork.c" for unit in units):
        raise ProblemError("bad_kernel", f"The kernel's Makefile cannot list its objects: {last_lines(listing)}")
    # Without the compiler, kbuild has silently left out every option that it tries first.
    find(units[0].command.split()[0])
    return units


def _make(kernel: Kernel, build: Path, target: str, programs: Programs, **variables: str) -> str:
    command = ["make", "--silent", f"--file={kernel.source}/Makefile", target, "may-sync-config=", "need-compiler=1"]
    environment = {"MAKEFILES": str(Path(__file__).with_name("units.mk")), **variables}
    return programs.run(command, cwd=build, env=environment, data=True).text


def _generate_headers(kernel: Kernel, build: Path, listing: str, generated: Path, programs: Programs) -> None:
    """A distribution ships only the generated headers that modules need, and not SELinux's or ASN.1's own."""
    needs = [line.split()[1:] for line in listing.splitlines() if line.startswith(NEEDS)]
    missing = {name: folder for folder, *names in needs for name in names if not (kernel.build / name).exists()}
    if not missing:
        return
    (build / "scripts").unlink()
    shutil.copytree(kernel.build / "scripts", build / "scripts", ignore_dangling_symlinks=True)
    wanted = [*GENERATORS, *(f"{folder}:{name}" for name, folder in missing.items())]
    programs.log.append(_make(kernel, build, "harrow-generate", programs, HARROW_WANTED=" ".join(wanted)))
    for folder in set(missing.values()):
        for header in (build / folder).glob("*.h"):
            write_atomically(generated / folder / header.name, header.read_bytes())
