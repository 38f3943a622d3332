"""An x86-64 ELF file that can be changed and written again, which pyelftools does not offer."""

import struct
from dataclasses import dataclass, field

HEADER = struct.Struct("<16sHHIQQQIHHHHHH")
SECTION = struct.Struct("<IIQQQQIIQQ")
SYMBOL = struct.Struct("<IBBHQQ")
RELOCATION = struct.Struct("<QIIq")
IDENTITY = b"\x7fELF\x02\x01\x01"
X86_64 = 62

PROGBITS, SYMTAB, STRTAB, RELA, NOBITS = 1, 2, 3, 4, 8
WRITE, ALLOC, EXECUTE, MERGE, STRINGS, INFO_LINK, RELA_LIVEPATCH = 1, 2, 4, 0x10, 0x20, 0x40, 0x100000
NOTYPE, OBJECT, FUNC, SECTION_SYMBOL = 0, 1, 2, 3
LOCAL, GLOBAL, WEAK = 0, 1, 2
UNDEFINED, RESERVED, LIVEPATCH = 0, 0xFF00, 0xFF20
R_NONE, R_64, R_PC32, R_PLT32, R_PC64 = 0, 1, 2, 4, 24


@dataclass(eq=False)
class Symbol:
    name: str
    section: "Section | None" = None
    value: int = 0
    size: int = 0
    kind: int = NOTYPE
    binding: int = LOCAL
    special: int = UNDEFINED  # the section index of a symbol with no section


@dataclass
class Relocation:
    offset: int
    type: int
    symbol: Symbol
    addend: int
    # The kernel object with whose loading the live-patch core applies it. None: the module loader does.
    applied_with: str | None = None

    @property
    def width(self) -> int:
        return 8 if self.type in (R_64, R_PC64) else 4

    @property
    def is_relative(self) -> bool:
        return self.type in (R_PC32, R_PLT32, R_PC64)


@dataclass(eq=False)
class Section:
    name: str
    flags: int
    type: int = PROGBITS
    alignment: int = 1
    entry_size: int = 0
    address: int = 0
    data: bytearray = field(default_factory=bytearray, repr=False)
    relocations: list[Relocation] = field(default_factory=list, repr=False)

    def append(self, content: bytes | bytearray, alignment: int = 1) -> int:
        """Gives the offset at which it went."""
        self.alignment = max(self.alignment, alignment)
        self.data += (b"\xcc" if self.flags & EXECUTE else b"\0") * (-len(self.data) % max(alignment, 1))
        self.data += content
        return len(self.data) - len(content)


@dataclass
class Elf:
    """Only the sections that are loaded into memory: debug information is left behind."""

    sections: list[Section] = field(default_factory=list)
    symbols: list[Symbol] = field(default_factory=list)

    def section(self, name: str) -> Section | None:
        return next((section for section in self.sections if section.name == name), None)

    def modinfo(self, key: str) -> str:
        section = self.section(".modinfo")
        entries = section.data.decode(errors="replace").split("\0") if section else []
        return next((entry.partition("=")[2] for entry in entries if entry.startswith(f"{key}=")), "")

    @classmethod
    def parse(cls, content: bytes) -> "Elf":
        if not content.startswith(IDENTITY) or HEADER.unpack_from(content)[2] != X86_64:
            raise ValueError("not an x86-64 ELF file")
        *_, table, _, _, _, _, _, count, names_index = HEADER.unpack_from(content)
        headers = [SECTION.unpack_from(content, table + index * SECTION.size) for index in range(count)]

        def body(index: int) -> bytes:
            _, kind, _, _, offset, size, *_ = headers[index]
            return bytes(size) if kind == NOBITS else content[offset : offset + size]

        names = body(names_index)
        sections = {
            index: Section(_string(names, name), flags, kind, alignment, entry, address, bytearray(body(index)))
            for index, (name, kind, flags, address, _, _, _, _, alignment, entry) in enumerate(headers)
            if flags & ALLOC and kind != RELA
        }
        symbols: dict[int, Symbol] = {}
        for index in (index for index, header in enumerate(headers) if header[1] == SYMTAB):
            strings = body(headers[index][6])
            for number, (name, info, _, where, value, size) in enumerate(SYMBOL.iter_unpack(body(index))):
                if number and (where in sections or not 0 < where < RESERVED):
                    section, special = sections.get(where), UNDEFINED if where in sections else where
                    symbols[number] = Symbol(
                        _string(strings, name), section, value, size, info & 15, info >> 4, special
                    )
        for index, header in enumerate(headers):
            if header[1] == RELA and header[7] in sections:
                sections[header[7]].relocations += [
                    Relocation(offset, kind, symbols[number], addend)
                    for offset, kind, number, addend in RELOCATION.iter_unpack(body(index))
                    if kind != R_NONE and number in symbols
                ]
        for section in sections.values():
            section.relocations.sort(key=lambda relocation: relocation.offset)
        return cls(list(sections.values()), list(symbols.values()))

    def to_bytes(self) -> bytes:
        """As a relocatable file."""
        symbols = sorted(self.symbols, key=lambda symbol: symbol.binding != LOCAL)
        numbers = {symbol: number for number, symbol in enumerate(symbols, 1)}
        indexes = {section: index for index, section in enumerate(self.sections, 1)}
        strings, names = Section(".strtab", 0, STRTAB), Section(".shstrtab", 0, STRTAB)
        table = Section(".symtab", 0, SYMTAB, 8, SYMBOL.size, data=bytearray(SYMBOL.size))
        strings.append(b"\0")
        names.append(b"\0")
        for symbol in symbols:
            name = strings.append(symbol.name.encode() + b"\0") if symbol.name else 0
            where = indexes[symbol.section] if symbol.section else symbol.special
            table.append(SYMBOL.pack(name, symbol.binding << 4 | symbol.kind, 0, where, symbol.value, symbol.size))

        table_index = len(self.sections) + 1
        first_global = 1 + sum(symbol.binding == LOCAL for symbol in symbols)
        rows = [(section, 0, 0) for section in self.sections]
        rows += [(table, table_index + 1, first_global), (strings, 0, 0)]
        rows += [(rela, table_index, indexes[each]) for each in self.sections for rela in _relas(each, numbers)]
        rows.append((names, 0, 0))
        named = [names.append(section.name.encode() + b"\0") for section, _, _ in rows]

        file, headers = Section("", 0, data=bytearray(HEADER.size)), bytearray(SECTION.size)
        for name, (each, link, info) in zip(named, rows, strict=True):
            offset = file.append(b"" if each.type == NOBITS else each.data, each.alignment)
            headers += SECTION.pack(
                name, each.type, each.flags, 0, offset, len(each.data), link, info, each.alignment, each.entry_size
            )
        start, count = file.append(headers, 8), len(rows) + 1
        HEADER.pack_into(
            file.data, 0, IDENTITY, 1, X86_64, 1, 0, 0, start, 0, HEADER.size, 0, 0, SECTION.size, count, count - 1
        )
        return bytes(file.data)


def _relas(section: Section, numbers: dict[Symbol, int]) -> list[Section]:
    """Named and flagged as the kernel's Documentation/livepatch/module-elf-format.rst lays down."""
    tables: dict[str | None, Section] = {}
    for each in section.relocations:
        if (owner := each.applied_with) not in tables:
            name = f".klp.rela.{owner}.{section.name}" if owner else f".rela{section.name}"
            tables[owner] = Section(
                name, INFO_LINK | (ALLOC | RELA_LIVEPATCH if owner else 0), RELA, 8, RELOCATION.size
            )
        tables[owner].append(RELOCATION.pack(each.offset, each.type, numbers[each.symbol], each.addend))
    return list(tables.values())


def _string(table: bytes, offset: int) -> str:
    return table[offset : table.index(0, offset)].decode(errors="replace")
