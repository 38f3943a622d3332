"""Turning failed attempts at a build into one message that names the cause."""

import re
from collections.abc import Sequence

from stage_runner.contracts.base import ProblemError

_MISSING = [
    (kind, re.compile(pattern, re.MULTILINE))
    for kind, pattern in (
        ("package", r"CMake Error[^\n]*\n\s*Could NOT find (\S+)"),
        ("package", r'CMake Error[^\n]*\n\s*By not providing "Find(\S+)\.cmake"'),
        ("package", r'CMake Error[^\n]*\n\s*Could not find a package configuration file provided by\s+"([^"]+)"'),
        ("library", r"CMake Error[^\n]*\n\s*Could not find \S+ using the following (?:names|files):\s+([^\s,]+)"),
        ("package", r"ERROR: Dependency ['\"]([^'\"]+)['\"] not found"),
        ("library", r"ERROR: C\S* (?:shared or static )?library '([^']+)' not found"),
        ("program", r"ERROR: Program '([^']+)' not found"),
        ("header", r"fatal error: '([^']+)' file not found"),
        ("package", r"(?:No package|Package) '([^']+)'(?:, required by '[^']*',)? (?:not )?found"),
        ("library", r"(?:unable to find library|cannot find) -l(\S+?):?(?:\s|$)"),
        ("dependency", r"configure: error: (?:\*+ )?([^\n]*(?:not found|required|missing|(?:not|n't) find)[^\n]*)"),
        ("autoconf macro", r"possibly undefined macro: (\w+)"),
        ("program", r"([\w.+-]+)'?: (?:command )?not found$"),
        ("program", r"^(?:make(?:\[\d+\])?|env): \W?([\w.+-]+)\W?: No such file or directory$"),
        ("symbol", r"undefined symbol: ([^\n]+)"),
    )
]
_ERROR_LINE = re.compile(r"\berror\b[: ]|\*\*\*|not found", re.IGNORECASE)


class BuildFailure(Exception):
    """One way of building the library did not work. The next may."""

    def __init__(self, summary: str, log: str = "", sources: Sequence[str] = ()) -> None:
        super().__init__(summary)
        self.summary = summary
        self.log = log
        self.sources = sources  # those of the library that did not compile

    @property
    def missing(self) -> str | None:
        for kind, pattern in _MISSING:
            if match := pattern.search(self.log):
                return f"{kind} `{match[1][:200]}`"
        return None

    @property
    def excerpt(self) -> str:
        return first_error(self.log, 8)


def first_error(log: str, count: int) -> str:
    """`count` lines from the first that reports an error, or else the last ones."""
    lines = log.splitlines()
    first = next((index for index, line in enumerate(lines) if _ERROR_LINE.search(line)), None)
    return last_lines(log if first is None else "\n".join(lines[first : first + count]), count)


def last_lines(text: str, count: int) -> str:
    return "\n".join(line[:300] for line in text.replace("\0", "").strip().splitlines()[-count:])


def explain(failures: dict[str, BuildFailure]) -> ProblemError:
    """The first attempt is the repository's own choice of build, so its failure is the one to explain."""
    name, failure = next(((name, each) for name, each in failures.items() if each.log), next(iter(failures.items())))
    others = "".join(f"\nAlso tried {other}: {each.summary}." for other, each in failures.items() if other != name)
    detail = f"{name}: {failure.summary}.\n{failure.excerpt}".strip() + others
    if failure.missing:
        return ProblemError(
            "missing_dependency",
            f"The build needs the {failure.missing}, which is missing.\n{detail}",
            "Install it (a library needs its -dev package), or name a folder that holds it with --prefix.",
        )
    return ProblemError(
        "build_failed",
        f"The library did not build.\n{detail}",
        "Fix the error, or say how the library is built with --build-command.",
    )
