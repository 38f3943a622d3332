"""`harrow harness` on a tree that is too large to build: Debian's linux-source-6.1.

    apt-get download linux-source-6.1 && dpkg -x linux-source-6.1_*.deb . && tar xf usr/src/linux-source-6.1.tar.xz
    python -m benchmarks.large_tree linux-source-6.1

Cold is the first task on the tree, and warm a later one, which finds the first one's copy of it and its index.
Both limits are held against the whole command.
"""

import argparse
import json
import os
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from benchmarks.tasks import harrow

COLD_SECONDS, WARM_SECONDS = 60, 3


def timed(
    label: str, home: Path, tree: Path, function: str, file: str, *options: object
) -> tuple[float, dict[str, Any]]:
    """Gives the wall seconds of the whole command, and its result."""
    started, cpu = time.monotonic(), sum(os.times()[2:4])
    job = harrow(home, "harness", tree, "--function", function, "--file", file, "--model", "none", *options)
    wall, cpu = time.monotonic() - started, sum(os.times()[2:4]) - cpu
    stages = {
        path.parent.name: json.loads(path.read_text()) for path in Path(job["output_dir"]).glob("stages/*/result.json")
    }
    own = stages["function-knowledge-1-0"]
    print(
        f"{label:32} command {wall:5.1f} s ({cpu:.1f} CPU s in its own process); knowledge stage "
        f"{own['wall_seconds']:5.1f} s ({own['cpu_seconds']:.1f} CPU s); load {os.getloadavg()[0]:.1f}",
        flush=True,
    )
    return wall, job["result"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tree", type=Path)
    tree = parser.parse_args().tree
    with tempfile.TemporaryDirectory() as name:
        home, can_send = Path(name), ("can_send", "net/can/af_can.c", "--knowledge-only")
        cold, _ = timed("can_send, cold", home, tree, *can_send)
        warm = sorted(timed("can_send, warm", home, tree, *can_send)[0] for _ in range(3))[1]
        timed("can_rx_register, warm index", home, tree, "can_rx_register", *can_send[1:])
        _, result = timed("get_options, with its harness", home, tree, "get_options", "lib/cmdline.c")
    print(f"get_options: {result['run']}, {result['function_coverage']}, stubs {[s['name'] for s in result['stubs']]}")
    print(*(f"  {each['verdict']}: {each['title']}" for each in result["findings"]), sep="\n")
    return 0 if cold < COLD_SECONDS and warm < WARM_SECONDS and result["run"]["status"] == "success" else 1


if __name__ == "__main__":
    sys.exit(main())
