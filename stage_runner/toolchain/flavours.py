"""The ways in which a library and its harnesses are compiled."""

from typing import Literal

Flavour = Literal["fuzz", "coverage", "repro"]

# Undefined behaviour that maintainers fix. A null dereference faults anyway; `alignment`, `function`, `enum` and
# `pointer-overflow` mostly report idioms that work everywhere, and would end every input at the same harmless line.
UNDEFINED_CHECKS = (
    "array-bounds,bool,builtin,float-cast-overflow,integer-divide-by-zero,"
    "return,shift,signed-integer-overflow,unreachable,vla-bound"
)
SANITIZERS = (f"-fsanitize=address,{UNDEFINED_CHECKS}", "-fno-sanitize-recover=all")

# Old code needs the errors that clang has added since turned back into warnings.
LENIENCE = (
    "-w",
    "-Wno-error=implicit-function-declaration",
    "-Wno-error=implicit-int",
    "-Wno-error=int-conversion",
    "-Wno-error=incompatible-function-pointer-types",
    "-Wno-error=return-type",
    "-Wno-error=register",
    "-Wno-error=c++11-narrowing",
    "-Wno-error=reserved-user-defined-literal",
    "-Wno-error=enum-constexpr-conversion",
)

# Compilers run in the task's folder, so traces and coverage name files relative to it wherever it is mounted.
_COMMON = ("-UNDEBUG", "-fno-omit-frame-pointer", "-ffile-compilation-dir=.")

FLAVOUR_FLAGS: dict[Flavour, tuple[str, ...]] = {
    "fuzz": (
        *_COMMON,
        *SANITIZERS,
        "-O2",
        "-gline-tables-only",
        "-fno-optimize-sibling-calls",
        "-ffunction-sections",
        "-fdata-sections",
        # Besides the next line's counters, this keeps branches as branches and strcmp as a call that libFuzzer sees.
        "-fsanitize=fuzzer-no-link",
        "-fsanitize-coverage=inline-8bit-counters,pc-table,trace-cmp,indirect-calls",
        "-fno-sanitize-coverage=stack-depth",
    ),
    "coverage": (*_COMMON, "-O0", "-fsanitize=address", "-fprofile-instr-generate", "-fcoverage-mapping"),
    "repro": (*_COMMON, *SANITIZERS, "-O0", "-g"),
}
