"""The tables that the kernel keeps about code. Each entry begins with the address of the instruction it is about."""

from collections.abc import Iterator

from stage_runner.contracts.base import ProblemError
from stage_runner.livepatch.elf import Elf, Relocation, Section

BUGS, ALTERNATIVES, JUMPS = "__bug_table", ".altinstructions", "__jump_table"
ORC_SITES, ORC_STATES = ".orc_unwind_ip", ".orc_unwind"
REPLACEMENTS = ".altinstr_replacement"

# The size of an entry. None: it differs between kernels, and is read off the relocations.
TABLES = {
    BUGS: None,
    ALTERNATIVES: None,
    JUMPS: 16,
    "__ex_table": 12,
    ".parainstructions": 16,
    "__mcount_loc": 8,
    ".smp_locks": 4,
    ".retpoline_sites": 4,
    ".return_sites": 4,
}
SEALED = ".ibt_endbr_seal"
# What a patch does without. A static call then goes through its trampoline, which the kernel keeps up to date, and
# a call that is not counted only makes the kernel refill its return stack sooner.
LEFT_OUT = {".static_call_sites", ".static_call_tramp_key", ".call_sites", SEALED, "__patchable_function_entries"}
# Code that belongs to a function, but lies apart from it under no name.
FRAGMENTS = {REPLACEMENTS, ".altinstr_aux", ".fixup"}


def rows(elf: Elf) -> Iterator[tuple[Section, bytes, list[Relocation]]]:
    """Each entry's table, bytes and relocations, whose offsets count from the entry's start."""
    for table in elf.sections:
        if table.name not in TABLES or not table.relocations:
            continue
        size = TABLES[table.name] or _entry_size(table)
        entries: dict[int, list[Relocation]] = {}
        for each in table.relocations:
            number, offset = divmod(each.offset, size)
            entries.setdefault(number, []).append(Relocation(offset, each.type, each.symbol, each.addend))
        if len(entries) != -(-len(table.data) // size) or any(entry[0].offset for entry in entries.values()):
            raise ProblemError("unsupported_kernel", f"This kernel lays out {table.name} in an unknown way.")
        for number, relocations in entries.items():
            yield table, bytes(table.data[number * size : (number + 1) * size]).ljust(size, b"\0"), relocations


def _entry_size(table: Section) -> int:
    """Its addresses come first and plain numbers last, so the first gap ends the first entry."""
    offsets = [relocation.offset for relocation in table.relocations]
    return next((offset for number, offset in enumerate(offsets) if offset != 4 * number), len(table.data))


def replaced_length(alternative: bytes) -> int:
    """The feature field before it grew from two bytes to four in Linux 6.3."""
    return alternative[12 if len(alternative) == 14 else 10]


def without_line(table: str, entry: bytes) -> bytes:
    """A WARN that only moved to another line is no change."""
    return entry[:8] + entry[10:] if table == BUGS and len(entry) == 12 else entry
