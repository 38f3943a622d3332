"""Clang's coverage mapping, read from a binary: which sum of counters says how often each region and branch ran.

llvm-cov only gives those sums evaluated, for one profile at a time. The format is described in LLVM's
"Code Coverage Mapping Format".
"""

import hashlib
import os
import struct
import zlib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from elftools.elf.elffile import ELFFile

from stage_runner.contracts.base import ProblemError
from stage_runner.toolchain.llvm import install_remedy

FORMAT_VERSION = 6  # as stored; LLVM calls it 7, and has written it since release 18
_UNIT_HEADER = struct.Struct("<IIII")
_FUNCTION_HEADER = struct.Struct("<QIQQ")
# The low bits of an encoded count.
_ZERO, _COUNTER, _SUBTRACT = 0, 1, 2
_EXPANSION_BIT, _GAP_BIT = 4, 1 << 31
_CODE, _BRANCH = 0, 4


class Span(NamedTuple):
    line: int
    column: int
    end_line: int
    end_column: int


class Region(NamedTuple):
    span: Span
    runs: int  # an encoded count


class Branch(NamedTuple):
    site: Span  # in the function's own file: the condition, or the use of the macro that holds it
    file: str
    span: Span
    true: int
    false: int


@dataclass
class FunctionMapping:
    file: str
    span: Span
    expressions: list[tuple[int, int]]
    counters: int
    regions: list[Region]  # of its own file
    branches: list[Branch] = field(default_factory=list)

    def terms(self, encoded: int) -> dict[int, int]:
        """An encoded count as a factor for each counter in it."""
        factors: dict[int, int] = defaultdict(int)
        pending = [(encoded, 1)]
        while pending:
            encoded, sign = pending.pop()
            tag, index = encoded & 3, encoded >> 2
            if tag == _COUNTER:
                factors[index] += sign
            elif tag != _ZERO:
                left, right = self.expressions[index]
                pending += (left, sign), (right, -sign if tag == _SUBTRACT else sign)
        return {counter: factor for counter, factor in factors.items() if factor}


@dataclass(frozen=True)
class Record:
    """One function's mapping, not yet decoded."""

    name_hash: int
    structure_hash: int
    data: bytes
    unit_files: list[str]

    @property
    def is_placeholder(self) -> bool:
        """What a unit leaves for an inline function that it does not use: one file, one region, and no counter."""
        if self.structure_hash:
            return False
        numbers = _numbers(self.data)
        return numbers[0] == 1 and numbers[2:5] == [0, 1, 0]

    @property
    def first_file(self) -> str:
        return self.unit_files[_numbers(self.data[:10])[1]]

    def decode(self) -> FunctionMapping | None:
        read = iter(_numbers(self.data)).__next__
        files = [self.unit_files[read()] for _ in range(read())]
        expressions = [(read(), read()) for _ in range(read())]
        regions: list[tuple[int, Region]] = []
        branches: list[tuple[int, Span, int, int]] = []
        expanded_at: dict[int, tuple[int, Span]] = {}
        for file in range(len(files)):
            line = 0
            for _ in range(read()):
                header = read()
                is_expansion = header & 7 == _EXPANSION_BIT
                kind = _CODE if header & 3 or is_expansion else header >> 3
                true, false = (read(), read()) if kind == _BRANCH else (0, 0)
                line += read()
                column, lines, end_column = read(), read(), read()
                span = Span(line, column, line + lines, end_column & ~_GAP_BIT)
                if is_expansion:
                    expanded_at[header >> 3] = file, span
                elif true or false:  # with neither, the condition is a constant, and llvm-cov does not count it
                    branches.append((file, span, true, false))
                elif kind == _CODE and not end_column & _GAP_BIT:
                    regions.append((file, Region(span, header)))

        main = next((file for file in range(len(files)) if file not in expanded_at), None)
        own = [region for file, region in regions if file == main]
        if main is None or not own:
            return None
        counts = chain(*expressions, *(branch[2:] for branch in branches), (region.runs for _, region in regions))
        counters = max(((count >> 2) + 1 for count in counts if count & 3 == _COUNTER), default=0)
        function = FunctionMapping(files[main], own[0].span, expressions, counters, own)
        for file, span, true, false in branches:
            outer, site = file, span
            while outer in expanded_at:
                outer, site = expanded_at[outer]
            if outer == main:
                function.branches.append(Branch(site, files[file], span, true, false))
        return function


class BinaryMapping:
    def __init__(self, binary: Path) -> None:
        with binary.open("rb") as stream:
            sections = {section.name: section for section in ELFFile(stream).iter_sections()}
            self._units, self._functions, self._names = (
                bytes(sections[name].data()) for name in ("__llvm_covmap", "__llvm_covfun", "__llvm_prf_names")
            )

    def records(self) -> list[Record]:
        """One for each function name, chosen as llvm-cov chooses: the first, unless that is a placeholder."""
        files = dict(self._unit_files())
        chosen: dict[int, Record] = {}
        offset = 0
        while offset < len(self._functions):
            name, size, structure, unit = _FUNCTION_HEADER.unpack_from(self._functions, offset)
            offset += _FUNCTION_HEADER.size
            record = Record(name, structure, self._functions[offset : offset + size], files[unit])
            if name not in chosen or (chosen[name].is_placeholder and not record.is_placeholder):
                chosen[name] = record
            offset = _aligned(offset + size)
        return list(chosen.values())

    @cached_property
    def names(self) -> dict[int, str]:
        """By their hashes. A static function's has its file in front."""
        names: list[bytes] = []
        offset = 0
        while offset < len(self._names):
            if self._names[offset] == 0:
                offset += 1
                continue
            text, offset = _maybe_compressed(self._names, offset)
            names += text.split(b"\x01")
        return {_hash(name): os.fsdecode(name) for name in names}

    def _unit_files(self) -> Iterator[tuple[int, list[str]]]:
        offset = 0
        while offset < len(self._units):
            _, size, _, version = _UNIT_HEADER.unpack_from(self._units, offset)
            if version != FORMAT_VERSION:
                message = f"clang wrote version {version + 1} of the coverage mapping, not {FORMAT_VERSION + 1}."
                raise ProblemError("toolchain_mismatch", message, install_remedy())
            offset += _UNIT_HEADER.size
            encoded = self._units[offset : offset + size]
            table, _ = _maybe_compressed(encoded, _number_at(encoded, 0)[1])
            files, at = [], 0
            while at < len(table):
                length, at = _number_at(table, at)
                files.append(os.path.normpath(os.fsdecode(table[at : at + length])))
                at += length
            yield _hash(encoded), files
            offset = _aligned(offset + size)


def _numbers(data: bytes) -> list[int]:
    """A run of LEB128 numbers."""
    numbers = []
    value = shift = 0
    for byte in data:
        if byte < 0x80:
            numbers.append(value | byte << shift)
            value = shift = 0
        else:
            value |= (byte & 0x7F) << shift
            shift += 7
    return numbers


def _number_at(data: bytes, offset: int) -> tuple[int, int]:
    end = next(index for index in range(offset, len(data)) if data[index] < 0x80) + 1
    return _numbers(data[offset:end])[0], end


def _maybe_compressed(data: bytes, offset: int) -> tuple[bytes, int]:
    size, offset = _number_at(data, offset)
    compressed, offset = _number_at(data, offset)
    end = offset + (compressed or size)
    return zlib.decompress(data[offset:end]) if compressed else data[offset:end], end


def _hash(data: bytes) -> int:
    return int.from_bytes(hashlib.md5(data, usedforsecurity=False).digest()[:8], "little")


def _aligned(offset: int) -> int:
    return (offset + 7) & ~7
