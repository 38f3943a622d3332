"""Running the `harrow` command from a benchmark."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import httpx
import psutil

HARROW = [str(Path(sys.executable).with_name("harrow"))]
TOKEN = "benchmark"
YARDSTICK = Path(__file__).resolve().parents[2] / "shared/yardstick/yardstick"
CRASH_STAGES = {"crash-triage", "fix-harness", "re-build", "re-run", "crash-analysis"}


def harrow(home: Path, *arguments: object) -> dict[str, Any]:
    """The job view of a task that succeeded."""
    command = [*HARROW, *map(str, arguments), "--json"]
    done = subprocess.run(command, env=os.environ | {"HARROW_HOME": str(home)}, capture_output=True, text=True)
    job = json.loads(done.stdout or "{}")
    if job.get("status") != "success":
        sys.exit(f"harrow {arguments[0]} failed: {job.get('error') or done.stderr}")
    return dict(job)


@contextmanager
def served(program: list[str], **variables: str) -> Iterator[tuple[httpx.Client, psutil.Process]]:
    command, environment = [*program, "serve", "--port", "0"], os.environ | variables | {"HARROW_TOKEN": TOKEN}
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            url = server.stdout.readline().split()[-1]
            with httpx.Client(base_url=url, headers={"Authorization": f"Bearer {TOKEN}"}, timeout=60) as client:
                yield client, psutil.Process(server.pid)
        finally:
            server.terminate()


def crash_stage_seconds(job: dict[str, Any]) -> float:
    """CPU seconds, without building the library."""
    records = (json.loads(path.read_text()) for path in Path(job["output_dir"]).glob("stages/*/result.json"))
    return sum(
        record["cpu_seconds"] - record["output"].get("library_cpu_seconds", 0)
        for record in records
        if record["stage"] in CRASH_STAGES
    )


def first_input_at(task: Path) -> float | None:
    """Unix time, as the fuzzer itself noted it."""
    ledgers = (json.loads(path.read_text()) for path in task.glob("stages/run-*/ledger.json"))
    return min(filter(None, (ledger["output"]["first_execution_at"] for ledger in ledgers)), default=None)
