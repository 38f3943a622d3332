"""Where a kernel's parts lie, for a Debian release in the cache and for a source tree alike."""

import os
import re
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from stage_runner.contracts.base import ProblemError
from stage_runner.contracts.folder import TaskFolder
from stage_runner.contracts.livepatch import KernelFacts, LivepatchFolder
from stage_runner.contracts.task import TaskSpec

INDEX = "index-1"  # the number is the version of its format
GENERATED = "generated"  # in the index
PACKAGE_VERSION = "package-version"
MODULE_FILE = re.compile(r"(.+)\.ko(\.(xz|gz|zst))?")
BUILD_OUTPUT = [".config", "Module.symvers", "include/config/auto.conf", "include/generated/utsrelease.h"]
# What kbuild reads from a build's output, besides the objects.
PREPARED = [".config", ".kernelvariables", "Module.symvers", "include", "scripts", "tools"]
PREPARED_X86 = ["arch/x86/include", "arch/x86/module.lds"]


@dataclass(frozen=True)
class Kernel:
    source: Path
    build: Path
    image: Path
    modules: Path
    index: Path  # what `index-kernel` writes
    vmlinux: Path | None = None
    package_version: str | None = None

    @classmethod
    def of(cls, spec: TaskSpec, folder: TaskFolder) -> "Kernel":
        assert spec.kernel
        if spec.is_debian_kernel:
            cached = cls.in_cache(LivepatchFolder(folder.root).kernel_cache / spec.kernel)
            return replace(cached, vmlinux=Path(spec.vmlinux) if spec.vmlinux else None)
        source = Path(spec.kernel)
        build = Path(spec.kernel_build or source)
        modules = Path(spec.kernel_modules or build)
        usual = [build / "arch/x86/boot/bzImage", modules / "vmlinuz"]
        image = Path(spec.kernel_image or next((path for path in usual if path.is_file()), usual[0]))
        vmlinux = Path(spec.vmlinux or build / "vmlinux")
        return cls(source, build, image, modules, folder.work / INDEX, vmlinux if vmlinux.is_file() else None)

    @classmethod
    def in_cache(cls, root: Path) -> "Kernel":
        build, image, modules = ((root / name).resolve() for name in ("build", "vmlinuz", "modules"))
        return cls(root / "source", build, image, modules, root / INDEX, None, (root / PACKAGE_VERSION).read_text())

    def check(self) -> None:
        if not (self.source / "Kbuild").is_file() or not (self.source / "kernel/fork.c").is_file():
            raise ProblemError("bad_kernel", f"{self.source} is not the top of a whole Linux source tree.")
        if missing := [name for name in BUILD_OUTPUT if not (self.build / name).is_file()]:
            remedy = "Name the build's output, or the unpacked kernel-devel package, with --kernel-build."
            raise ProblemError("bad_kernel", f"{self.build} lacks {', '.join(missing)}.", remedy)
        if not self.image.is_file():
            raise ProblemError("bad_kernel", f"There is no kernel image at {self.image}.", "Use --kernel-image.")
        for option in ("CONFIG_X86_64", "CONFIG_LIVEPATCH"):
            if option not in self.config:
                remedy = "Harrow patches x86-64 kernels that were built with CONFIG_LIVEPATCH=y."
                raise ProblemError("bad_kernel", f"The kernel was built without {option}.", remedy)

    @cached_property
    def config(self) -> dict[str, str]:
        return dict(re.findall(r"^(CONFIG_\w+)=(.*)", _text(self.build / ".config"), re.MULTILINE))

    @cached_property
    def version(self) -> tuple[int, ...]:
        makefile = _text(self.source / "Makefile")
        return tuple(map(int, re.findall(r"^(?:VERSION|PATCHLEVEL|SUBLEVEL) = (\d+)", makefile, re.MULTILINE)))

    @cached_property
    def facts(self) -> KernelFacts:
        release = _text(self.build / "include/generated/utsrelease.h").split('"')[1]
        version = ".".join(map(str, self.version))
        return KernelFacts(release=release, version=version, package_version=self.package_version)

    @cached_property
    def module_files(self) -> dict[str, Path]:
        return {
            found[1].replace("-", "_"): Path(parent, name)
            for parent, _, names in os.walk(self.modules)
            for name in names
            if (found := MODULE_FILE.fullmatch(name))
        }

    def writable_build(self, folder: Path) -> Path:
        """Kbuild tries compiler options in its output folder, and silently drops them all if that is read-only."""
        (folder / "arch/x86").mkdir(parents=True)
        for name in PREPARED + PREPARED_X86:
            if (self.build / name).exists():
                (folder / name).symlink_to(self.build / name)
        return folder


def _text(path: Path) -> str:
    return path.read_text(errors="replace")
