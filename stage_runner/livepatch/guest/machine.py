"""One boot of the kernel: emulated, with no network and no disk, on an initramfs of BusyBox and given files."""

import re
import stat
import tempfile
from dataclasses import dataclass
from pathlib import Path

from stage_runner.contracts.base import ProblemError
from stage_runner.livepatch.elf import Elf
from stage_runner.livepatch.kernel.files import Kernel
from stage_runner.livepatch.programs import Programs, find, last_lines
from stage_runner.toolchain.process import run_bounded

MEMORY_MB = 768
MAX_OUTPUT_BYTES = 32 << 20
BOOTED = "booted"
# The script reports on a port of its own, descriptor 3, where nothing that the kernel prints can get between.
INIT = f"""#!/bin/busybox sh
/bin/busybox --install -s /bin
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
exec >/dev/console 2>&1 3>/dev/ttyS1
stty raw <&3
echo {BOOTED} >&3
sh /script
exec 3>&-
reboot -f
"""


@dataclass(frozen=True)
class Boot:
    report: str
    console: str
    timed_out: bool


def boot(
    kernel: Kernel, script: str, files: dict[str, bytes], programs: Programs, *, seconds: float, arguments: str = ""
) -> Boot:
    contents = {"init": INIT.encode(), "script": script.encode(), "bin/busybox": _busybox(), **files}
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        (scratch / "initramfs").write_bytes(archive(contents))
        command = [find("qemu-system-x86_64"), "-accel", "tcg", "-cpu", "max", "-m", str(MEMORY_MB), "-no-reboot"]
        command += ["-nodefaults", "-no-user-config", "-nic", "none", "-display", "none"]
        command += ["-serial", "file:console", "-serial", "file:report"]
        command += ["-kernel", str(kernel.image), "-initrd", "initramfs"]
        # On a busy host the emulated timer misses the kernel's check of it at boot, which panics.
        command += ["-append", f"console=ttyS0 no_timer_check quiet panic=-1 oops=panic cryptomgr.notests {arguments}"]
        done = run_bounded(command, seconds=min(seconds, programs.seconds_left), cwd=scratch)
        result = Boot(_read(scratch / "report"), _read(scratch / "console"), done.timed_out)
    if done.timed_out and programs.seconds_left <= 0:
        raise ProblemError("out_of_time", "Time ran out in the virtual machine.", "Raise --time.")
    if not result.report.startswith(BOOTED):
        cause = last_lines(result.console + done.text)
        remedy = "It needs an 8250 serial console, initramfs support and devtmpfs built in."
        raise ProblemError("does_not_boot", f"The kernel does not boot under QEMU: {cause}", remedy)
    return result


def archive(files: dict[str, bytes]) -> bytes:
    """In cpio's `newc` format. The cpio program would need the files on disk."""
    folders = ["bin", "dev", "modules", "proc", "sys", "tmp"]
    members = [(name, stat.S_IFDIR | 0o755, b"") for name in folders]
    members += [(name, stat.S_IFREG | 0o755, content) for name, content in files.items()]
    packed = bytearray()
    for inode, (name, mode, content) in enumerate([*members, ("TRAILER!!!", 0, b"")], 1):
        fields = (inode, mode, 0, 0, 1, 0, len(content), 0, 0, 0, 0, len(name) + 1, 0)
        for part in (b"070701" + b"".join(b"%08x" % field for field in fields) + name.encode() + b"\0", content):
            packed += part
            packed += bytes(-len(packed) % 4)
    return bytes(packed)


def _busybox() -> bytes:
    content = Path(find("busybox")).read_bytes()
    try:
        is_static = Elf.parse(content).section(".interp") is None
    except ValueError:
        is_static = False
    if not is_static:
        message = "The virtual machine needs a statically linked x86-64 BusyBox."
        raise ProblemError("missing_tool", message, "Run: sudo apt-get install busybox-static")
    return content


def _read(path: Path) -> str:
    if not path.exists():
        return ""
    with path.open("rb") as file:
        return re.sub(r"[\r\0]", "", file.read(MAX_OUTPUT_BYTES).decode(errors="replace"))
