"""Finding a unit in the shipped kernel.

Many files have a static symbol of the same name, and the kernel does not say whose is whose. But the linker moves a
section as a whole: its code must match byte for byte, and the references in that code lead to the unit's data. This
also proves that the source, the configuration and the compiler are the ones that built the kernel.
"""

from collections import defaultdict
from dataclasses import dataclass, field

from stage_runner.contracts.base import ProblemError
from stage_runner.livepatch import elf
from stage_runner.livepatch.elf import Elf, Section, Symbol
from stage_runner.livepatch.kernel.units import Unit
from stage_runner.livepatch.linking.binaries import Binary
from stage_runner.livepatch.objects import tables

SHORT_JUMP = 0xEB


@dataclass
class Placement:
    unit: Unit
    twin: Elf  # the unit before the fix, as the kernel's build made it
    binary: Binary
    _starts: dict[Section, set[int]] = field(default_factory=dict)  # the addresses that each section may have

    def __post_init__(self) -> None:
        members = defaultdict(list)
        for symbol in self.twin.symbols:
            if symbol.section and symbol.kind in (elf.FUNC, elf.OBJECT) and not symbol.section.flags & elf.MERGE:
                members[symbol.section].append(symbol)
        for section, symbols in members.items():
            starts = self._by_names(symbols)
            is_code = section.flags & elf.EXECUTE
            self._starts[section] = {start for start in starts if not is_code or self._matches(section, start)}
        self._follow_references()

    def address(self, name: str) -> int | None:
        """None for a weak function in whose place the kernel has another."""
        symbol = next(each for each in self.twin.symbols if each.name == name and each.section)
        assert symbol.section
        addresses = {start + symbol.value for start in self._starts.get(symbol.section, ())}
        if symbol.binding == elf.WEAK and self._is_overridden(symbol, addresses):
            return None
        if not addresses:
            raise ProblemError(
                "kernel_mismatch",
                f"Compiled here without the fix, {self.unit.source} is not the code that {self.binary.name} holds.",
                "Use the source, the configuration and the compiler version that built this kernel.",
            )
        if len(addresses) > 1:
            message = f"{self.binary.name} has several `{name}`, and nothing tells which is {self.unit.source}'s."
            raise ProblemError("undefined_symbol", message, "Do without that symbol.")
        return addresses.pop()

    def _is_overridden(self, weak: Symbol, addresses: set[int]) -> bool:
        chosen = self.binary.global_address(weak.name)
        return bool(addresses) and chosen not in addresses

    def _by_names(self, symbols: list[Symbol]) -> set[int]:
        strong = [symbol for symbol in symbols if symbol.binding != elf.WEAK]
        votes = [
            {each.address - symbol.value for each in self.binary.symbols[symbol.name]}
            for symbol in strong or symbols
            if symbol.name in self.binary.symbols
        ]
        return (set.intersection if strong else set.union)(*votes) if votes else set()

    def _matches(self, section: Section, start: int) -> bool:
        ours, theirs = section.data.copy(), bytearray(self.binary.read(start, len(section.data)))
        if len(ours) != len(theirs):
            return False
        for offset, size in self._rewritten(section):
            ours[offset : offset + size] = theirs[offset : offset + size]
        return ours == theirs

    def _rewritten(self, section: Section) -> list[tuple[int, int]]:
        """What the linker fills in, and the instructions that objtool may turn into no-ops."""
        places = [(each.offset, each.width) for each in section.relocations]
        places += [(each.offset - 1, 1) for each in section.relocations if each.symbol.name == "__fentry__"]
        for table, _, (site, *_) in tables.rows(self.twin):
            if table.name == tables.JUMPS and site.symbol.section is section:
                offset = site.symbol.value + site.addend
                places.append((offset, 2 if section.data[offset] == SHORT_JUMP else 5))
        return places

    def _follow_references(self) -> None:
        pending = [section for section, starts in self._starts.items() if len(starts) == 1]
        while pending:
            section = pending.pop()
            (start,) = self._starts[section]
            for relocation in section.relocations:
                aimed = relocation.symbol.section
                if aimed is None or relocation.symbol.binding == elf.WEAK or len(self._starts.get(aimed, ())) < 2:
                    continue
                address = self.binary.aim(start + relocation.offset, relocation)
                if address is not None and (found := address - relocation.symbol.value) in self._starts[aimed]:
                    self._starts[aimed] = {found}
                    pending.append(aimed)
