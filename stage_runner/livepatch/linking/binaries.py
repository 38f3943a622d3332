"""vmlinux and the modules as they were shipped: their symbols, their bytes, and where their references lead."""

from bisect import bisect_left
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property

from stage_runner.contracts.base import ProblemError
from stage_runner.contracts.livepatch import VMLINUX
from stage_runner.livepatch import elf
from stage_runner.livepatch.elf import Elf, Relocation, Section, Symbol
from stage_runner.livepatch.kernel.compression import read_module
from stage_runner.livepatch.kernel.index import Index
from stage_runner.livepatch.objects import tables
from stage_runner.livepatch.objects.comparison import is_init

ENDBR64 = b"\xf3\x0f\x1e\xfa"
SECTION_SPACING = 1 << 32  # a module has no addresses yet, so its sections get some that lie far apart


@dataclass(frozen=True, slots=True)
class Definition:
    address: int
    is_global: bool


@dataclass
class Binary:
    name: str
    elf: Elf
    # In the order in which the live-patch core counts symbols of one name.
    symbols: dict[str, list[Definition]]

    def section_at(self, address: int) -> Section | None:
        return next((each for each in self.elf.sections if 0 <= address - each.address < len(each.data)), None)

    def read(self, address: int, size: int) -> bytes:
        section = self.section_at(address)
        start = address - section.address if section else 0
        return bytes(section.data[start : start + size]) if section else b""

    def is_freed(self, address: int) -> bool:
        section = self.section_at(address)
        return section is not None and is_init(section.name)

    def takes_indirect_calls(self, address: int) -> bool:
        """Under indirect branch tracking, the kernel seals the functions whose addresses it never takes."""
        seals = self.elf.section(tables.SEALED)
        if seals is None or not (section := self.section_at(address)) or not section.flags & elf.EXECUTE:
            return True
        entry = Relocation(0, elf.R_PC32, Symbol(""), 0)
        sealed = (self.aim(seals.address + offset, entry) for offset in range(0, len(seals.data), entry.width))
        return self.read(address, len(ENDBR64)) == ENDBR64 and address not in sealed

    def aim(self, address: int, relocation: Relocation) -> int | None:
        """The address that the relocation's symbol has here, given the address of its site."""
        if self.name == VMLINUX:
            value = int.from_bytes(self.read(address, relocation.width), "little", signed=True)
            return (value - relocation.addend + (address if relocation.is_relative else 0)) % (1 << 64)
        section = self.section_at(address)
        listed, offset = (section.relocations, address - section.address) if section else ([], 0)
        first = bisect_left(listed, offset, key=lambda each: each.offset)
        for each in listed[first : first + 1]:
            if each.offset == offset and each.symbol.section:
                return each.symbol.section.address + each.symbol.value + each.addend - relocation.addend
        return None

    def global_address(self, name: str) -> int | None:
        return next((each.address for each in self.symbols.get(name, []) if each.is_global), None)

    def position(self, name: str, address: int) -> int:
        addresses = [each.address for each in self.symbols.get(name, [])]
        if address not in addresses:
            raise ProblemError("undefined_symbol", f"{self.name} keeps no symbol for `{name}`, so nothing can use it.")
        earlier = addresses[: addresses.index(address)]
        if self.name != VMLINUX and any(map(self.is_freed, earlier)):
            message = f"{self.name} has an __init symbol that is also called `{name}`, so its position is not fixed."
            raise ProblemError("undefined_symbol", message)
        return len(earlier) + 1 if len(addresses) > 1 else 0


@dataclass
class Binaries:
    index: Index
    _modules: dict[str, Binary] = field(default_factory=dict)

    def __getitem__(self, name: str) -> Binary:
        if name == VMLINUX:
            return self._vmlinux
        if name not in self._modules:
            self._modules[name] = self._module(name)
        return self._modules[name]

    def loaded_before(self, name: str) -> set[str]:
        """The objects that are there whenever this one is."""
        found = {VMLINUX, name}
        for other in self[name].elf.modinfo("depends").replace("-", "_").split(","):
            if other and other not in found:
                found |= self.loaded_before(other)
        return found

    @cached_property
    def _vmlinux(self) -> Binary:
        symbols = defaultdict(list)
        for line in self.index.symbols.splitlines():
            address, kind, name = line.split()
            symbols[name].append(Definition(int(address, 16), kind.isupper()))
        return Binary(VMLINUX, Elf.parse(self.index.vmlinux), dict(symbols))

    def _module(self, name: str) -> Binary:
        kernel = self.index.kernel
        if name not in kernel.module_files:
            remedy = "Name the folder that holds the kernel's modules with --kernel-modules."
            raise ProblemError("bad_kernel", f"There is no {name}.ko under {kernel.modules}.", remedy)
        file = Elf.parse(read_module(kernel.module_files[name]))
        for number, section in enumerate(file.sections, 1):
            section.address = number * SECTION_SPACING
        symbols = defaultdict(list)
        for each in file.symbols:
            if each.section and each.kind != elf.SECTION_SYMBOL:
                symbols[each.name].append(Definition(each.section.address + each.value, each.binding != elf.LOCAL))
        return Binary(name, file, dict(symbols))
