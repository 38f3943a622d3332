"""The test that a built harness must pass: it runs the library's own code, in a way that depends on its input."""

import re
import tempfile
from pathlib import Path

import numpy as np
from elftools.elf.elffile import ELFFile

from stage_runner.contracts.crashes import Frame
from stage_runner.contracts.folder import TaskFolder
from stage_runner.contracts.harnesses import Harness
from stage_runner.contracts.library import LibraryBuild
from stage_runner.crashes.symbolizer import symbolise
from stage_runner.seeds.corpus import input_names, read_input
from stage_runner.toolchain.process import run_bounded
from stage_runner.toolchain.sanitizers import sanitizer_environment

GATE_SECONDS = 60
MAX_SEEDS = 24
MAX_LOOKED_UP = 600
PROBES = [b"\0", b"a", bytes(range(255, 0, -1)), b"0123456789 abcdefghij " * 20]
RELOCATION = np.dtype([("offset", "<u8"), ("info", "<u8"), ("addend", "<u8")])


def objection_to(folder: TaskFolder, build: LibraryBuild, harness: Harness, target: str | None) -> str:
    """Empty if it passes. A harness that crashes passes: the first round meets the crash, and triage judges it."""
    binary, corpus = folder.binary(harness.name).absolute(), folder.corpus(harness.name)
    seeds = [read_input(corpus, name) or b"" for name in input_names(corpus)[:MAX_SEEDS]]
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        for directory in ("kept", "inputs"):
            (scratch / directory).mkdir()
        for position, data in enumerate([*PROBES, *seeds]):
            (scratch / "inputs" / str(position)).write_bytes(data)
        command = [
            str(binary),
            "-merge=1",
            "-merge_control_file=log",
            "-timeout=2",
            "-detect_leaks=0",
            "kept",
            "inputs",
        ]
        environment = sanitizer_environment(leaks=False, symbolize=False)
        ran = run_bounded(command, cwd=scratch, seconds=GATE_SECONDS, env=environment)
        log = (scratch / "log").read_text() if (scratch / "log").exists() else ""
        if any(scratch.glob("crash-*")) or any(scratch.glob("timeout-*")) or any(scratch.glob("oom-*")):
            return ""
    if "STARTED" not in log:
        return f"it does not start: {ran.text.strip()[-300:]}"
    # For each input, libFuzzer lists the edges that no earlier one reached.
    edges = [[int(edge) for edge in line.split()[2:]] for line in re.findall(r"(?m)^COV .*", log)]
    reached = _library_functions(binary, sorted({edge for each in edges for edge in each}), build, harness)
    if not reached:
        return "it runs none of the library's code"
    if target and not any(re.search(rf"(?<!\w){re.escape(target)}(?!\w)", function) for function in reached):
        return f"it never reaches {target} in the library's own source"
    return (
        "" if sum(map(bool, edges)) > 1 or harness.shape == "existing" else "what it runs does not depend on its input"
    )


def _library_functions(binary: Path, edges: list[int], build: LibraryBuild, harness: Harness) -> set[str]:
    addresses, is_entry = _edge_table(binary)
    chosen = sorted(edges, key=lambda edge: not is_entry[edge])[:MAX_LOOKED_UP]
    [frames] = symbolise([[Frame(module=binary.name, offset=int(addresses[edge])) for edge in chosen]], binary)
    own = [harness.source, *harness.flags]
    inside = (frame for frame in frames if f"{build.tree}/" in frame.file)
    return {frame.function for frame in inside if not any(frame.file.endswith(source) for source in own)}


def _edge_table(binary: Path) -> tuple[np.ndarray, np.ndarray]:
    """Each edge's address, which a relocation holds, and whether it starts a function."""
    with binary.open("rb") as stream:
        elf = ELFFile(stream)
        section, dynamic = elf.get_section_by_name("__sancov_pcs"), elf.get_section_by_name(".rela.dyn")
        assert section and dynamic
        table = np.frombuffer(section.data(), "<u8").copy()
        relocations = np.frombuffer(dynamic.data(), RELOCATION)
        start = section["sh_addr"]
    inside = relocations[(relocations["offset"] >= start) & (relocations["offset"] < start + table.nbytes)]
    table[(inside["offset"] - start) // 8] = inside["addend"]
    return table[::2], table[1::2] & 1
