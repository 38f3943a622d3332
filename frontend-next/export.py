"""Builds the dashboard into the Python package, unless what is there was built from these very sources.

With --check it only says, by its exit status, whether the export is up to date. It needs nothing but Python and npm.
"""

import hashlib
import shutil
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
EXPORT = HERE.parent / "control_plane/api/export"
SOURCES = ["package.json", "package-lock.json", "next.config.js", "tsconfig.json", "public/**/*", "src/**/*"]
OLDEST_NODE = (18, 18)


def main() -> None:
    if "--check" in sys.argv:
        sys.exit(not _is_stamped(EXPORT, _digest(SOURCES)))
    if "--packages" in sys.argv:
        _install_packages()
    if not _is_stamped(EXPORT, sources := _digest(SOURCES)):
        _install_packages()
        print("Building the dashboard", flush=True)
        _npm("run", "build")
        shutil.rmtree(EXPORT, ignore_errors=True)
        shutil.move(HERE / "out", EXPORT)
        (EXPORT / "stamp").write_text(sources)


def _install_packages() -> None:
    if not _is_stamped(HERE / "node_modules", lock := _digest(["package-lock.json"])):
        print("Installing the dashboard's npm packages", flush=True)
        _npm("ci", "--include=dev", "--ignore-scripts", "--no-audit", "--no-fund")
        (HERE / "node_modules/stamp").write_text(lock)


def _npm(*arguments: str) -> None:
    has_both = shutil.which("node") and shutil.which("npm")
    version = subprocess.check_output(["node", "-p", "process.versions.node"], text=True) if has_both else "0.0"
    if tuple(map(int, version.split(".")[:2])) < OLDEST_NODE:
        sys.exit(
            f"Building Harrow's dashboard needs npm and Node.js {OLDEST_NODE[0]}.{OLDEST_NODE[1]} or later. "
            "On Debian or Ubuntu: apt install npm. To go without the dashboard, set HARROW_NO_DASHBOARD=1."
        )
    done = subprocess.run(["npm", *arguments], cwd=HERE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    if done.returncode:
        sys.exit(f"{done.stdout.decode(errors='replace')}\n`npm {' '.join(arguments)}` failed in {HERE}.")


def _digest(patterns: list[str]) -> str:
    digest = hashlib.sha256()
    for file in sorted(file for pattern in patterns for file in HERE.glob(pattern)):
        if file.is_file() and not file.name.endswith(".d.ts"):  # those are generated
            digest.update(bytes(file.relative_to(HERE)) + b"\0" + file.read_bytes())
    return digest.hexdigest()


def _is_stamped(folder: Path, digest: str) -> bool:
    return (folder / "stamp").exists() and (folder / "stamp").read_text() == digest


if __name__ == "__main__":
    main()
