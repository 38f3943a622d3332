"""Coverage the ordinary way: a libFuzzer process, llvm-profdata and llvm-cov. Replay is compared with this."""

import json
import os
import subprocess
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

from stage_runner.contracts.folder import TaskFolder
from stage_runner.contracts.harnesses import Harness
from stage_runner.contracts.library import LibraryBuild
from stage_runner.coverage.index import BranchIndex, Flags
from stage_runner.toolchain.linking import link_harness
from stage_runner.toolchain.llvm import find_llvm

# A function, a condition's line and column, and an outcome. A macro used twice gives one of these twice.
Side = tuple[str, int, int, bool]


class Reference:
    def __init__(self, folder: TaskFolder, build: LibraryBuild, harness: Harness) -> None:
        self.folder, self.tree = folder, build.tree
        self.binary = folder.binary(harness.name, "reference")
        linked = link_harness(folder, build, harness, self.binary, "coverage", extra=["-O0"])
        if not linked.ok:
            raise RuntimeError(linked.log)

    def export(self, *inputs: Path) -> dict[str, Any]:
        llvm = find_llvm()
        with tempfile.TemporaryDirectory() as scratch:
            raw, merged = Path(scratch, "raw"), Path(scratch, "merged")
            environment = os.environ | {"LLVM_PROFILE_FILE": str(raw), "ASAN_OPTIONS": "detect_leaks=0"}
            subprocess.run([self.binary, "-detect_leaks=0", *inputs], env=environment, capture_output=True, check=True)
            subprocess.run([llvm.tool("llvm-profdata"), "merge", "-sparse", raw, "-o", merged], check=True)
            command: list[str | Path] = [llvm.tool("llvm-cov"), "export", self.binary, f"-instr-profile={merged}"]
            command += ["-ignore-filename-regex=fuzz/harnesses/", "-skip-expansions"]
            return dict(json.loads(subprocess.check_output(command, stderr=subprocess.DEVNULL))["data"][0])

    def sides_taken(self, exported: dict[str, Any]) -> Counter[Side]:
        return Counter(
            (function["name"], line, column, outcome)
            for function in exported["functions"]
            if function["filenames"][0].startswith(self.tree)
            for line, column, _, _, true, false, *_ in function["branches"]
            for outcome, runs in ((True, true), (False, false))
            if runs
        )


def sides_by_replay(index: BranchIndex, taken: Flags) -> Counter[Side]:
    sides = taken.nonzero()[0]
    branches = index.branches[sides // 2]
    return Counter(
        (index.symbols[function], span[0], span[1], side % 2 == 0)
        for function, span, side in zip(branches["function"], branches["span"].tolist(), sides.tolist(), strict=True)
    )
