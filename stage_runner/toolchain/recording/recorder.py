"""Running a repository's build commands with every compiler replaced by the stand-in."""

import logging
import os
import shlex
import shutil
import sys
import sysconfig
from collections.abc import Sequence
from pathlib import Path

from stage_runner.context import StageContext
from stage_runner.contracts.base import ProblemError
from stage_runner.toolchain.diagnosis import BuildFailure, last_lines
from stage_runner.toolchain.llvm import find_llvm
from stage_runner.toolchain.process import Completed, run_bounded
from stage_runner.toolchain.tree import COPY_TIME, TREE, remove_tree

log = logging.getLogger(__name__)

_MULTIARCH = sysconfig.get_config_var("MULTIARCH") or ""
_COMPILERS = ("cc", "c++", "gcc", "g++", "clang", "clang++")
_COMPILER_NAMES = (
    *_COMPILERS,
    *("c89", "c99"),
    *(f"{_MULTIARCH}-{name}" for name in ("gcc", "g++")),
    *(f"{name}-{version}" for name in _COMPILERS[2:] for version in range(5, 26)),
)
_INHERITED_SETTINGS = ("MAKEFLAGS", "MFLAGS", "MAKELEVEL", "CFLAGS", "CXXFLAGS", "CPPFLAGS", "LDFLAGS", "DESTDIR")


class Recorder:
    """One attempt at a build, in a fresh copy of the source."""

    def __init__(self, context: StageContext) -> None:
        self.context = context
        self.root = context.folder.root.resolve()
        self.tree = self.root / TREE
        self.recording = self.root / "work" / "recording"
        self.cores = context.request.cores
        self.commands: list[str] = []
        self.transcript = ""
        remove_tree(self.recording)

    def configure(self, command: Sequence[str | Path], cwd: Path, **variables: str) -> Completed:
        """Run a command whose every compilation is a probe."""
        return self._run(command, cwd, variables | {"HARROW_RECORDING": ""})

    def build(self, command: Sequence[str | Path], cwd: Path) -> Completed:
        return self._run(command, cwd, {"HARROW_RECORDING": str(self.recording)})

    def inspect(self, command: Sequence[str | Path], cwd: Path) -> str:
        """The output of a command that is no part of the build, and whose failure explains nothing."""
        commands, transcript = list(self.commands), self.transcript
        text = self.build(command, cwd).text
        self.commands, self.transcript = commands, transcript
        return text

    def require(self, result: Completed, *made: Path) -> None:
        if not result.ok or not all(path.is_file() for path in made):
            raise BuildFailure(f"`{self.commands[-1].partition(' -')[0]}` failed", self.transcript)

    def _run(self, command: Sequence[str | Path], cwd: Path, variables: dict[str, str]) -> Completed:
        if not self.recording.exists():
            self._install()
        environment = self._environment() | variables | {"PWD": str(cwd)}
        shown = shlex.join(str(word).replace(f"{self.root}/", "") for word in command)
        self.commands.append(shown)
        log.info("%s$ %s", cwd.relative_to(self.root), shown)
        unset = [word for name in _INHERITED_SETTINGS for word in ("-u", name)]
        # A second is kept back, so that the stage can still say which command hung.
        result = run_bounded(["env", *unset, *command], cwd=cwd, env=environment, seconds=self.context.seconds_left - 1)
        self.transcript += result.text
        log.info("%s\n(exit status %d, %.1f s)", last_lines(result.text, 40), result.exit_code, result.wall_seconds)
        if result.timed_out:
            raise ProblemError(
                "build_timeout",
                f"The build did not end: `{shown}` was stopped after {result.wall_seconds:.0f} s.\n"
                + last_lines(result.text, 10),
                "Raise --time if the build is only slow, or give a --build-command that builds just the library.",
            )
        return result

    def _install(self) -> None:
        programs = self.recording / "bin"
        programs.mkdir(parents=True)
        (self.recording / "steps").mkdir()
        (self.recording / "sources").mkdir()
        (self.recording / "copied").touch()
        os.utime(self.recording / "copied", (COPY_TIME, COPY_TIME))
        shutil.copyfile(Path(__file__).with_name("compiler.sh"), programs / "compiler.sh")
        (programs / "compiler.sh").chmod(0o755)
        for name in _COMPILER_NAMES:
            (programs / name).symlink_to("compiler.sh")
        for name, body in {"strip": ":", "ccache": 'case $1 in -*) ;; *) exec "$@" ;; esac'}.items():
            (programs / name).write_text(f"#!/bin/sh\n{body}\n")
            (programs / name).chmod(0o755)
        run_bounded([find_llvm().cc, "-c", "-xc", os.devnull, "-o", self.recording / "empty.o"], seconds=60)

    def _environment(self) -> dict[str, str]:
        llvm = find_llvm()
        path = [str(self.recording / "bin"), os.environ.get("PATH", os.defpath)]
        environment = {
            "CC": "cc",
            "CXX": "c++",
            "LC_ALL": "C.UTF-8",
            "ASAN_OPTIONS": "detect_leaks=0",  # or a build's own sanitizers fail its probes where ptrace is denied
            "GIT_CEILING_DIRECTORIES": str(self.tree.parent),
            "PYTHONPATH": str(Path(__file__).parents[3]),
            "HARROW_PYTHON": sys.executable,
            "HARROW_TASK": str(self.root),
            "HARROW_LLVM": str(llvm.cc.parent),
            "HARROW_LLD": str(llvm.tool("ld.lld")),
            "HARROW_AR": str(llvm.tool("llvm-ar")),
        }
        if prefix := self.context.request.spec.dependency_prefix:
            libraries = library_folders(prefix)
            path.insert(1, f"{prefix}/bin")
            environment |= {
                "CMAKE_PREFIX_PATH": prefix,
                "CPATH": f"{prefix}/include",
                "LIBRARY_PATH": ":".join(libraries),
                "LD_LIBRARY_PATH": ":".join(libraries),
                "PKG_CONFIG_PATH": ":".join(f"{folder}/pkgconfig" for folder in (*libraries, f"{prefix}/share")),
                "ACLOCAL_PATH": f"{prefix}/share/aclocal",
            }
        return environment | {"PATH": ":".join(path)}


def library_folders(prefix: str) -> list[str]:
    folders = dict.fromkeys(Path(prefix, name) for name in ("lib", "lib64", f"lib/{_MULTIARCH}"))
    return [str(folder) for folder in folders if folder.is_dir()]
