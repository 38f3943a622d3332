"""Debian's real kernel, fetched once for all tests and benchmarks, and small fixes to it.

lend_kernel(home)                      # a HARROW_HOME in which `--kernel` release() needs no download
patch, check = meminfo_fix()           # the cheapest fix whose effect can be seen
"""

import os
import re
import tempfile
from functools import cache
from pathlib import Path

import platformdirs

from stage_runner.contracts.livepatch import KERNEL_CACHE
from stage_runner.livepatch.kernel import debian
from stage_runner.livepatch.kernel.cache import make_once
from stage_runner.livepatch.kernel.files import Kernel
from stage_runner.livepatch.kernel.index import write_index
from stage_runner.livepatch.patches.applying import unified_diff
from stage_runner.livepatch.programs import Programs

CACHE = platformdirs.user_cache_path("harrow") / "test-kernels"


@cache
def release():
    """The one named in TEST_KERNEL, or one that is in the cache, or the oldest cloud 6.1 that Debian still has."""
    cached = sorted(path.name for path in CACHE.glob("6.1.0-*-cloud-amd64"))
    if known := os.environ.get("TEST_KERNEL") or next(iter(cached), None):
        return known
    like = "6.1.0-1-cloud-amd64"
    with tempfile.TemporaryDirectory() as scratch:
        apt = debian.Apt.set_up(Path(scratch), debian.sources(like, "6.1"), Programs.within(600))
        offered = [name for name in apt.releases(like) if name.startswith("6.1.0-")]
    return min(offered, key=lambda name: int(re.split(r"[.-]", name)[3]))


def cached_kernel(name=None):
    name, programs = name or release(), Programs.within(3600, os.cpu_count())
    make_once(CACHE / name, lambda folder: debian.fetch(name, folder, programs))
    kernel = Kernel.in_cache(CACHE / name)
    make_once(kernel.index, lambda folder: write_index(kernel, folder, programs))
    return kernel


def lend_kernel(home, name=None):
    cached_kernel(name)
    link = Path(home) / "output" / KERNEL_CACHE
    link.parent.mkdir(parents=True, exist_ok=True)
    if not link.exists():
        link.symlink_to(CACHE)


def fix(*edits):
    """A diff against the kernel, from (path, old, new). `old` stands once in its file."""
    tree, texts = cached_kernel().source, {}
    for path, old, new in edits:
        text = texts.get(path) or (tree / path).read_text()
        assert text.count(old) == 1, f"{path} has {old!r} {text.count(old)} times"
        texts[path] = text.replace(old, new)
    return "".join(unified_diff(path, (tree / path).read_text(), text) for path, text in texts.items())


def before(path, line, added):
    return path, line, f"{added}\n{line}"


MEMINFO = "fs/proc/meminfo.c"
FIRST_LINE_OF_MEMINFO = '\tshow_val_kb(m, "MemTotal:       ", i.totalram);'


def meminfo_fix():
    return fix(
        before(MEMINFO, FIRST_LINE_OF_MEMINFO, '\tseq_puts(m, "Patched: yes\\n");')
    ), "grep Patched /proc/meminfo"
