"""Turns module offsets into functions and lines. Each address of a binary is looked up once."""

import json
import subprocess
from collections import defaultdict
from pathlib import Path
from typing import Any

from stage_runner.contracts.crashes import Frame
from stage_runner.toolchain.llvm import find_llvm

_known: dict[tuple[Path, int], dict[int, list[Frame]]] = defaultdict(dict)


def symbolise(stacks: list[list[Frame]], binary: Path) -> list[list[Frame]]:
    """Inlined calls become frames of their own. Frames outside `binary` are the system's, and stay as they are."""
    if not binary.exists():
        return stacks

    def is_bare(frame: Frame) -> bool:
        return not frame.function and frame.module.rpartition("/")[2] == binary.name

    known = _known[binary, binary.stat().st_mtime_ns]
    missing = sorted({frame.offset for stack in stacks for frame in stack if is_bare(frame)} - known.keys())
    if missing:
        known.update(_look_up(binary, missing))
    return [
        [call for frame in stack for call in (known.get(frame.offset, [frame]) if is_bare(frame) else [frame])]
        for stack in stacks
    ]


def _look_up(binary: Path, offsets: list[int]) -> dict[int, list[Frame]]:
    command = [str(find_llvm().tool("llvm-symbolizer")), f"--obj={binary}", "--output-style=JSON", "--no-debuginfod"]
    answers = subprocess.run(
        command, input="\n".join(map(hex, offsets)), capture_output=True, text=True, errors="replace", check=False
    )
    parsed = (answer for answer in map(json.loads, answers.stdout.splitlines()) if "Symbol" in answer)
    return {int(answer["Address"], 16): _frames(answer) for answer in parsed}


def _frames(answer: dict[str, Any]) -> list[Frame]:
    offset = int(answer["Address"], 16) - int(answer["Symbol"][-1]["StartAddress"] or "0", 16)
    return [
        Frame(
            function=call["FunctionName"],
            file=call["FileName"],
            line=call["Line"],
            column=call["Column"],
            offset=offset,
        )
        for call in answer["Symbol"]
    ]
