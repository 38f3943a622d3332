"""Reading back what the stand-in compiler wrote down."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from stage_runner.contracts.library import Language
from stage_runner.toolchain.llvm import find_llvm
from stage_runner.toolchain.process import run_bounded
from stage_runner.toolchain.sources import language_of

_MARK = re.compile(rb"harrow-(?:step|deferred):([0-9.]+);")


@dataclass(frozen=True)
class Step:
    """One run of the compiler."""

    number: str
    kind: str  # what it made: "object", "library" or "program"
    driver: Language
    directory: Path
    output: Path
    behind: tuple[str, ...]  # the steps that made its inputs
    sources: tuple[Path, ...]
    words: tuple[str, ...]

    def language(self, source: Path) -> Language:
        forced = [after for word, after in zip(self.words, self.words[1:], strict=False) if word == "-x"]
        if "c++" in forced or "-xc++" in self.words:
            return "c++"
        return "c" if language_of(source) is None else "c++" if self.driver == "c++" else language_of(source) or "c"


def read_steps(recording: Path) -> dict[str, Step]:
    steps = {}
    for path in (recording / "steps").iterdir():
        fields = path.read_bytes().decode(errors="replace").split("\0")[:-1]
        if len(fields) < 6:  # its writer was killed
            continue
        kind, driver, directory, output, behind, sources, *words = fields
        cwd = Path(directory).resolve()
        steps[path.name] = Step(
            number=path.name,
            kind=kind,
            driver="c++" if driver == "c++" else "c",
            directory=cwd,
            output=Path(os.path.normpath(cwd / output)),
            behind=_marks(behind.encode()),
            sources=tuple((cwd / source).resolve() for source in sources.splitlines()),
            words=tuple(words),
        )
    return steps


def steps_within(library: Path) -> tuple[str, ...]:
    """The steps whose placeholders went into an archive or a shared library."""
    content = library.read_bytes()
    if content.startswith(b"!<thin>"):
        content = run_bounded([find_llvm().tool("llvm-ar"), "p", library], seconds=60, output_limit=1 << 28).output
    return _marks(content)


def _marks(content: bytes) -> tuple[str, ...]:
    return tuple(dict.fromkeys(number.decode() for number in _MARK.findall(content)))
