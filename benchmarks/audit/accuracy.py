"""How often the verdict is right, on pairs of small applications whose labels a traced run confirms.

    python -m benchmarks.audit.accuracy CASES.toml --advisories ZIP --python PYTHON3.8 [--only ID] [--scratch DIR]

Unlike an audit, this installs the packages and runs the applications. The releases are old, hence the old Python.
"""

import argparse
import json
import os
import shutil
import subprocess
import time
import tomllib
from collections import Counter
from pathlib import Path

from control_plane.package_index import audit_environment
from stage_runner.contracts.audit import AuditFolder, Inventory
from stage_runner.contracts.folder import TaskFolder
from stage_runner.documents import load
from stage_runner.reachability.dependencies.layout import MANIFEST, Release
from stage_runner.reachability.flow.engine import Flow
from stage_runner.reachability.flow.entries import explore
from stage_runner.reachability.flow.program import Package, Program
from stage_runner.reachability.sightings import Watch
from tests.support.tasks import Task

TRACER = Path(__file__).with_name("tracer.py")
LABELS = {"reachable": "reachable", "twin": "unreachable"}


def install(case, python, site):
    """Gives every installed release as a pin, so that the audit sees what the trace ran."""
    if not site.exists():
        command = ["uv", "pip", "install", "--quiet", "--python", python, "--target", site]
        subprocess.run([*command, *case["requirements"].split()], check=True)
        for compiled in site.glob(case["without"]) if "without" in case else ():
            compiled.unlink()
    return ["==".join(info.stem.split("-")[:2]) for info in sorted(site.glob("*.dist-info"))]


def trace(python, site, app):
    output = app.with_suffix(".json")
    subprocess.run([python, "-I", TRACER, site, app, output], check=True, stdout=subprocess.DEVNULL, cwd=app.parent)
    return json.loads(output.read_text())


def audit(root, files, advisories, cache):
    shutil.rmtree(root, ignore_errors=True)
    task = Task.from_source(root, files, kind="audit", advisories=str(advisories))
    task.folder.inputs.mkdir()
    AuditFolder(task.folder).advisory_zip.symlink_to(advisories)
    task.folder.work.mkdir()
    cache.mkdir(exist_ok=True)
    task.folder.cache.symlink_to(cache)
    for stage in ("dependencies", "advisories", "reachability"):
        task.run(stage, seconds=60)
    return task.run("audit-report")


def overlooked(root, entered):
    """The traced functions that the analysis takes never to run. If vulnerable, they would be misjudged."""
    folder = AuditFolder(TaskFolder(root))
    releases = {
        each.name: folder.release(each.name, each.version) for each in load(folder.inventory, Inventory).dependencies
    }
    packages = [Package.at(name, load(path / MANIFEST, Release), path, root, {}) for name, path in releases.items()]
    flow = Flow(Program.of(folder.task.source, packages, {}), time.monotonic() + 60)
    assert explore(flow, lambda: False)
    watch = Watch(flow)
    live = {
        (source.file, code.name.rpartition(".")[2], line)
        for source, codes in flow.codes.items()
        for code in codes.values()
        for line in (code.line, *(each.lineno for each in getattr(code.node, "decorator_list", ())))
        if any(map(watch.counts, code.frames))
    }
    return [each for each in entered if tuple(each) not in live]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", type=Path)
    parser.add_argument("--advisories", type=Path, required=True)
    parser.add_argument("--python", required=True)
    parser.add_argument("--only", nargs="*")
    parser.add_argument("--scratch", type=Path, default=Path("/tmp/harrow-audit-accuracy"))
    parser.add_argument("--functions", action="store_true", help="also compare every traced function with the analysis")
    options = parser.parse_args()
    os.environ.update(audit_environment())
    tally, functions = Counter(), Counter()
    for case in tomllib.loads(options.cases.read_text())["case"]:
        if options.only and case["advisory"] not in options.only:
            continue
        folder = options.scratch / case["advisory"]
        pins = install(case, options.python, folder / "site")
        for side, label in LABELS.items():
            (app := folder / f"{side}_app.py").write_text(case[side])
            traced = trace(options.python, folder / "site", app)
            entered = {f"{file}:{name}" for file, name, *_ in traced}
            assert (case["enters"] in entered) == (label == "reachable"), f"the trace of {app} belies its label"
            files = {"app.py": case[side], "requirements.txt": "\n".join(pins)}
            started = time.process_time()
            result = audit(folder / side, files, options.advisories.absolute(), options.scratch / "cache")
            (finding,) = (each for each in result.findings if case["advisory"] in (each.id, *each.aliases))
            tally[label, finding.verdict] += 1
            print(f"{case['advisory']:17}{finding.package:14}{label:12}{finding.verdict:12}", end="")
            print(
                f"{time.process_time() - started:4.1f} s",
                "" if finding.verdict == label else finding.reason,
                flush=True,
            )
            if options.functions:
                used = [function for *function, is_used in traced if is_used]
                missed = overlooked(folder / side, used)
                functions.update(traced=len(used), overlooked=len(missed))
                if missed:
                    print(
                        f"  overlooked {len(missed)} of {len(used)}:", *(f"{file}:{name}" for file, name, _ in missed)
                    )
    if functions:
        print(f"traced functions taken never to run: {functions['overlooked']} of {functions['traced']}")
    for (label, verdict), count in sorted(tally.items()):
        print(f"{label} called {verdict}: {count}")
    right = sum(count for (label, verdict), count in tally.items() if label == verdict)
    print(f"right: {right} of {tally.total()} ({right / tally.total():.0%})")
    raise SystemExit(bool(tally["reachable", "unreachable"]))


if __name__ == "__main__":
    main()
