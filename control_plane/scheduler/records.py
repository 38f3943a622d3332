"""A stage's record in _k8s_jobs/, for people who debug with `ls` and `cat`."""

import os
from contextlib import suppress
from pathlib import Path

from control_plane import untrusted
from control_plane.executors.base import Launch
from control_plane.output import OutputFolder
from stage_runner.contracts.stage import StageRecord, StageResult

LOG_TAIL_BYTES = 8192


def write(output: OutputFolder, launch: Launch, result: StageResult, retries: int) -> None:
    request = launch.request
    path = output.record(request.task_id, request.key, "json")
    record = StageRecord(request=request, result=result, retries=retries)
    untrusted.write_document(output.root, path.relative_to(output.root), record)
    if error := result.error:
        text = f"{error.code}: {error.message}\n{error.remedy}\n\nThe end of its log:\n{log_tail(launch.log)}"
        output.record(request.task_id, request.key, "error.txt").write_text(text, encoding="utf-8")


def last_words(log: Path) -> str:
    line = "".join(filter(str.isprintable, log_tail(log).strip().rpartition("\n")[2]))[:200]
    return line and f"Its log ends with: {line}"


def log_tail(log: Path) -> str:
    with suppress(FileNotFoundError), log.open("rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - LOG_TAIL_BYTES))
        return file.read().decode(errors="replace")
    return ""
