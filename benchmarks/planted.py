"""Every planted bug is exactly one `real_bug`, and the sound twins give none.

    python -m benchmarks.planted [LIBRARY...]

The libraries are in tests/libraries/planted. A comment marks the line and the crash type of each bug.
"""

import argparse
import sys
import tempfile
from pathlib import Path

from benchmarks.tasks import crash_stage_seconds, harrow
from tests.support.planted import PLANTED, compare, copy_library


def measure(library: str, sound: bool, scratch: Path, cpu_seconds: int) -> bool:
    source = copy_library(library, scratch / f"{library}{'-sound' * sound}", sound)
    job = harrow(scratch / "home", "fuzz", source, "--fresh", "--fuzz-cpu", cpu_seconds)
    findings = job["result"]["findings"]
    planted, missed, unexpected = compare(source, findings, sound)
    verdicts = [finding["verdict"] for finding in findings]
    print(
        f"{source.name:16} found {planted - len(missed)} of {planted}, {len(unexpected)} other real_bug, "
        f"{verdicts.count('false_positive')} false_positive, {verdicts.count('unknown')} unknown; "
        f"crash stages took {crash_stage_seconds(job):.1f} CPU s"
    )
    for line in [*(f"  missed: {each}" for each in missed), *(f"  unexpected: {each}" for each in unexpected)]:
        print(line)
    return not missed and not unexpected


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("libraries", nargs="*", default=sorted(path.name for path in PLANTED.iterdir()))
    parser.add_argument("--cpu-seconds", type=int, default=30, help="of fuzzing, for each task")
    parser.add_argument("--only", choices=["planted", "sound"])
    parser.add_argument("--keep", type=Path, help="a folder in which to leave the tasks")
    options = parser.parse_args()
    twins = [False, True] if options.only is None else [options.only == "sound"]
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        passed = [measure(name, sound, folder, options.cpu_seconds) for name in options.libraries for sound in twins]
    sys.exit(not all(passed))


if __name__ == "__main__":
    main()
