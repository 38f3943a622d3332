"""The repository's files that may be inputs to its library, grouped by format."""

import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from stage_runner.contracts.folder import TaskFolder
from stage_runner.toolchain.sources import is_auxiliary, is_header, language_of, list_files

LARGEST_SAMPLE = 256 * 1024

_CODE_OR_BUILD = re.compile(
    r".*\.(am|ac|in|m4|mk|mak|cmake|build|bazel|bzl|sh|bat|ps1|rb|pl|inc|inl|s|asm|o|a|def|rc|pc|sln|dict|options)|"
    r"(gnu)?makefile.*|cmakelists\.txt|configure|config\.(guess|sub)|dockerfile|doxyfile.*|\..*",
    re.IGNORECASE,
)
_DATA_FOLDER = re.compile(r"(?i).*(data|corpus|corpora|seed|input|fixture|suite|sample|case|resource).*|.*\.in")
_PROSE = re.compile(r"(?i).*\.(md|rst|txt|adoc|py|\d)|readme.*|licen[cs]e.*|copying.*|change.*|news|authors")


@dataclass(frozen=True)
class SampleGroup:
    format: str  # a suffix, the name of files that have none, or the first bytes of binary ones in hexadecimal
    paths: list[Path]  # relative to the task's folder, the smallest first
    is_test_data: bool  # and not documentation or configuration that merely happens to be there


def find_samples(folder: TaskFolder) -> list[SampleGroup]:
    """Test data comes first, and then the groups with the most files."""
    groups: dict[tuple[str, bool], list[tuple[int, Path]]] = defaultdict(list)
    for relative in source_files(folder):
        path = folder.source / relative
        if language_of(relative) or is_header(relative) or _CODE_OR_BUILD.fullmatch(relative.name):
            continue
        if not 0 < (size := path.stat().st_size) <= LARGEST_SAMPLE:
            continue
        with path.open("rb") as stream:
            head = stream.read(256)
        if not head.startswith(b"#!"):
            key = _format_of(relative, head), _is_test_data(relative)
            groups[key].append((size, path.relative_to(folder.root)))
    found = [SampleGroup(name, [path for _, path in sorted(files)], test) for (name, test), files in groups.items()]
    return sorted(found, key=lambda group: (not group.is_test_data, -len(group.paths), group.format))


def source_files(folder: TaskFolder) -> list[Path]:
    """Links are left out: one could lead anywhere, and what is read here ends up in the task's output."""
    return list_files(folder.source, links=False)


def is_among_tests(relative: Path) -> bool:
    """Looser than `is_auxiliary`, because here a wrong guess only costs a few executions."""
    return is_auxiliary(relative) or "test" in str(relative).lower()


def _is_test_data(relative: Path) -> bool:
    if any(_DATA_FOLDER.fullmatch(part) for part in relative.parent.parts):
        return True
    return is_among_tests(relative) and not _PROSE.fullmatch(relative.name)


def _format_of(relative: Path, head: bytes) -> str:
    if suffix := relative.suffix[1:].lower():
        return suffix
    if b"\0" in head:
        return head[:2].hex()
    # A fuzzer names its corpus by hashes, so there the folder says more.
    name = relative.parent.name if re.fullmatch(r"[0-9a-f]{16,}", relative.name) else relative.name
    return name.rstrip("0123456789_-").lower()
