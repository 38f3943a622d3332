"""An object file cut into its functions and variables, each with what it refers to and the table entries about it."""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from stage_runner.livepatch import elf
from stage_runner.livepatch.elf import Elf, Relocation, Section, Symbol
from stage_runner.livepatch.objects import tables

COLD = re.compile(r"\.cold(\.\d+)?$")
# Read when the kernel is built or a module is loaded, and of no consequence for how its code behaves.
IGNORED = re.compile(
    r"\.discard|\.note|\.modinfo|\.printk_index|\.exitcall|\.export_symbol|\.orc_|_+k(sym|crc)tab"
    r"|_kprobe_blacklist|_error_injection_whitelist"
)


@dataclass(eq=False)
class Span:
    """Bytes that lie together."""

    section: Section
    start: int
    end: int
    name: str = ""
    references: list["Reference"] = field(default_factory=list, repr=False)
    entries: list["Entry"] = field(default_factory=list, repr=False)

    @property
    def data(self) -> bytes:
        return bytes(self.section.data[self.start : self.end])

    @property
    def relocations(self) -> list[Relocation]:
        every = self.section.relocations
        first, last = (bisect_left(every, edge, key=lambda each: each.offset) for edge in (self.start, self.end))
        return every[first:last]


@dataclass(eq=False)
class Piece:
    symbol: Symbol
    is_static: bool
    # A function's body, then its cold part and its fragments. Names for the same code share the list.
    spans: list[Span]

    @property
    def name(self) -> str:
        return self.symbol.name

    @property
    def section(self) -> Section:
        return self.spans[0].section

    @property
    def is_function(self) -> bool:
        return self.symbol.kind == elf.FUNC

    @property
    def is_literal(self) -> bool:
        return self.name.startswith(".LC")

    @property
    def is_writable(self) -> bool:
        return bool(self.section.flags & elf.WRITE)

    def references(self) -> Iterator["Reference"]:
        for span in self.spans:
            yield from span.references
            for entry in span.entries:
                yield from entry.references


@dataclass(frozen=True)
class Reference:
    offset: int
    type: int
    # A span is a part of the same function, and a symbol is defined elsewhere. A section: nothing named lies there.
    target: Piece | Span | Symbol | Section
    addend: int
    is_call: bool = False  # or a jump: anything else takes the target's address


@dataclass(frozen=True)
class Entry:
    table: Section
    data: bytes
    references: list[Reference]


@dataclass
class Pieces:
    elf: Elf
    named: dict[str, Piece] = field(default_factory=dict)
    # By section, what it refers to from bytes with no name: an initcall, a PCI fix-up, a tracepoint's registration.
    unnamed: dict[str, list[Reference]] = field(default_factory=dict)
    entered_inside: set[str] = field(default_factory=set)  # functions with a label that other code may jump to

    @property
    def functions(self) -> list[Piece]:
        return [piece for piece in self.named.values() if piece.is_function]

    @property
    def data(self) -> list[Piece]:
        return [piece for piece in self.named.values() if not piece.is_function and not piece.is_literal]


def cut(file: Elf, static: set[str]) -> Pieces:
    return _Cutter(Pieces(file), static).cut()


def _holds_pieces(section: Section) -> bool:
    return not IGNORED.match(section.name) and section.name not in {*tables.TABLES, *tables.LEFT_OUT}


def _destination(relocation: Relocation, origin: Section) -> int:
    """An instruction's displacement counts from its end, and only jumps and calls refer to places with no name."""
    bias = 4 if relocation.is_relative and origin.flags & elf.EXECUTE else 0
    return relocation.symbol.value + relocation.addend + bias


def _is_call(relocation: Relocation, origin: Section) -> bool:
    """The byte before a displacement is a branch's opcode, from 0x80 up, or else a ModRM byte, which is below 0x40."""
    return bool(relocation.is_relative and origin.flags & elf.EXECUTE and origin.data[relocation.offset - 1] >= 0x80)


@dataclass
class _Cutter:
    pieces: Pieces
    static: set[str]
    _owners: dict[Span, Piece] = field(default_factory=dict)
    _spans: dict[Section, list[Span]] = field(default_factory=lambda: defaultdict(list))

    def cut(self) -> Pieces:
        self._cut_named()
        rows = list(tables.rows(self.pieces.elf))
        self._cut_fragments(rows)
        for span, piece in self._owners.items():
            span.references = [self._reference(each, span.section, span.start, piece) for each in span.relocations]
        for table, data, relocations in rows:
            if site := self._site(relocations[0], table):
                references = [self._reference(each, table, 0, self._owners[site]) for each in relocations]
                site.entries.append(Entry(table, data, references))
        for section in filter(_holds_pieces, self.pieces.elf.sections):
            if loose := [each for each in section.relocations if not self._span_at(section, each.offset)]:
                self.pieces.unnamed[section.name] = [self._reference(each, section, 0, None) for each in loose]
        return self.pieces

    def _cut_named(self) -> None:
        symbols = [
            symbol
            for symbol in self.pieces.elf.symbols
            if symbol.section and _holds_pieces(symbol.section) and symbol.kind != elf.SECTION_SYMBOL and symbol.name
        ]
        starts = defaultdict(list)
        for symbol in sorted(symbols, key=lambda symbol: symbol.value):
            starts[symbol.section].append(symbol.value)
        bodies: dict[tuple[Section, int], list[Span]] = {}
        # Functions come first, so that their cold parts and the labels inside them find them.
        for symbol in sorted(symbols, key=lambda each: (each.kind != elf.FUNC, bool(COLD.search(each.name)))):
            section = symbol.section
            assert section
            span = Span(section, symbol.value, _end(symbol, starts[section]), symbol.name)
            if symbol.kind == elf.FUNC and (parent := self.pieces.named.get(COLD.sub("", symbol.name))):
                parent.spans.append(span)
                self._add(span, parent)
            elif symbol.kind != elf.FUNC and section.flags & elf.EXECUTE and self._span_at(section, symbol.value):
                self._note_label(symbol)
            else:
                spans = bodies.setdefault((section, symbol.value), [span]) if symbol.kind == elf.FUNC else [span]
                is_static = symbol.name in self.static or symbol.binding == elf.LOCAL
                piece = self.pieces.named[symbol.name] = Piece(symbol, is_static, spans)
                if spans[0] is span:
                    self._add(span, piece)

    def _note_label(self, label: Symbol) -> None:
        assert label.section
        if label.binding != elf.LOCAL and (span := self._span_at(label.section, label.value)):
            self.pieces.entered_inside.add(self._owners[span].name)

    def _cut_fragments(self, rows: list[tuple[Section, bytes, list[Relocation]]]) -> None:
        """Functions are assembled one after another, so each has one stretch of such a section."""
        uses = [
            (self._owners.get(site), each, table)
            for table, _, relocations in rows
            if (site := self._site(relocations[0], table))
            for each in relocations[1:]
        ]
        uses += [(piece, each, span.section) for span, piece in self._owners.items() for each in span.relocations]
        firsts: dict[Section, dict[Piece, int]] = defaultdict(dict)
        for piece, relocation, origin in uses:
            section = relocation.symbol.section
            if piece and section and section.name in tables.FRAGMENTS:
                offset = _destination(relocation, origin)
                firsts[section][piece] = min(offset, firsts[section].get(piece, offset))
        for section, by_piece in firsts.items():
            ordered = sorted(by_piece.items(), key=lambda each: each[1])
            ends = [start for _, start in ordered[1:]] + [len(section.data)]
            for (piece, start), end in zip(ordered, ends, strict=True):
                piece.spans.append(Span(section, start, end))
                self._add(piece.spans[-1], piece)

    def _add(self, span: Span, piece: Piece) -> None:
        self._owners[span] = piece
        if span.end > span.start:
            spans = self._spans[span.section]
            spans.insert(bisect_right(spans, span.start, key=lambda each: each.start), span)

    def _span_at(self, section: Section, offset: int) -> Span | None:
        spans = self._spans[section]
        index = bisect_right(spans, offset, key=lambda span: span.start)
        return spans[index - 1] if index and offset < spans[index - 1].end else None

    def _site(self, relocation: Relocation, table: Section) -> Span | None:
        section = relocation.symbol.section
        return self._span_at(section, _destination(relocation, table)) if section else None

    def _reference(self, relocation: Relocation, origin: Section, start: int, owner: Piece | None) -> Reference:
        symbol, offset = relocation.symbol, relocation.offset - start
        named = self.pieces.named.get(symbol.name)
        is_site = (
            origin.name in tables.TABLES and owner is not None and named is not None and named.spans is owner.spans
        )
        if symbol.section is None or (named and not is_site):
            return Reference(offset, relocation.type, named or symbol, relocation.addend, _is_call(relocation, origin))
        place, addend = _destination(relocation, origin), symbol.value + relocation.addend
        for span in owner.spans if owner and owner.is_function else []:
            # A label may stand at the very end, after a call that does not return.
            if span.section is symbol.section and span.start <= place <= span.end:
                return Reference(offset, relocation.type, span, addend - span.start)
        if (other := self._span_at(symbol.section, place)) and other is self._owners[other].spans[0]:
            if self._owners[other].is_function and place > other.start:
                self.pieces.entered_inside.add(self._owners[other].name)
            return Reference(offset, relocation.type, self._owners[other], addend - other.start)
        return Reference(offset, relocation.type, symbol.section, addend)


def _end(symbol: Symbol, starts: list[int]) -> int:
    section = symbol.section
    assert section
    if symbol.size or symbol.kind != elf.NOTYPE:
        return symbol.value + symbol.size
    if section.flags & elf.MERGE and not section.flags & elf.STRINGS:
        return symbol.value + section.entry_size - symbol.value % section.entry_size
    if section.flags & elf.STRINGS and section.entry_size == 1:
        return section.data.index(0, symbol.value) + 1
    following = bisect_right(starts, symbol.value)
    return starts[following] if following < len(starts) else len(section.data)
