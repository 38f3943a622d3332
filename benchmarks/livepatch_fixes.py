"""Real fixes: what Debian changed in single C files between two versions, made live patches for the older one.

    python -m benchmarks.livepatch_fixes --keep DIR [--seed N] [--count N] [--apart-from-seed N]

Files are drawn uniformly from those that the configuration builds and whose newer version compiles in the older
tree. Which functions change is worked out a second time, from objdump's listing and with none of the builder's code.
"""

import argparse
import filecmp
import json
import os
import random
import re
import statistics
import subprocess
import sys
import time
from itertools import islice
from pathlib import Path

from benchmarks.tasks import harrow
from stage_runner.livepatch.kernel import debian
from stage_runner.livepatch.kernel.cache import make_once
from stage_runner.livepatch.kernel.files import Kernel
from stage_runner.livepatch.kernel.index import Index
from stage_runner.livepatch.programs import Programs
from tests.support.kernels import cached_kernel, lend_kernel

OLDER, NEWER = "6.1.0-47-cloud-amd64", "6.1.176-1"
REPORTED_SEED, WANTED, SECONDS_FOR_ONE = 2027, 0.7, 60


def newer_source(folder: Path, release: str, version: str) -> Path:
    def fill(partial: Path) -> None:
        apt = debian.Apt.set_up(partial / "apt", debian.sources(release, "6.1"), Programs.within(3600))
        subprocess.run(["dpkg-deb", "-x", *apt.download([f"linux-source-6.1={version}"]), partial], check=True)
        subprocess.run(["tar", "-xf", "usr/src/linux-source-6.1.tar.xz"], cwd=partial, check=True)

    make_once(folder / version, fill)
    return folder / version / "linux-source-6.1"


def listing(index: Index, path: str, source: Path, scratch: Path) -> dict[str, str] | None:
    """Each function's instructions, with cold parts joined on. None if the file does not compile."""
    kernel, copy = index.kernel, scratch / Path(path).name
    copy.write_bytes(source.read_bytes())
    flags = [
        "-g0",
        "-Wno-error",
        "-D__LINE__=1",
        "-ffunction-sections",
        "-fdata-sections",
        "-iquote",
        kernel.source / Path(path).parent,
    ]
    command = [*index.units[path][0].compiler(kernel, kernel.source), *flags, "-c", copy, "-o", scratch / "unit.o"]
    if subprocess.run(command, cwd=kernel.build, capture_output=True).returncode:
        return None
    dump = ["objdump", "-dr", "--no-show-raw-insn", "--no-addresses", scratch / "unit.o"]
    text = subprocess.run(dump, capture_output=True, text=True, check=True).stdout
    functions: dict[str, str] = {}
    for name, body in re.findall(r"^<(\S+)>:\n(.*?)(?=\n\n|\Z)", text, re.MULTILINE | re.DOTALL):
        # Numbered names, and offsets into sections that many functions share, move with any change to the file.
        body = re.sub(r"(R_X86_64_\w+\t\S*?)(\.\d+|\d+|[+-]0x\w+)*$|\s*#.*", r"\1", body, flags=re.MULTILINE)
        body = re.sub(r"^\s*(data16 |cs )*(nop\w*|xchg +%ax,%ax).*\n?", "", body, flags=re.MULTILINE)
        # Objdump names a target that is still to be relocated after whatever symbol has the same offset.
        body = re.sub(r"<\S+>(?=\n\s*R_X86_64)", "", body)
        # A string's section is named after the first function that uses it.
        body = re.sub(r"\.rodata\.\S+\.str$", "a string", body, flags=re.MULTILINE)
        if not name.startswith("."):
            functions[name.removesuffix(".cold")] = functions.get(name.removesuffix(".cold"), "") + body.strip()
    return functions


def draw(index: Index, newer: Path, seed: int, scratch: Path, left_out: set[str]):
    """Each file, with the functions that it changes."""
    older = index.kernel.source
    built = (path for path in sorted(index.units) if path.endswith(".c") and (older / path).exists())
    changed = [path for path in built if (newer / path).exists() and not filecmp.cmp(older / path, newer / path, False)]
    print(f"{len(changed)} files that this configuration builds differ")
    random.Random(seed).shuffle(changed)
    for path in changed:
        if path not in left_out and (after := listing(index, path, newer / path, scratch)) is not None:
            before = listing(index, path, older / path, scratch) or {}
            yield path, sorted(name for name in before if after.get(name, before[name]) != before[name])


def drawn(options: argparse.Namespace, kernel: Kernel, newer: Path, seed: int, count: int, left_out: set[str]) -> dict:
    record = options.keep / f"draw-{options.kernel}-{options.newer}-{seed}-{count}-{len(left_out)}.json"
    if not record.exists():
        files = islice(draw(Index(kernel), newer, seed, options.keep, left_out), count)
        record.write_text(json.dumps(dict(files)))
    return json.loads(record.read_text())


def write_patch(path: str, older: Path, newer: Path, folder: Path) -> Path:
    command = ["diff", "-up", f"--label=a/{path}", f"--label=b/{path}", older / path, newer / path]
    patch = folder / f"{path.replace('/', '-')}.patch"
    patch.write_bytes(subprocess.run(command, capture_output=True).stdout)
    return patch


def judge(path: str, expected: list[str], result: dict) -> bool:
    build = result["build"] or {"functions": [], "new_functions": []}
    hooked = {function["name"] for function in build["functions"]}
    missed = sorted(set(expected) - hooked - set(build["new_functions"])) if result["build"] else []
    said = f"{len(hooked)} hooked, {len(expected)} changed by objdump" + (f", MISSED {missed}" if missed else "")
    print(f"{path:48} {result['outcome']:10} {result['elapsed_seconds']:5.1f} s  {result['reason'] or said}")
    if result["outcome"] == "not_needed" and expected:
        print(f"    but objdump sees changes in {expected}")
    return result["success"] and not missed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--keep", type=Path, required=True, help="a folder for the newer source, draws and tasks")
    parser.add_argument("--kernel", default=OLDER)
    parser.add_argument("--newer", default=NEWER, help="a version of linux-source-6.1")
    parser.add_argument("--seed", type=int, default=REPORTED_SEED)
    parser.add_argument("--count", type=int, default=20)
    parser.add_argument("--apart-from-seed", type=int, help="for tuning: leave out the 20 files of that seed")
    parser.add_argument("--start", type=int, default=0, help="pass over so many of the files")
    options = parser.parse_args()
    options.keep = options.keep.resolve()
    (options.keep / "patches").mkdir(parents=True, exist_ok=True)
    kernel, newer = cached_kernel(options.kernel), newer_source(options.keep, options.kernel, options.newer)
    lend_kernel(options.keep / "home", options.kernel)
    apart = options.apart_from_seed
    left_out = set() if apart is None else set(drawn(options, kernel, newer, apart, 20, set()))
    files = list(drawn(options, kernel, newer, options.seed, options.count, left_out).items())[options.start :]

    passed, seconds, stage_cpu = 0, [], 0.0
    for path, expected in files:
        patch, began = write_patch(path, kernel.source, newer, options.keep / "patches"), time.monotonic()
        job = harrow(options.keep / "home", "livepatch", patch, "--kernel", options.kernel, "--model", "none")
        (result,) = job["result"]["patches"]
        seconds += [time.monotonic() - began] * result["success"]
        records = Path(job["output_dir"]).glob("stages/*/result.json")
        stage_cpu += sum(json.loads(record.read_text())["cpu_seconds"] for record in records)
        passed += judge(path, expected, result)
    print(f"{passed} of {len(files)} load and revert with every changed function patched")
    print(f"the whole command: median {statistics.median(seconds):.1f} s, longest {max(seconds):.1f} s")
    print(f"stages took {stage_cpu / len(files):.1f} CPU s a fix; load average {os.getloadavg()[1]:.1f}")
    sys.exit(passed < WANTED * len(files) or max(seconds) >= SECONDS_FOR_ONE)


if __name__ == "__main__":
    main()
