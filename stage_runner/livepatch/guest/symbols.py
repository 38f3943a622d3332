"""The kernel's symbols, from the kernel itself: Debian ships no System.map, and their order is what counts."""

from stage_runner.contracts.base import ProblemError
from stage_runner.livepatch.guest.machine import boot
from stage_runner.livepatch.kernel.files import Kernel
from stage_runner.livepatch.programs import Programs, last_lines

END = "end of symbols"
SCRIPT = f"dd if=/proc/kallsyms bs=64k >&3 && echo {END} >&3"
SECONDS = 900


def read_symbols(kernel: Kernel, programs: Programs) -> str:
    """Lines of address, type and name, with the addresses that vmlinux was linked for."""
    booted = boot(kernel, SCRIPT, {}, programs, seconds=SECONDS, arguments="nokaslr")
    lines = booted.report.splitlines()
    if lines[-1] != END:
        raise ProblemError("does_not_boot", f"The kernel did not list its symbols: {last_lines(booted.console)}")
    return "".join(f"{line}\n" for line in lines[1:-1] if not line.endswith("]"))
