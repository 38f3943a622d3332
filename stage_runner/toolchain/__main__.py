"""`python -m stage_runner.toolchain`: check the toolchain, and print the result as JSON for `harrow doctor`."""

import shutil
from collections.abc import Callable, Iterator
from functools import partial

from stage_runner.contracts.base import ProblemError
from stage_runner.contracts.checkup import Check, Checkup
from stage_runner.toolchain.llvm import Llvm, find_llvm, install_remedy
from stage_runner.toolchain.runtime_facts import CANARY_RUNS, probe_sanitizers

_LLVM_TOOLS = ("ld.lld", "llvm-ar", "llvm-nm", "llvm-cov", "llvm-profdata", "llvm-symbolizer")
# By program, its package. Only repositories that use one need it.
_BUILD_TOOLS = {
    "make": "make",
    "cmake": "cmake",
    "ninja": "ninja-build",
    "meson": "meson",
    "autoreconf": "autoconf",
    "automake": "automake",
    "libtoolize": "libtool",
    "autopoint": "autopoint",
    "pkg-config": "pkg-config",
    "bison": "bison",
    "flex": "flex",
    # For live patches.
    "qemu-system-x86_64": "qemu-system-x86",
    "busybox": "busybox-static",
    "lz4": "lz4",
}


def check_toolchain() -> Checkup:
    clang = _attempt("clang", lambda: f"version {find_llvm().version}, {find_llvm().cc}")
    checks = [clang, *(_llvm_checks(find_llvm()) if clang.ok else ()), _program("git", "git", required=True)]
    return Checkup(
        checks=[*checks, *(_program(name, package, required=False) for name, package in _BUILD_TOOLS.items())]
    )


def _llvm_checks(llvm: Llvm) -> Iterator[Check]:
    yield from (_attempt(name, partial(llvm.tool, name)) for name in _LLVM_TOOLS)
    yield _attempt("libclang", lambda: llvm.libclang)
    runtime = next(llvm.resource_dir.rglob("libclang_rt.fuzzer[-.]*"), None)
    remedy = "" if runtime else install_remedy(llvm.version)
    yield Check(name="libFuzzer", ok=bool(runtime), detail=str(runtime.parent) if runtime else "missing", remedy=remedy)
    try:
        leaks = probe_sanitizers()
    except ProblemError as failure:
        yield _failed("AddressSanitizer", failure)
        return
    yield Check(name="AddressSanitizer", ok=True, detail=f"started {CANARY_RUNS} times out of {CANARY_RUNS}")
    yield Check(
        name="LeakSanitizer",
        ok=leaks,
        required=False,
        detail="found a planted leak" if leaks else "cannot use ptrace here, so leaks will not be checked",
        remedy="" if leaks else "Run Harrow outside a debugger, and where a process may trace its own threads.",
    )


def _attempt(name: str, find: Callable[[], object]) -> Check:
    try:
        return Check(name=name, ok=True, detail=str(find()))
    except ProblemError as failure:
        return _failed(name, failure)


def _failed(name: str, failure: ProblemError) -> Check:
    return Check(name=name, ok=False, detail=failure.problem.message, remedy=failure.problem.remedy)


def _program(name: str, package: str, *, required: bool) -> Check:
    path = shutil.which(name)
    remedy = "" if path else f"Run: sudo apt-get install {package}"
    return Check(name=name, ok=bool(path), required=required, detail=path or "missing", remedy=remedy)


if __name__ == "__main__":
    print(check_toolchain().model_dump_json())
