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
from stage_runner.crashes.sources import Sources
from stage_runner.crashes.symbolizer import symbolise
from stage_runner.seeds.corpus import add_inputs, sample_inputs
from stage_runner.toolchain.process import run_bounded
from stage_runner.toolchain.sanitizers import sanitizer_environment

GATE_SECONDS = 60
MAX_SEEDS = 24
SECOND_CHANCE_RUNS = 100_000
MAX_LOOKED_UP = 600
PROBES = [b"\0", b"a", bytes(range(255, 0, -1)), b"0123456789 abcdefghij " * 20]
RELOCATION = np.dtype([("offset", "<u8"), ("info", "<u8"), ("addend", "<u8")])


def objection_to(
    folder: TaskFolder, build: LibraryBuild, harness: Harness, target: str | None, *, is_patient: bool = True
) -> str:
    """Empty if it passes. A harness that crashes passes: the first round meets the crash, and triage judges it."""
    binary, corpus = folder.binary(harness.name).absolute(), folder.corpus(harness.name)
    sources = Sources.of(folder, build)
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        add_inputs(scratch / "inputs", [*PROBES, *sample_inputs(corpus, MAX_SEEDS)])
        if not (objection := _examine(binary, scratch, sources, harness, target)) or not is_patient:
            return objection
        # A check of magic bytes can turn every seed away. What this finds is thrown away with the folder.
        _run(binary, scratch, f"-runs={SECOND_CHANCE_RUNS}", "-max_total_time=10", "-seed=1", "inputs")
        return _examine(binary, scratch, sources, harness, target)


def _run(binary: Path, scratch: Path, *arguments: str) -> str:
    command = [str(binary), "-timeout=2", "-detect_leaks=0", *arguments]
    environment = sanitizer_environment(leaks=False, symbolize=False)
    return run_bounded(command, cwd=scratch, seconds=GATE_SECONDS, env=environment).text


def _examine(binary: Path, scratch: Path, sources: Sources, harness: Harness, target: str | None) -> str:
    kept = Path(tempfile.mkdtemp(dir=scratch))
    control = kept.with_suffix(".log")
    output = _run(binary, scratch, "-merge=1", f"-merge_control_file={control}", str(kept), "inputs")
    if any(path.name.startswith(("crash-", "timeout-", "oom-")) for path in scratch.iterdir()):
        return ""
    log = control.read_text() if control.exists() else ""
    if "STARTED" not in log:
        return f"it does not start: {output.strip()[-300:]}"
    # For each input, libFuzzer lists the edges that no earlier one reached.
    edges = [[int(edge) for edge in line.split()[2:]] for line in re.findall(r"(?m)^COV .*", log)]
    reached = _library_functions(binary, sorted({edge for each in edges for edge in each}), sources, harness)
    if not reached:
        return "it runs none of the library's code"
    if target and not any(re.search(rf"(?<!\w){re.escape(target)}(?!\w)", function) for function in reached):
        return f"it never reaches {target} in the library's own source"
    return "" if sum(map(bool, edges)) > 1 else "what it runs does not depend on its input"


def _library_functions(binary: Path, edges: list[int], sources: Sources, harness: Harness) -> set[str]:
    addresses, is_entry = _edge_table(binary)
    chosen = sorted(edges, key=lambda edge: not is_entry[edge])[:MAX_LOOKED_UP]
    [frames] = symbolise([[Frame(module=binary.name, offset=int(addresses[edge])) for edge in chosen]], binary)
    own = [harness.source, *harness.flags]
    inside = (frame for frame in frames if sources.is_the_librarys(frame))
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
