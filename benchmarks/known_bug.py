"""A real bug, found unaided and then shown fixed: cJSON 1.7.15 reads past its buffer in parse_string.

    python -m benchmarks.known_bug

It fuzzes the upstream tarball of Debian's source package, and replays the finding against Debian's patched tree.
"""

import argparse
import runpy
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.tasks import YARDSTICK, crash_stage_seconds, harrow


def measure(yardstick: Path, folder: Path) -> bool:
    tools = runpy.run_path(str(yardstick))
    tools["sh"](f"apt-get {tools['apt_options']()} source --download-only cjson", folder)
    shutil.unpack_archive(next(folder.glob("cjson_1.7.15.orig.tar.*")), folder / "upstream")
    upstream, patched = next((folder / "upstream").iterdir()), folder / "patched"
    for path in upstream.rglob("*.c"):  # unaided: without the maintainers' harness
        if tools["ENTRY_POINT"].search(path.read_bytes()):
            path.write_text(tools["EMPTY_HARNESS"])
    subprocess.run([sys.executable, yardstick, "source", "cjson", patched], check=True)

    job = harrow(folder / "home", "fuzz", upstream, "--fuzz-cpu", "60s", "--time", "0")
    print(f"Crash stages took {crash_stage_seconds(job):.1f} CPU s.")
    passed = False
    for finding in job["result"]["findings"]:
        print(f"{finding['verdict']:15} {finding['title']}")
        if finding["verdict"] == "real_bug" and finding["function"] == "parse_string":
            replays = [
                harrow(folder / "home", "repro", finding["id"], "--source", tree) for tree in (upstream, patched)
            ]
            outcomes = [replay["result"]["outcome"] for replay in replays]
            print(f"{'':15} upstream: {outcomes[0]}; patched: {outcomes[1]}")
            passed |= outcomes == ["still_crashes", "fixed"]
    return passed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--yardstick", type=Path, default=YARDSTICK)
    parser.add_argument("--keep", type=Path, help="a folder in which to leave the tasks")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(not measure(options.yardstick, Path(tempfile.mkdtemp(dir=options.keep or scratch))))


if __name__ == "__main__":
    main()
