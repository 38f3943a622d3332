"""Copying the changed functions, and whatever new they need, into an object of their own."""

from bisect import bisect_right
from dataclasses import dataclass, field

from stage_runner.contracts.base import ProblemError
from stage_runner.contracts.livepatch import VMLINUX
from stage_runner.livepatch import elf
from stage_runner.livepatch.elf import Elf, Relocation, Section, Symbol
from stage_runner.livepatch.linking.resolving import Carried, Existing, Imported, Origin, Resolver
from stage_runner.livepatch.objects import tables
from stage_runner.livepatch.objects.pairing import is_bookkeeping, is_plain_data
from stage_runner.livepatch.objects.pieces import Piece, Reference, Span
from stage_runner.livepatch.objects.signatures import is_constant, stem

FUNCTION_ALIGNMENT = 16


@dataclass
class Extraction:
    resolver: Resolver
    elf: Elf = field(default_factory=Elf)
    pieces: list[Carried] = field(default_factory=list)
    outside: dict[Imported | Existing, Symbol] = field(default_factory=dict)
    # What is new and has its address taken. The kernel may still use it after the patch is disabled.
    pointed_to: set[str] = field(default_factory=set)
    _copies: dict[Span, Symbol] = field(default_factory=dict)

    def take(self, origin: Origin, piece: Piece) -> Symbol:
        linked = len(self.pieces)
        symbol = self._copy(Carried(origin, piece))
        while linked < len(self.pieces):
            self._link(self.pieces[linked])
            linked += 1
        return symbol

    @property
    def late_objects(self) -> set[str]:
        """The modules with whose loading some of the relocations are applied."""
        return {each.applied_with or "" for part in self.elf.sections for each in part.relocations if _is_late(each)}

    def _section(self, name: str, like: Section) -> Section:
        if (section := self.elf.section(name)) is None:
            section = Section(name, like.flags & (elf.ALLOC | elf.WRITE | elf.EXECUTE), like.type)
            self.elf.sections.append(section)
        return section

    def _copy(self, carried: Carried) -> Symbol:
        piece = carried.piece
        if piece.spans[0] not in self._copies:
            if not piece.is_function and not is_plain_data(piece):
                raise _special(carried, f"needs a new `{piece.name}` in section {piece.section.name}")
            self.pieces.append(carried)
            for span in piece.spans:
                self._copies[span] = self._copy_span(piece, span)
            if piece.is_function:
                for span in piece.spans:
                    self._copy_unwinding(carried.origin.pieces.elf, span)
        return self._copies[piece.spans[0]]

    def _copy_span(self, piece: Piece, span: Span) -> Symbol:
        if piece.is_function:
            section, alignment = self._section(".text", span.section), FUNCTION_ALIGNMENT
        else:
            section = self._section(span.section.name if piece.is_writable else ".rodata", span.section)
            alignment = min(span.section.alignment, span.start & -span.start or span.section.alignment)
        # The byte after a function keeps a label at its end, and its last unwinding state, apart from the next.
        offset = section.append(span.data + b"\xcc" * piece.is_function, alignment)
        name = "" if piece.is_literal else span.name
        kind = piece.symbol.kind if name else elf.NOTYPE
        self.elf.symbols.append(Symbol(name, section, offset, span.end - span.start, kind))
        return self.elf.symbols[-1]

    def _copy_unwinding(self, source: Elf, span: Span) -> None:
        """ORC lists only where the state changes, so the entry for a function's start may lie in an earlier one."""
        sites, states = source.section(tables.ORC_SITES), source.section(tables.ORC_STATES)
        if not sites or not states or not sites.relocations:
            return
        size = len(states.data) // len(sites.relocations)
        listed = sorted(
            (each.symbol.value + each.addend, bytes(states.data[number * size : (number + 1) * size]))
            for number, each in enumerate(sites.relocations)
            if each.symbol.section is span.section
        )
        first = bisect_right(listed, span.start, key=lambda each: each[0])
        wanted = [(span.start, listed[first - 1][1] if first else bytes(size))]
        wanted += [each for each in listed[first:] if each[0] < span.end]
        our_sites, our_states = self._section(sites.name, sites), self._section(states.name, states)
        for place, state in [*wanted, (span.end, bytes(size))] if span.end > span.start else []:
            relocation = Relocation(our_sites.append(bytes(4)), elf.R_PC32, self._copies[span], place - span.start)
            our_sites.relocations.append(relocation)
            our_states.append(state)

    def _link(self, carried: Carried) -> None:
        for span in carried.piece.spans:
            copy = self._copies[span]
            assert copy.section
            relocations = [self._relocation(carried, each, copy.value) for each in span.references]
            copy.section.relocations += relocations
            late = [each.offset - copy.value for each in relocations if _is_late(each)]
            if late and span.section.name == tables.REPLACEMENTS:
                raise _special(carried, "has an alternative instruction that refers to a module's own symbol")
            for entry in span.entries:
                if entry.table.name == tables.JUMPS:
                    message = f"{carried.piece.name}() has a jump label of a form that Harrow does not know."
                    raise ProblemError("jump_label", message, "Test the key with static_key_enabled().")
                table = self._section(entry.table.name, entry.table)
                offset = table.append(entry.data, 8 if len(entry.data) % 8 == 0 else 1)
                listed = [self._relocation(carried, each, offset) for each in entry.references]
                table.relocations += listed
                site = entry.references[0].addend
                rewritten = tables.replaced_length(entry.data) if table.name == tables.ALTERNATIVES else 0
                # The kernel acts on these tables when the patch loads, before a module's symbols are resolved.
                if any(map(_is_late, listed)) or any(site <= place < site + rewritten for place in late):
                    raise _special(carried, f"has an entry in {table.name} that depends on a module's own symbol")

    def _relocation(self, user: Carried, reference: Reference, start: int) -> Relocation:
        target, applied_with = reference.target, None
        if isinstance(target, Section):
            raise _special(user, f"refers to something with no name in section {target.name}")
        if isinstance(target, Span):
            symbol = self._copies[target]
        elif isinstance(source := self.resolver.resolve(user.origin, target), Carried):
            symbol = self._copy(source)
            if _takes_address(reference, source.piece):
                self.pointed_to.add(stem(source.piece))
        else:
            symbol = self._outside(source)
            if isinstance(source, Existing):
                applied_with = VMLINUX if source.object == VMLINUX else user.origin.object
                if not reference.is_call:
                    self._check_pointer(source)
        return Relocation(start + reference.offset, reference.type, symbol, reference.addend, applied_with)

    def _check_pointer(self, source: Existing) -> None:
        """QEMU does not enforce indirect branch tracking, so verification would not find this out."""
        if not self.resolver.binaries[source.object].takes_indirect_calls(source.address):
            message = f"The fix takes the address of {source.name}(), which this kernel forbids calling by pointer."
            raise ProblemError("not_hookable", message, "Take the address of a new function that calls it.")

    def _outside(self, source: Imported | Existing) -> Symbol:
        if source not in self.outside:
            if isinstance(source, Existing):
                symbol = Symbol(source.symbol_name, binding=elf.GLOBAL, special=elf.LIVEPATCH)
            else:
                symbol = Symbol(source.name, binding=elf.WEAK if source.is_weak else elf.GLOBAL)
            self.outside[source] = symbol
            self.elf.symbols.append(symbol)
        return self.outside[source]


def _takes_address(reference: Reference, piece: Piece) -> bool:
    """The kernel's code model reads and writes a variable relative to the instruction, and points to it absolutely."""
    if piece.is_function:
        return not reference.is_call
    return reference.type != elf.R_PC32 and not is_constant(piece) and not is_bookkeeping(piece)


def _is_late(relocation: Relocation) -> bool:
    return relocation.applied_with not in (None, VMLINUX)


def _special(carried: Carried, what: str) -> ProblemError:
    message = f"`{carried.piece.name}` in {carried.origin.changed.unit.source} {what}, which a patch cannot carry."
    return ProblemError("special_section", message, "Put the correction in another function.")
