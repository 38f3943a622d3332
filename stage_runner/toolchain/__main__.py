"""`python -m stage_runner.toolchain`: check the toolchain, and print the result as JSON for `harrow doctor`."""

import os
import shutil
import sysconfig
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from stage_runner.contracts.base import ProblemError
from stage_runner.contracts.checkup import INSTALL, Check, Checkup
from stage_runner.toolchain.llvm import Llvm, find_llvm, install_remedy
from stage_runner.toolchain.process import run_bounded
from stage_runner.toolchain.runtime_facts import CANARY_RUNS, probe_sanitizers

_LLVM_TOOLS = ("ld.lld", "llvm-ar", "llvm-nm", "llvm-cov", "llvm-profdata", "llvm-symbolizer")
_LIBRARIES = f"/usr/lib/{sysconfig.get_config_var('MULTIARCH')}"
# By program or file, its package. Only some sources, repositories or kernels need each.
_FOR_SOURCES = {"ssh": "openssh-client", "update-ca-certificates": "ca-certificates"}
_FOR_BUILDS = {
    "g++": "g++",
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
    "/usr/include/zlib.h": "zlib1g-dev",
}
_FOR_KERNELS = {
    "qemu-system-x86_64": "qemu-system-x86",
    "gcc": "gcc",
    "readelf": "binutils",
    "xz": "xz-utils",
    "lz4": "lz4",
    "zstd": "zstd",
    f"{_LIBRARIES}/libc.a": "libc6-dev",
    f"{_LIBRARIES}/libelf.so.1": "libelf1",
    "/usr/share/keyrings/debian-archive-keyring.gpg": "debian-archive-keyring",
}


def check_toolchain() -> Checkup:
    clang = _attempt("clang", lambda: f"version {find_llvm().version}, {find_llvm().cc}")
    llvm = [clang, *(_llvm_checks(find_llvm()) if clang.ok else ())]
    by_kinds = {
        (): [_installed("git", "git", required=True), *_optional(_FOR_SOURCES)],
        ("fuzz", "harness"): [*llvm, *_optional(_FOR_BUILDS)],
        ("fuzz", "harness", "livepatch"): [_installed("make", "make")],
        ("livepatch",): [*_optional(_FOR_KERNELS), _static_busybox()],
    }
    return Checkup(
        checks=[check.model_copy(update={"kinds": [*kinds]}) for kinds, checks in by_kinds.items() for check in checks]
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


def _optional(packages: dict[str, str]) -> list[Check]:
    return [_installed(name, package) for name, package in packages.items()]


def _installed(name: str, package: str, *, required: bool = False) -> Check:
    path = shutil.which(name, os.R_OK if Path(name).is_absolute() else os.X_OK)
    remedy = "" if path else INSTALL + package
    return Check(name=Path(name).name, ok=bool(path), required=required, detail=path or "missing", remedy=remedy)


def _static_busybox() -> Check:
    """Most machines have the dynamic one, which cannot start in the virtual machine."""
    check = _installed("busybox", "busybox-static")
    if check.ok and run_bounded(["ldd", check.detail], seconds=60).ok:
        detail = f"{check.detail} is not linked statically"
        return Check(name=check.name, ok=False, required=False, detail=detail, remedy=INSTALL + "busybox-static")
    return check


if __name__ == "__main__":
    print(check_toolchain().model_dump_json())
