"""Following #include lines, to learn which folders a file needs on its search path."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path

from stage_runner.toolchain.llvm import find_llvm
from stage_runner.toolchain.sources import is_auxiliary, is_foreign, is_peripheral, list_files
from stage_runner.toolchain.tree import TREE

_INCLUDE = re.compile(rb'^(?:\xef\xbb\xbf)?[ \t]*#[ \t]*include[ \t]*([<"])([^>"\r\n\0]{1,250})[>"]', re.MULTILINE)


class Includes:
    """The files of a task's tree. Paths are relative to the task's folder."""

    def __init__(self, root: Path, search_path: Sequence[str] = ()) -> None:
        self.root = root
        self._search_path = [Path(folder) for folder in search_path if not Path(folder).is_absolute()]
        self._direct: dict[Path, list[tuple[Path, Path | None]]] = {}

    @cached_property
    def files(self) -> list[Path]:
        return [TREE / path for path in list_files(self.root / TREE)]

    def direct(self, file: Path) -> list[Path]:
        return [included for included, _ in self.resolved(file)]

    def closure(self, files: Iterable[Path]) -> list[Path]:
        """`files`, and all of the tree's that they include."""
        found = list(dict.fromkeys(files))
        seen = set(found)
        for file in found:
            found += (fresh := [included for included in self.direct(file) if included not in seen])
            seen.update(fresh)
        return found

    def folders_needed(self, files: Iterable[Path]) -> list[Path]:
        folders = (folder for file in self.closure(files) for _, folder in self.resolved(file) if folder)
        return list(dict.fromkeys(folders))

    def resolved(self, file: Path) -> list[tuple[Path, Path | None]]:
        """Each file that `file` includes, with the folder through which it is found, unless it lies beside `file`."""
        if file not in self._direct:
            lines = dict.fromkeys(_INCLUDE.findall((self.root / file).read_bytes()))
            found = (self._resolve(file, os.fsdecode(name), quoted=opening == b'"') for opening, name in lines)
            self._direct[file] = [each for each in found if each]
        return self._direct[file]

    def _resolve(self, file: Path, name: str, *, quoted: bool) -> tuple[Path, Path | None] | None:
        for folder in [*([None] if quoted else []), *self._search_path]:
            path = Path(os.path.normpath((folder or file.parent) / name))
            if path.is_relative_to(TREE) and (self.root / path).is_file():
                return path, folder
        if not quoted and _is_standard(name):
            return None
        matches = [path for path in self._by_name[Path(name).name] if str(path).endswith(f"/{name}")]
        matches = [path for path in matches if not is_foreign(path) and len(path.parts) > len(Path(name).parts) + 1]
        if not matches:
            return None
        best = min(matches, key=lambda path: (is_auxiliary(path), is_peripheral(path), -_shared_depth(path, file)))
        return best, best.parents[len(Path(name).parts) - 1]

    @cached_property
    def _by_name(self) -> dict[str, list[Path]]:
        table = defaultdict(list)
        for path in self.files:
            table[path.name].append(path)
        return table


def _shared_depth(one: Path, other: Path) -> int:
    return len(Path(os.path.commonpath([one, other])).parts)


def _is_standard(name: str) -> bool:
    """A library's stand-in for a header of the C library must not shadow the real one."""
    standard = r"(sys|arpa|netinet)/.*|(std\w+|assert|ctype|dirent|dlfcn|endian|errno|fcntl|float|getopt|inttypes|"
    standard += (
        r"limits|locale|malloc|math|memory|netdb|poll|pthread|regex|setjmp|signal|strings?|time|unistd|wchar)\.h"
    )
    return (
        "." not in name or bool(re.fullmatch(standard, name)) or (find_llvm().resource_dir / "include" / name).exists()
    )
