"""Whether Harrow and osv-scanner find the same advisories in the same lock files.

    python -m benchmarks.audit.matching --advisories ZIP --osv-scanner PROGRAM

For each format, a file pins every package that the zip knows, at a version drawn from those that its records mention.
osv-scanner runs twice: on the zip, and on the same records restated without the three things that it misreads.
"""

import argparse
import json
import os
import random
import shutil
import subprocess
import tempfile
import zipfile
from collections import Counter, defaultdict
from pathlib import Path

from packaging.utils import canonicalize_name

from stage_runner.reachability.advisories import feeds, records
from stage_runner.reachability.dependencies.discovery import read_project
from stage_runner.reachability.dependencies.versions import parse_version


def toml_lock(head, table, tail=""):
    return lambda pins: (
        head + "".join(f'\n[[{table}]]\nname = "{name}"\nversion = "{version}"\n{tail}' for name, version in pins)
    )


FORMATS = {
    "requirements.txt": lambda pins: "".join(f"{name}=={version}\n" for name, version in pins),
    "uv.lock": toml_lock("version = 1\n", "package", 'source = { registry = "https://index.invalid/simple" }\n'),
    "poetry.lock": toml_lock("", "package", "optional = false\n"),
    "pdm.lock": toml_lock('[metadata]\nlock_version = "4.4"\n', "package"),
    "pylock.toml": toml_lock('lock-version = "1.0"\n', "packages"),
    "Pipfile.lock": lambda pins: json.dumps({"default": {name: {"version": f"=={version}"} for name, version in pins}}),
}
READ_BY_PEER = {"pylock.toml": "requirements.txt"}  # it does not know the format, so it gets the same pins in another


def peer_findings(scanner, advisories, lock_file, scratch):
    (database := scratch / "peer/osv-scanner/PyPI").mkdir(parents=True, exist_ok=True)
    shutil.copyfile(advisories, database / "all.zip")
    command = [scanner, "scan", "source", "--offline", "--no-resolve", "--format", "json", "--lockfile", lock_file]
    environment = os.environ | {"OSV_SCANNER_LOCAL_DB_CACHE_DIRECTORY": str(scratch / "peer")}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    if done.returncode not in (0, 1):
        raise SystemExit(f"osv-scanner: {done.stderr.strip()[-200:]}")
    return {
        (canonicalize_name(package["package"]["name"]), package["package"]["version"], record["id"])
        for result in json.loads(done.stdout)["results"]
        for package in result["packages"]
        for record in package["vulnerabilities"]
    }


def own_findings(findings):
    """The zip has only PYSEC records, so each merged record is one of those ids."""
    return {
        (each["package"], each["version"], identifier)
        for each in findings
        for identifier in (each["id"], *each["aliases"])
        if identifier.startswith("PYSEC-")
    }


def compared(own, peer):
    return f"{len(own & peer)} shared with osv-scanner, only its {sorted(peer - own)}, only ours {sorted(own - peer)}"


def mentioned_versions(stored):
    versions = defaultdict(set)
    for record in stored.values():
        for affected in records.Record.model_validate(record).affected:
            fixes = [str(fix) for each in affected.ranges or [] for fix in each.fixes()]
            versions[affected.name].update(filter(parse_version, [*(affected.versions or []), *fixes]))
    return {name: sorted(some) for name, some in sorted(versions.items()) if some}


def restated(affected):
    """The same meaning by OSV's schema: a normalised name, no commits, and a range for each `introduced`."""
    spans = []
    for each in affected.get("ranges") or []:
        for event in each["events"] if each["type"] != "GIT" else []:
            if "introduced" in event or not spans:
                spans.append({"type": each["type"], "events": []})
            spans[-1]["events"].append(event)
    package = affected["package"] | {"name": canonicalize_name(affected["package"]["name"])}
    return affected | {"package": package, "ranges": spans}


def cause(record):
    """Why osv-scanner would miss this record."""
    for affected in record["affected"]:
        name, ranges = affected["package"]["name"], affected.get("ranges") or []
        bounds = [bound for each in ranges for event in each["events"] for bound in event.values()]
        if name != canonicalize_name(name):
            return "the name is not normalised"
        if ranges and ranges[0]["type"] == "GIT":
            return "a range of commits comes first"
        if len(bounds) > len(set(bounds)):
            return "a range starts where another ends"
    return "unexplained"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--advisories", type=Path, required=True)
    parser.add_argument("--osv-scanner", required=True)
    options = parser.parse_args()
    with zipfile.ZipFile(options.advisories) as archive:
        stored = {each["id"]: each for each in map(json.loads, map(archive.read, archive.namelist()))}
    versions, differences = mentioned_versions(stored), 0
    with tempfile.TemporaryDirectory() as folder:
        with zipfile.ZipFile(plain := Path(folder, "restated.zip"), "w") as archive:
            for identifier, record in stored.items():
                affected = [restated(each) for each in record["affected"]]
                archive.writestr(f"{identifier}.json", json.dumps(record | {"affected": affected}))
        for name, write in FORMATS.items():
            chance = random.Random(name)
            pins = [(each, chance.choice(some)) for each, some in versions.items()]
            Path(folder, name).write_text(write(pins))
            releases = [(each.name, each.pin) for each in read_project(Path(folder), [name]).wanted]
            found, _ = feeds.from_zip(options.advisories, releases)
            own = own_findings(
                dict(each) for release in releases for each in records.advisories(*release, found[release])
            )
            (file := Path(folder, READ_BY_PEER.get(name, name))).write_text(FORMATS[file.name](pins))
            peer, corrected = (
                peer_findings(options.osv_scanner, each, file, Path(folder)) for each in (options.advisories, plain)
            )
            causes = dict(Counter(cause(stored[identifier]) for *_, identifier in own - peer))
            print(f"{name}: {len(pins)} pins, {len(own & peer)} shared, {len(peer - own)} only its, ", end="")
            print(f"{len(own - peer)} only ours {causes}\n  restated: {compared(own, corrected)}")
            differences += len(peer - own) + len(own ^ corrected)
    raise SystemExit(bool(differences))


if __name__ == "__main__":
    main()
