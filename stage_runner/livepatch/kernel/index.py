"""What is worked out once for a kernel: its objects, their includes, its symbols and its unpacked image."""

import json
import re
import struct
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import astuple, dataclass
from functools import cached_property
from pathlib import Path

from stage_runner.contracts.base import ProblemError
from stage_runner.contracts.livepatch import VMLINUX
from stage_runner.livepatch.guest.symbols import read_symbols
from stage_runner.livepatch.kernel.compression import decompress
from stage_runner.livepatch.kernel.files import GENERATED, Kernel
from stage_runner.livepatch.kernel.includes import find_includers
from stage_runner.livepatch.kernel.units import Unit, list_units
from stage_runner.livepatch.programs import Programs

UNITS, INCLUDERS, SYMBOLS = "units.json", "includers.json", "kallsyms"


@dataclass(frozen=True)
class Export:
    object: str
    namespace: str


@dataclass(frozen=True)
class Index:
    kernel: Kernel

    @cached_property
    def units(self) -> dict[str, list[Unit]]:
        """By source file."""
        units = defaultdict(list)
        for row in json.loads((self.kernel.index / UNITS).read_bytes()):
            units[row[0]].append(Unit(*row))
        return dict(units)

    @cached_property
    def includers(self) -> dict[str, list[str]]:
        includers: dict[str, list[str]] = json.loads((self.kernel.index / INCLUDERS).read_bytes())
        return includers

    @cached_property
    def exports(self) -> dict[str, Export]:
        rows = (line.split("\t") for line in (self.kernel.build / "Module.symvers").read_text().splitlines())
        return {row[1]: Export(Path(row[2]).name.replace("-", "_"), "".join(row[4:5])) for row in rows}

    @property
    def symbols(self) -> str:
        return (self.kernel.index / SYMBOLS).read_text()

    @property
    def vmlinux(self) -> bytes:
        return (self.kernel.index / VMLINUX).read_bytes()


def write_index(kernel: Kernel, folder: Path, programs: Programs) -> None:
    vmlinux = decompress(_payload(kernel.image))
    built_as = re.search(rb"Linux version (\d\S*) ", vmlinux)
    if not built_as or built_as[1].decode(errors="replace") != kernel.facts.release:
        message = f"{kernel.image} is not the image of {kernel.facts.release}, which {kernel.build} was built as."
        raise ProblemError("bad_kernel", message, "Give the image and the build output of one build.")
    (folder / VMLINUX).write_bytes(vmlinux)
    with ThreadPoolExecutor(1) as beside:
        symbols = beside.submit(read_symbols, kernel, programs)
        units = list_units(kernel, folder / GENERATED, programs)
        (folder / UNITS).write_text(json.dumps([astuple(unit) for unit in units]))
        (folder / INCLUDERS).write_text(json.dumps(find_includers(kernel.source, (unit.source for unit in units))))
        (folder / SYMBOLS).write_text(symbols.result())


def _payload(image: Path) -> bytes:
    """The compressed vmlinux, found as the x86 boot protocol describes."""
    content = image.read_bytes()
    if content[0x202:0x206] != b"HdrS":
        raise ProblemError("bad_kernel", f"{image} is not a bzImage.", "Give the vmlinuz file that the machine boots.")
    offset, size = struct.unpack_from("<II", content, 0x248)
    start = (content[0x1F1] + 1) * 512 + offset
    return content[start : start + size]
