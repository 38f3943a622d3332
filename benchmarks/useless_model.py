"""What a useless model costs a fuzz task, against no model.

    python -m benchmarks.useless_model silent LIBRARY --time 40s
    .ci/with-model python -m benchmarks.useless_model small LIBRARY --fuzz-cpu 20s

`silent` accepts connections and never answers. `small` is TEST_MODEL at TEST_MODEL_URL.
"""

import argparse
import json
import os
import socket
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

from benchmarks.tasks import harrow

SMALL = {"CONTEXT_TOKENS": "200", "ANSWER_TOKENS": "160", "PARALLEL": "1", "TOOLS": "0", "TOKEN_LIMIT": "5000"}


def describe(job: dict[str, Any]) -> str:
    result, ledger = job["result"], Path(job["output_dir"], "fuzz/proposals.json")
    matters = json.loads(ledger.read_text())["matters"] if ledger.exists() else []
    overhead = sum(stage["cpu_seconds"] for stage in job["stages"] if stage["stage"] in ("ask", "consult"))
    return (
        f"{result['coverage']['branches']['covered']} branches, {result['fuzz_cpu_seconds']:.1f} CPU s of fuzzing, "
        f"first execution at {result['seconds_to_first_execution']:.1f} s, {job['elapsed_seconds']:.0f} s in all, "
        f"{overhead:.1f} CPU s in ask and consult, {dict(Counter(matter['status'] for matter in matters))}, "
        f"load {os.getloadavg()[0]:.1f}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", choices=["silent", "small"])
    parser.add_argument("library", type=Path)
    parser.add_argument("--runs", type=int, default=2)
    arguments, budget = parser.parse_known_args()
    with socket.create_server(("127.0.0.1", 0)) as silent:
        settings = {"BASE_URL": f"http://127.0.0.1:{silent.getsockname()[1]}/v1"}
        if arguments.model == "small":
            settings = SMALL | {"BASE_URL": os.environ["TEST_MODEL_URL"]}
        os.environ.update({f"HARROW_MODEL_{name}": value for name, value in settings.items()})
        for model in ["none", os.environ.get("TEST_MODEL", "silent")] * arguments.runs:
            with tempfile.TemporaryDirectory() as home:
                job = harrow(Path(home), "fuzz", arguments.library, *budget, "--model", model)
                print(f"{model}: {describe(job)}", flush=True)


if __name__ == "__main__":
    main()
