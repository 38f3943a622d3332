"""Lock files. Every entry counts, whatever platform it is for."""

import json
from typing import Any

from stage_runner.reachability.dependencies.declared import DependencyFile, archived_release, bad_file


def read_uv_lock(file: DependencyFile) -> None:
    for package in _packages(file, "package", "version"):
        source = package.get("source", {})
        if {"editable", "virtual", "directory"} & set(source):
            file.own(package["name"])
        else:
            _lock(file, package["name"], package.get("version"), elsewhere="git" in source)


def read_poetry_lock(file: DependencyFile) -> None:
    """PDM's has the same shape."""
    for package in _packages(file, "package", "metadata"):
        source = package.get("source", {}).get("type")
        if source != "directory" and not _is_folder(package):
            _lock(file, package["name"], package["version"], elsewhere=source == "git" or "git" in package)


def read_pylock(file: DependencyFile) -> None:
    for package in _packages(file, "packages", "lock-version"):
        if "directory" not in package:
            _lock(file, package["name"], package.get("version"), elsewhere="vcs" in package)


def read_pipfile_lock(file: DependencyFile) -> None:
    try:
        document = json.loads(file.text)
    except (ValueError, RecursionError) as failure:
        raise bad_file(file.name, f"is not valid JSON: {failure}") from None
    for section, packages in document.items():
        for name, package in packages.items() if section != "_meta" else ():
            if archive := archived_release(package.get("file") or package.get("path", "")):
                _lock(file, *archive, elsewhere=False)
            elif "path" not in package:
                _lock(file, name, package.get("version", "").lstrip("="), elsewhere="git" in package)


def _is_folder(package: dict[str, Any]) -> bool:
    return "path" in package and not archived_release(package["path"])


def _packages(file: DependencyFile, key: str, always_there: str) -> list[dict[str, Any]]:
    document = file.toml()
    if key not in document and always_there not in document:
        raise bad_file(file.name, "is empty, or not the lock file that its name says", "Write it anew with its tool.")
    return list(document.get(key, []))


def _lock(file: DependencyFile, name: str, version: str | None, *, elsewhere: bool) -> None:
    file.want(f"{name}==={version}" if version else name, locked=True, elsewhere=elsewhere or not version)
