"""Running the programs that a stage needs, within the stage's time, with a log of what they said."""

import shlex
import shutil
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from stage_runner.contracts.base import ProblemError
from stage_runner.toolchain.process import OUTPUT_LIMIT, Completed, run_bounded

PACKAGES = {
    "qemu-system-x86_64": "qemu-system-x86",
    "busybox": "busybox-static",
    "readelf": "binutils",
    "apt-get": "apt",
    "apt-cache": "apt",
    "dpkg-deb": "dpkg",
    "xz": "xz-utils",
}
TRIPLET = "x86_64-linux-gnu-"


def find(program: str) -> str:
    if path := shutil.which(program):
        return path
    remedy = f"Run: sudo apt-get install {PACKAGES.get(program, Path(program).name.removeprefix(TRIPLET))}"
    raise ProblemError("missing_tool", f"Live patching needs {program}, which is not installed.", remedy)


@dataclass
class Programs:
    deadline: float
    cores: int = 1
    log: list[str] = field(default_factory=list)

    @classmethod
    def within(cls, seconds: float, cores: int = 1) -> "Programs":
        return cls(time.monotonic() + seconds, cores)

    @property
    def seconds_left(self) -> float:
        return self.deadline - time.monotonic()

    def run(
        self,
        command: Sequence[str | Path],
        *,
        cwd: Path | None = None,
        env: Mapping[str, str] | None = None,
        data: bool = False,
    ) -> Completed:
        """With `data`, the output is kept whole, and out of the log."""
        find(str(command[0]))
        environment = {"LC_ALL": "C", "MAKEFLAGS": "", **(env or {})}
        limit = 1 << 30 if data else OUTPUT_LIMIT
        done = run_bounded(command, seconds=self.seconds_left, cwd=cwd, env=environment, output_limit=limit)
        self.log.append(f"$ {shlex.join(map(str, command))}\n{'' if data else done.text}")
        if done.timed_out:
            raise ProblemError("out_of_time", f"Time ran out in {Path(command[0]).name}.", "Raise --time.")
        return done

    def require(
        self, code: str, command: Sequence[str | Path], *, cwd: Path | None = None, env: Mapping[str, str] | None = None
    ) -> str:
        """For a program that fails only when the environment is at fault."""
        done = self.run(command, cwd=cwd, env=env)
        if not done.ok:
            raise ProblemError(code, f"{Path(command[0]).name} failed: {last_lines(done.text)}")
        return done.text


def last_lines(text: str, count: int = 4) -> str:
    return " | ".join(line.strip()[:300] for line in text.strip().splitlines()[-count:]) or "it printed nothing"
