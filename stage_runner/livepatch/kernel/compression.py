"""Kernel images and modules, in whichever way the configuration compresses them."""

import subprocess
from pathlib import Path

from stage_runner.contracts.base import ProblemError
from stage_runner.livepatch.elf import IDENTITY
from stage_runner.livepatch.programs import find

PROGRAMS = {b"\x1f\x8b": "gzip", b"\xfd7zXZ": "xz", b"\x02\x21\x4c\x18": "lz4", b"\x28\xb5\x2f\xfd": "zstd"}


def decompress(content: bytes) -> bytes:
    for magic, program in PROGRAMS.items():
        if content.startswith(magic):
            # The exit status says nothing: kbuild appends the size, of which each of these programs complains.
            content = subprocess.run([find(program), "-dc"], input=content, capture_output=True).stdout
    if not content.startswith(IDENTITY):
        raise ProblemError("bad_kernel", "A file of the kernel is damaged, or not packed with gzip, xz, lz4 or zstd.")
    return content


def read_module(path: Path) -> bytes:
    return decompress(path.read_bytes())
