"""Whether Harrow and osv-scanner find the same advisories in the same lock files.

    python -m benchmarks.audit.matching --advisories ZIP --osv-scanner PROGRAM

For each format, a file pins every package that the zip knows, at a version drawn from those that its records mention.
"""

import argparse
import json
import os
import random
import shutil
import subprocess
import tempfile
import zipfile
from collections import defaultdict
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


def peer_findings(scanner, advisories, lock_file, scratch):
    """None for a format that it does not read."""
    (database := scratch / "peer/osv-scanner/PyPI").mkdir(parents=True, exist_ok=True)
    shutil.copyfile(advisories, database / "all.zip")
    command = [scanner, "scan", "source", "--offline", "--no-resolve", "--format", "json", "--lockfile", lock_file]
    environment = os.environ | {"OSV_SCANNER_LOCAL_DB_CACHE_DIRECTORY": str(scratch / "peer")}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    if done.returncode not in (0, 1):
        print(f"osv-scanner: {done.stderr.strip()[-200:]}")
        return None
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


def mentioned_versions(advisories):
    versions = defaultdict(set)
    with zipfile.ZipFile(advisories) as archive:
        for name in archive.namelist():
            for affected in records.Record.model_validate_json(archive.read(name)).affected:
                fixes = [str(fix) for each in affected.ranges or [] for fix in each.fixes()]
                versions[affected.name].update(filter(parse_version, [*(affected.versions or []), *fixes]))
    return {name: sorted(some) for name, some in sorted(versions.items()) if some}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--advisories", type=Path, required=True)
    parser.add_argument("--osv-scanner", required=True)
    options = parser.parse_args()
    versions = mentioned_versions(options.advisories)
    with tempfile.TemporaryDirectory() as folder:
        for name, write in FORMATS.items():
            chance = random.Random(name)
            (file := Path(folder, name)).write_text(
                write([(each, chance.choice(some)) for each, some in versions.items()])
            )
            releases = [(each.name, each.pin) for each in read_project(Path(folder), [name]).wanted]
            found, _ = feeds.from_zip(options.advisories, releases)
            own = own_findings(
                dict(each) for release in releases for each in records.advisories(*release, found[release])
            )
            if (peer := peer_findings(options.osv_scanner, options.advisories, file, Path(folder))) is not None:
                print(f"{name}: {len(releases)} pins, {compared(own, peer)}")


if __name__ == "__main__":
    main()
