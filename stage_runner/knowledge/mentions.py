"""Which of a tree's files mention a name, without reading them again: a Bloom filter of each file's words.

A filter may name a file that lacks the word, about one in a thousand, and never misses one that has it.
"""

import bisect
import hashlib
import io
import os
import re
import shutil
import zlib
from collections.abc import Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from stage_runner.documents import write_atomically

VERSION = 2
SUFFIXES = (".c", ".cc", ".cpp", ".cxx", ".c++", ".C", ".h", ".hh", ".hpp", ".hxx", ".h++", ".inc", ".inl", ".ipp")
MAX_FILE_BYTES = 32 << 20
# A larger file with no brace in it lists constants. Only its includers need it, and they find it by its path.
LARGEST_LIST_OF_CONSTANTS = 256 << 10
BYTES_PER_WORD, PROBES = 2, 6
WORTH_PROCESSES = 2000  # files

_MARGIN_LINE = re.compile(rb"\n[A-Za-z_#}][^\n]*")
_MARGIN_SEED = 0x9E3779B9
_WORDS_ONLY = bytes(byte if re.match(rb"\w", bytes([byte])) else 32 for byte in range(256))
_MULTIPLIERS = np.array([0x9E3779B97F4A7C15 * (2 * probe + 1) ** 5 % 2**64 for probe in range(PROBES)], np.uint64)


@dataclass(frozen=True)
class Mentions:
    files: list[str]  # relative to the tree
    _starts: NDArray[np.int64]  # of each file's filter, in bits, and the end of the last
    _bits: NDArray[np.uint8]

    @classmethod
    def of(
        cls, root: Path, cache: Path, earlier: Path | None = None, cores: int = 1, fingerprint: str | None = None
    ) -> "Mentions":
        """Read from `cache` or `earlier`, if no file has changed. Otherwise made, and stored in `cache`.

        The tree's `fingerprint`, where it has one, spares a look at each file.
        """
        stamps = None if fingerprint else _stamps(root)
        path = cache / f"{hashlib.sha256(repr((VERSION, fingerprint or stamps)).encode()).hexdigest()[:24]}.npy"
        listed = path.with_suffix(".txt")
        if not path.exists():
            shutil.rmtree(cache, ignore_errors=True)
            if earlier and (earlier / path.name).exists() and (earlier / listed.name).exists():
                for each in (listed, path):
                    write_atomically(each, (earlier / each.name).read_bytes())
            else:
                files = list(stamps or _stamps(root))
                write_atomically(listed, "\n".join(files).encode())
                write_atomically(path, _index(root, files, cores))
        files = listed.read_text("utf-8").splitlines()
        stored = np.load(path, mmap_mode="r").view(np.ndarray)
        table = 8 * (len(files) + 1)
        return cls(files, stored[:table].view(np.int64), stored[table:])

    def files_with(self, name: str, *, at_margin: bool = False, among: NDArray[np.intp] | None = None) -> list[str]:
        """With `at_margin`, only on lines that are not indented, where most definitions begin."""
        code = np.uint64(zlib.crc32(name.encode(), _MARGIN_SEED * at_margin))
        numbers = np.arange(len(self.files)) if among is None else among
        for probe in (_MULTIPLIERS * code >> np.uint64(32)).tolist():
            starts = self._starts.take(numbers)
            bits = starts + (probe * (self._starts.take(numbers + 1) - starts) >> 32)
            numbers = numbers[self._bits.take(bits >> 3) >> (bits & 7) & 1 == 1]
        return [self.files[number] for number in numbers.tolist()]

    def numbers_of(self, files: Iterable[str]) -> NDArray[np.intp]:
        """For `among`, which keeps their order."""
        places = ((bisect.bisect_left(self.files, file), file) for file in files)
        return np.array([at for at, file in places if self.files[at : at + 1] == [file]], np.intp)


def _stamps(root: Path) -> dict[str, tuple[int, int]]:
    """Links are left out: one could lead anywhere, and what is read here ends up in the task's output."""
    found = {}
    pending, prefix = [str(root)], len(str(root)) + 1
    while pending:
        for entry in os.scandir(pending.pop()):
            if entry.is_dir(follow_symlinks=False):
                pending += [] if entry.name.startswith(".") else [entry.path]
            elif entry.name.endswith(SUFFIXES) and entry.is_file(follow_symlinks=False):
                status, file = entry.stat(), entry.path[prefix:]
                if status.st_size <= MAX_FILE_BYTES and file.isprintable():
                    found[file] = status.st_size, status.st_mtime_ns
    return {file: found[file] for file in sorted(found)}


def _index(root: Path, files: Sequence[str], cores: int) -> bytes:
    read = partial(_filter, root)
    if cores > 1 and len(files) > WORTH_PROCESSES:
        with ProcessPoolExecutor(cores) as pool:
            filters = list(pool.map(read, files, chunksize=500))
    else:
        filters = list(map(read, files))
    starts = 8 * np.cumsum([0, *map(len, filters)], dtype=np.uint64)
    stream = io.BytesIO()
    np.save(stream, np.frombuffer(b"".join([starts.tobytes(), *filters]), np.uint8))
    return stream.getvalue()


def _filter(root: Path, file: str) -> bytes:
    text = b"\n" + (root / file).read_bytes().removeprefix(b"\xef\xbb\xbf")
    if len(text) > LARGEST_LIST_OF_CONSTANTS and b"{" not in text:
        return bytes(8)
    margin = set(b"".join(_MARGIN_LINE.findall(text)).translate(_WORDS_ONLY).split())
    codes = [*map(zlib.crc32, set(text.translate(_WORDS_ONLY).split())), *(zlib.crc32(w, _MARGIN_SEED) for w in margin)]
    bits = np.zeros(8 * (BYTES_PER_WORD * len(codes) + 8), bool)
    probes = np.array(codes, np.uint64)[:, None] * _MULTIPLIERS >> np.uint64(32)
    bits[probes * np.uint64(len(bits)) >> np.uint64(32)] = True
    return np.packbits(bits, bitorder="little").tobytes()
