"""Running the `harrow` command from a benchmark."""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

YARDSTICK = Path(__file__).resolve().parents[2] / "shared/yardstick/yardstick"
CRASH_STAGES = {"crash-triage", "fix-harness", "re-build", "re-run", "crash-analysis"}


def harrow(home: Path, *arguments: object) -> dict[str, Any]:
    """The job view of a task that succeeded."""
    command = [Path(sys.executable).with_name("harrow"), *map(str, arguments), "--json"]
    done = subprocess.run(command, env=os.environ | {"HARROW_HOME": str(home)}, capture_output=True, text=True)
    job = json.loads(done.stdout or "{}")
    if job.get("status") != "success":
        sys.exit(f"harrow {arguments[0]} failed: {job.get('error') or done.stderr}")
    return dict(job)


def crash_stage_seconds(job: dict[str, Any]) -> float:
    """CPU seconds, without building the library."""

    records = (json.loads(path.read_text()) for path in Path(job["output_dir"]).glob("stages/*/result.json"))
    return sum(
        record["cpu_seconds"] - record["output"].get("library_cpu_seconds", 0)
        for record in records
        if record["stage"] in CRASH_STAGES
    )
