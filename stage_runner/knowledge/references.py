"""What refers to what in the built library, read from the relocations of its objects.

The objects have a section for each function and datum, so a section's relocations are that symbol's references.
A function that the compiler inlined everywhere is absent, and its references belong to its callers.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from stage_runner.contracts.folder import TaskFolder
from stage_runner.contracts.library import LibraryBuild

# ELF64 tables as arrays: a library has some 100,000 relocations, and pyelftools needs 50 µs for each.
_SECTION = np.dtype("<u4,<u4,<u8,<u8,<u8,<u8,<u4,<u4,<u8,<u8")
_SYMBOL = np.dtype("<u4,u1,u1,<u2,<u8,<u8")
_RELOCATION = np.dtype([("offset", "<u8"), ("type", "<u4"), ("symbol", "<u4"), ("addend", "<i8")])
_PROGBITS, _SYMTAB, _RELA, _SYMTAB_SHNDX = 1, 2, 4, 18
_ALLOCATED = 2
_OBJECT, _FUNCTION = 1, 2
_FIRST_RESERVED_INDEX, _EXTENDED_INDEX = 0xFF00, 0xFFFF
_CALL_RELOCATIONS = {4, 282, 283}  # R_X86_64_PLT32, R_AARCH64_JUMP26, R_AARCH64_CALL26
_INSTRUMENTATION = ("__asan", "___asan", "__odr_asan", "asan.", "__sancov", "sancov.", "__sanitizer", "__start_")
_SWITCH_TABLE = "__sancov_gen_cov_switch_values"


@dataclass(eq=False)
class Symbol:
    """A function or datum. One that the library uses and does not define, such as `fopen`, has no `source`."""

    name: str  # as the linker knows it
    source: str | None = None
    is_function: bool = False
    is_global: bool = False
    size: int = 0
    content: bytes = field(default=b"", repr=False)  # a datum's initial value, padded with zeros
    calls: list["Symbol"] = field(default_factory=list, repr=False)
    mentions: list["Symbol"] = field(default_factory=list, repr=False)  # data, and functions whose address it takes

    @property
    def switch_cases(self) -> list[int]:
        """The values of a `switch`, where this is the table that instrumentation made for one."""
        if not self.name.startswith(_SWITCH_TABLE):
            return []
        words = np.frombuffer(self.content, "<u8", len(self.content) // 8)
        return [int(value) for value in words[2 : 2 + int(words[0])]]


class References:
    def __init__(self, folder: TaskFolder, build: LibraryBuild) -> None:
        self.globals: dict[str, Symbol] = {}  # defined or not
        self.defined: list[Symbol] = []
        for unit in build.units:
            self._add_object(folder.root / unit.object, unit.source)

    def reachable(self, names: Iterable[str]) -> Iterator[tuple[Symbol, int]]:
        """Every symbol that the named ones lead to, themselves included, with its distance; the nearest first."""
        queue = deque((self.globals[name], 0) for name in dict.fromkeys(names) if name in self.globals)
        seen = {symbol for symbol, _ in queue}
        while queue:
            symbol, distance = queue.popleft()
            yield symbol, distance
            for other in symbol.mentions + symbol.calls:
                if other not in seen:
                    seen.add(other)
                    queue.append((other, distance + 1))

    def _add_object(self, path: Path, source: str) -> None:
        elf = _ObjectFile(path.read_bytes())
        by_section: dict[int, Symbol] = {}
        by_index: dict[int, Symbol] = {}
        table = list(elf.symbols())
        for index, (name, kind, is_global, section, size) in enumerate(table):
            if not name or (name.startswith(_INSTRUMENTATION) and not name.startswith(_SWITCH_TABLE)):
                continue
            defines = kind in (_OBJECT, _FUNCTION) and elf.is_loaded(section)
            if not defines and not is_global:
                continue
            symbol = self.globals.setdefault(name, Symbol(name, is_global=True)) if is_global else Symbol(name)
            by_index[index] = symbol
            # An inline function is defined again in each object that uses it.
            if not defines or symbol.source is not None:
                continue
            symbol.source, symbol.is_function, symbol.size = source, kind == _FUNCTION, size
            symbol.content = b"" if symbol.is_function else elf.content(section)
            self.defined.append(symbol)
            # Two names for one body, as a C++ constructor has.
            if (first := by_section.setdefault(section, symbol)) is not symbol:
                symbol.calls, symbol.mentions = first.calls, first.mentions
        for section, targets in elf.relocations(by_section.keys()):
            symbol = by_section[section]
            found: dict[tuple[Symbol, bool], None] = {}
            for index, relocation in targets:
                if target := by_index.get(index) or by_section.get(table[index][3]):
                    found[target, symbol.is_function and relocation in _CALL_RELOCATIONS] = None
            for target, is_call in found:
                (symbol.calls if is_call else symbol.mentions).append(target)


class _ObjectFile:
    def __init__(self, image: bytes) -> None:
        self.image = image
        offset = int.from_bytes(image[0x28:0x30], "little")
        # With very many sections, their number moves from the file's header into the first section's.
        count = int.from_bytes(image[0x3C:0x3E], "little") or np.frombuffer(image, _SECTION, 1, offset).item()[5]
        self.sections = np.frombuffer(image, _SECTION, count, offset).tolist()

    def is_loaded(self, section: int) -> bool:
        return bool(self.sections[section][2] & _ALLOCATED)

    def content(self, section: int) -> bytes:
        _, kind, _, _, offset, size, *_ = self.sections[section]
        return self.image[offset : offset + size] if kind == _PROGBITS else b""

    def _of_kind(self, wanted: int) -> Iterator[tuple[memoryview, int, int]]:
        for _, kind, _, _, offset, size, link, info, *_ in self.sections:
            if kind == wanted:
                yield memoryview(self.image)[offset : offset + size], link, info

    def symbols(self) -> Iterator[tuple[str, int, bool, int, int]]:
        """Name, kind, whether it is global, section (0 for none) and size."""
        extended = [np.frombuffer(table, "<u4") for table, _, _ in self._of_kind(_SYMTAB_SHNDX)]
        for table, strings, _ in self._of_kind(_SYMTAB):
            names = self.sections[strings][4]
            for index, (name, info, _, section, _, size) in enumerate(np.frombuffer(table, _SYMBOL).tolist()):
                if section >= _FIRST_RESERVED_INDEX:
                    section = int(extended[0][index]) if section == _EXTENDED_INDEX else 0
                text = self.image[names + name : self.image.index(0, names + name)].decode(errors="replace")
                yield text, info & 0xF, info >> 4 != 0, section, size

    def relocations(self, sections: Iterable[int]) -> Iterator[tuple[int, Iterable[tuple[int, int]]]]:
        """For each of the sections, the distinct pairs of symbol index and relocation type in it."""
        wanted = set(sections)
        for table, _, section in self._of_kind(_RELA):
            if section in wanted:
                entries = np.frombuffer(table, _RELOCATION)
                yield section, dict.fromkeys(zip(entries["symbol"].tolist(), entries["type"].tolist(), strict=True))
