"""What objects define and need, and where on this machine the rest can be found."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from stage_runner.toolchain.diagnosis import BuildFailure
from stage_runner.toolchain.linking import linker_flags
from stage_runner.toolchain.llvm import find_llvm
from stage_runner.toolchain.process import run_bounded
from stage_runner.toolchain.recording.recorder import library_folders

_SYMBOL_LINE = re.compile(r"^(.+?\.(?:o|so|a))(?::\S+)?: +[0-9a-f]* +(\w) ([^@\n]+)", re.MULTILINE)
_INSTRUMENTATION = ("asan.", "sancov.", "__asan", "___asan", "__odr_asan", "__sancov", "__start_", "__stop_")
_LARGEST_SYSTEM_LIBRARY = 20 << 20
_NM_OUTPUT_LIMIT = 1 << 29


@dataclass
class Symbols:
    strong: set[str] = field(default_factory=set)  # a second definition of one of these is an error
    defined: set[str] = field(default_factory=set)
    needed: set[str] = field(default_factory=set)

    @property
    def instrumented(self) -> bool:
        return {"__asan_init", "__sanitizer_cov_8bit_counters_init", "__sanitizer_cov_pcs_init"} <= self.needed


def plain_name(symbol: str) -> str:
    """A demangled symbol without its scope and parameters."""
    return str(["", *re.findall(r"\w+", symbol.partition("(")[0])][-1])


def read_symbols(root: Path, files: Sequence[str], *options: str) -> dict[str, Symbols]:
    table: dict[str, Symbols] = defaultdict(Symbols)
    if not files:
        return table
    command: list[str | Path] = [find_llvm().tool("llvm-nm"), "--print-file-name", "--demangle", *options, *files]
    listing = run_bounded(command, cwd=root, seconds=600, output_limit=_NM_OUTPUT_LIMIT).text
    for file, kind, name in _SYMBOL_LINE.findall(listing):
        symbols = table[file]
        if kind == "U":
            symbols.needed.add(name)
        elif not name.startswith(_INSTRUMENTATION):
            if kind in "TDBRWVCiu":
                symbols.defined.add(name)
            if kind in "TDBR":
                symbols.strong.add(name)
    return table


def unresolved_symbols(root: Path, objects: Sequence[str], link_flags: list[str]) -> set[str]:
    """Link the objects whole. Libraries that this machine lacks leave `link_flags`, in case none is needed."""
    command: list[str | Path] = [find_llvm().cxx, *linker_flags("fuzz"), *objects, "-o", os.devnull]
    command.append("-Wl,--defsym=main=0,--error-limit=0,-z,muldefs,--strip-all")
    linked = run_bounded([*command, *link_flags], cwd=root, seconds=600, output_limit=_NM_OUTPUT_LIMIT)
    if absent := set(re.findall(r"unable to find library (-l\S+)", linked.text)) & set(link_flags):
        link_flags[:] = [flag for flag in link_flags if flag not in absent]
        return unresolved_symbols(root, objects, link_flags)
    names = set(re.findall(r"undefined (?:hidden |protected )?symbol: (.+)", linked.text))
    if not linked.ok and not names:
        raise BuildFailure("the library does not link", linked.text)
    return names


def libraries_defining(wanted: Collection[str], own: Collection[str], prefix: str | None) -> list[str]:
    """Link flags for installed libraries that define `wanted`. An installed copy of the library itself is no help."""
    folders = [Path(folder) for base in (prefix, "/usr/local", "/usr") if base for folder in library_folders(base)]
    shared = [str(path) for folder in folders for path in sorted(folder.glob("lib*.so")) if _is_small(path)]
    static = [str(path) for folder in library_folders(prefix) for path in Path(folder).glob("lib*.a")] if prefix else []
    offered = read_symbols(Path("/"), static, "--defined-only") | read_symbols(
        Path("/"), shared, "-D", "--defined-only"
    )
    remaining = set(wanted)
    flags = []
    for file, symbols in sorted(
        offered.items(), key=lambda item: (not item[0].startswith(prefix or "/"), len(item[0]))
    ):
        if remaining & symbols.defined and len(symbols.strong.intersection(own)) < max(2, len(own) // 10):
            remaining -= symbols.defined
            flags.append(f"-l{Path(file).stem.removeprefix('lib')}")
    return flags


def _is_small(path: Path) -> bool:
    return path.is_file() and path.stat().st_size < _LARGEST_SYSTEM_LIBRARY
