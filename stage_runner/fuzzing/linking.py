"""Linking a harness's fuzz binary, with the runtime that the `run` stage steers it through."""

import os
from pathlib import Path

from stage_runner.contracts.base import ProblemError
from stage_runner.contracts.folder import TaskFolder
from stage_runner.contracts.harnesses import Harness
from stage_runner.contracts.library import LibraryBuild
from stage_runner.toolchain.cache import derived
from stage_runner.toolchain.linking import LinkOutcome, link_harness
from stage_runner.toolchain.llvm import find_llvm
from stage_runner.toolchain.process import run_bounded

RUNTIME = Path(__file__).with_name("runtime")
COMPARISONS = ["switch", *(f"{kind}{size}" for kind in ("cmp", "const_cmp") for size in (1, 2, 4, 8))]
WRAPPED = [
    "LLVMFuzzerTestOneInput",
    "LLVMFuzzerCustomMutator",
    "LLVMFuzzerCustomCrossOver",
    *(f"__sanitizer_cov_trace_{name}" for name in COMPARISONS),
]


def link_fuzzer(folder: TaskFolder, build: LibraryBuild, harness: Harness, *, seconds: float = 600) -> LinkOutcome:
    """Build `folder.binary(harness.name)`. Run by hand, it is a plain libFuzzer target. Safe to call from threads."""
    extra: list[str | Path] = [runtime_object(folder), *(f"-Wl,--wrap={symbol}" for symbol in WRAPPED)]
    return link_harness(folder, build, harness, folder.binary(harness.name), extra=extra, seconds=seconds)


def runtime_object(folder: TaskFolder) -> Path:
    compiled = (derived(folder) / "runtime.o").absolute()
    if not compiled.exists():
        compiled.parent.mkdir(parents=True, exist_ok=True)
        partial = compiled.with_suffix(f".{os.urandom(4).hex()}.partial")
        flags = ["-O2", "-fPIE", "-fno-omit-frame-pointer", "-fno-math-errno", "-w", "-c"]
        done = run_bounded([find_llvm().cc, *flags, RUNTIME / "runtime.c", "-o", partial], seconds=300)
        if not done.ok:
            message = f"Harrow's fuzzing runtime does not compile: {done.text[-1000:]}"
            raise ProblemError("toolchain_broken", message, "Run `harrow doctor`.")
        partial.replace(compiled)
    return compiled
