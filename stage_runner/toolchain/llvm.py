"""One LLVM installation, so that compiler, runtimes, coverage tools and symbolizer agree."""

import re
import shutil
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from stage_runner.contracts.base import ProblemError
from stage_runner.contracts.library import Language
from stage_runner.toolchain.process import run_bounded

PREFERRED_VERSION = 19  # that of the libclang bindings
OLDEST_VERSION = 18  # before it, ASan dies at random under high ASLR entropy


def install_remedy(version: int = PREFERRED_VERSION) -> str:
    packages = f"clang-{version} lld-{version} llvm-{version} libclang-rt-{version}-dev libclang-{version}-dev"
    return f"Run: sudo apt-get install {packages}"


@dataclass(frozen=True)
class Llvm:
    root: Path
    version: int

    @property
    def cc(self) -> Path:
        return self.root / "bin" / "clang"

    @property
    def cxx(self) -> Path:
        return self.root / "bin" / "clang++"

    @property
    def resource_dir(self) -> Path:
        """Holds the compiler's own headers and the sanitizer runtimes."""
        return self.root / "lib" / "clang" / str(self.version)

    @property
    def libclang(self) -> Path:
        for pattern in (f"libclang-{self.version}.so*", "libclang.so*"):
            for path in sorted((self.root / "lib").glob(pattern)):
                if path.exists():
                    return path
        raise ProblemError("toolchain_missing", f"libclang {self.version} is missing.", install_remedy(self.version))

    def compiler(self, language: Language) -> Path:
        return self.cc if language == "c" else self.cxx

    def tool(self, name: str) -> Path:
        """A program of this LLVM, such as `llvm-cov`. One of another version is never used in its place."""
        if (own := self.root / "bin" / name).exists():
            return own
        found = shutil.which(f"{name}-{self.version}") or shutil.which(name)
        if found is None:
            raise ProblemError("toolchain_missing", f"{name} {self.version} is missing.", install_remedy(self.version))
        banner = re.search(r"(\d+)\.\d+\.\d+", run_bounded([found, "--version"], seconds=60).text)
        version = banner[1] if banner else "unknown"
        if version != str(self.version):
            message = f"clang is version {self.version}, but {found} is version {version}."
            raise ProblemError("toolchain_mismatch", message, install_remedy(self.version))
        return Path(found)


@cache
def find_llvm() -> Llvm:
    roots = list(Path("/usr/lib").glob("llvm-*"))
    if on_path := shutil.which("clang"):
        roots.append(Path(on_path).resolve().parents[1])
    return choose_llvm(roots)


def choose_llvm(roots: list[Path]) -> Llvm:
    installed = [
        Llvm(root, int(resources.name.partition(".")[0]))
        for root in roots
        if (root / "bin" / "clang").exists()
        for resources in (root / "lib" / "clang").glob("[0-9]*")
    ]
    if not installed:
        raise ProblemError("toolchain_missing", "clang is not installed.", install_remedy())
    best = max(installed, key=lambda llvm: (llvm.version == PREFERRED_VERSION, llvm.version))
    if best.version < OLDEST_VERSION:
        message = f"clang {best.version} is installed, but Harrow needs {OLDEST_VERSION} or later."
        raise ProblemError("toolchain_too_old", message, install_remedy())
    return best
