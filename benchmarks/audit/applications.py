"""Time and verdicts on a real application, and its advisories beside osv-scanner's.

    python -m benchmarks.audit.applications REQUIREMENT DATE --advisories ZIP [--osv-scanner PROGRAM] [--scratch DIR]

The application is a release on PyPI. Its dependencies are locked as they would have been on DATE, so that they are old
enough to have advisories. The first run is cold, and later ones find its downloads.
"""

import argparse
import json
import os
import re
import resource
import subprocess
import time
from collections import Counter
from pathlib import Path

from packaging.requirements import Requirement

from benchmarks.audit.matching import compared, own_findings, peer_findings
from benchmarks.tasks import harrow


def prepare(requirement, date, project):
    """The application's installed files as the project, with a requirements.txt that pins everything else."""
    wanted = Requirement(requirement)
    common = ["--quiet", "--python-version", "3.9"]
    subprocess.run(["uv", "pip", "install", *common, "--no-deps", "--target", project, requirement], check=True)
    lock = ["uv", "pip", "compile", *common, "--exclude-newer", date, "--no-emit-package", wanted.name, "--no-annotate"]
    subprocess.run(
        [*lock, "-o", project / "requirements.txt", "-"],
        input=requirement,
        text=True,
        check=True,
        stdout=subprocess.DEVNULL,
    )


def timed(home, *arguments):
    before, started = resource.getrusage(resource.RUSAGE_CHILDREN), time.monotonic()
    job = harrow(home, "audit", *arguments)
    records = [json.loads(path.read_text()) for path in Path(job["output_dir"]).glob("stages/*/result.json")]
    stages = ", ".join(
        f"{each['stage']} {each['cpu_seconds']:.1f}" for each in sorted(records, key=lambda each: each["started_at"])
    )
    own = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime - before.ru_utime
    return job[
        "result"
    ], f"{time.monotonic() - started:.1f} s at load {os.getloadavg()[0]:.1f}; CPU s: command {own:.1f}, {stages}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("requirement")
    parser.add_argument("date")
    parser.add_argument("--advisories", type=Path, required=True)
    parser.add_argument("--osv-scanner")
    parser.add_argument("--scratch", type=Path, default=Path("/tmp/harrow-audit-applications"))
    options = parser.parse_args()
    project = options.scratch / re.sub(r"\W+", "-", Requirement(options.requirement).name)
    if not (project / "requirements.txt").exists():
        prepare(options.requirement, options.date, project)
    result, timing = timed(
        options.scratch / "home", project, "--advisories", options.advisories, "--file", "requirements.txt"
    )
    print(timing)
    verdicts = Counter(each["verdict"] for each in result["findings"])
    share = verdicts["unknown"] / verdicts.total()
    print(f"{len(result['dependencies'])} dependencies, {dict(verdicts)}, {share:.0%} unknown")
    if options.osv_scanner:
        peer = peer_findings(options.osv_scanner, options.advisories, project / "requirements.txt", options.scratch)
        print(compared(own_findings(result["findings"]), peer))


if __name__ == "__main__":
    main()
