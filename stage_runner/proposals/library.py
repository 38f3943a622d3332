"""From a model's account of a library to a command that builds it. The model writes no shell and no source."""

import re
import shlex
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

from skills.privacy import is_secret
from skills.repair_library.schema import Answer
from skills.source_tree import SourceTree
from skills.tools import RefusedError
from stage_runner.toolchain.sources import is_auxiliary, is_header, language_of

MAX_BUILD_FILES = 6
_BUILD_FILE = re.compile(
    r"CMakeLists\.txt|(GNU)?[Mm]akefile(\.am)?|configure\.ac|meson\.build|BUILD(\.bazel)?|.*\.h\.\w+"
)
_DEFINE = re.compile(r"[A-Za-z_]\w*(=[ -~]*)?", re.ASCII)


def describe_repository(source: Path, files: list[Path]) -> dict[str, str]:
    shown = sorted(
        (path for path in files if not is_secret(path)), key=lambda path: (is_auxiliary(path), len(path.parts))
    )
    tree, texts = SourceTree(source), []
    for path in [path for path in shown if _BUILD_FILE.fullmatch(path.name)][:MAX_BUILD_FILES]:
        try:
            texts.append(f"{path}:\n{tree.text(str(path))}")
        except RefusedError:
            continue
    return {"files": "\n".join(map(str, shown)), "build_files": "\n\n".join(texts)}


def build_command(answer: Answer, files: list[Path]) -> str:
    """ValueError says what is wrong with the answer."""
    sources = [path for path in files if language_of(path) and _matches(path, answer.sources)]
    if not (sources := [path for path in sources if not _matches(path, answer.excluded)]):
        raise ValueError("`sources` names none of the repository's C or C++ files.")
    if wrong := next((define for define in answer.defines if not _DEFINE.fullmatch(define)), None):
        raise ValueError(f"{wrong!r} is not of the form NAME or NAME=VALUE.")
    lines = []
    for header in answer.headers:
        path = _inside(header.path)
        if not is_header(path) or Path(path) in files:
            raise ValueError(f"{path} is not a header that the repository lacks.")
        lines.append(shlex.join(["mkdir", "-p", f"./{path.parent}"]))
        lines.append(f"printf %s {shlex.quote(header.content.replace(chr(0), ''))} >{shlex.quote(f'./{path}')}")
    flags = [*(f"-I./{_inside(folder)}" for folder in answer.include_dirs), *(f"-D{each}" for each in answer.defines)]
    for language, compiler in (("c", "$CC"), ("c++", f"$CXX -std={answer.cpp_standard}")):
        if chosen := shlex.join(f"./{path}" for path in sources if language_of(path) == language):
            lines.append(f'for file in {chosen}; do {compiler} {shlex.join(flags)} -c "$file" -o "$file.o"; done')
    return "\n".join(["set -e", *lines, "find . -name '*.o' -exec ar qcs libharrow.a {} +", ""])


def _matches(path: Path, patterns: list[str]) -> bool:
    return any(fnmatchcase(str(path), pattern.removeprefix("./").replace("**/", "*")) for pattern in patterns)


def _inside(name: str) -> PurePosixPath:
    path = PurePosixPath(name)
    if path.is_absolute() or ".." in path.parts or not name.isprintable():
        raise ValueError(f"{name!r} is not a path inside the repository.")
    return path
