"""Lock files. Every entry counts, whatever platform it is for."""

import json
from typing import Any

from stage_runner.reachability.dependencies.declared import (
    DependencyFile,
    Origin,
    archived_release,
    bad_file,
    hashes_in,
    index_at,
)
from stage_runner.reachability.dependencies.manifests import read_pipenv_sources


def read_uv_lock(file: DependencyFile) -> None:
    for package in _packages(file, file.toml(), "package", "version"):
        source = package.get("source", {})
        if folder := source.get("editable") or source.get("virtual") or source.get("directory"):
            file.want_folder(package["name"], folder)
        else:
            origin = index_at(source.get("registry")) or file.archive_at(source.get("url") or source.get("path", ""))
            hashes = [each.get("hash", "") for each in _archives(package)]
            _lock(file, package["name"], package.get("version"), origin, hashes, elsewhere="git" in source)


def read_poetry_lock(file: DependencyFile) -> None:
    """PDM's has the same shape."""
    document = file.toml()
    older_files = document.get("metadata", {}).get("files", {})
    for package in _packages(file, document, "package", "metadata"):
        name, source = package["name"], package.get("source", {})
        kind, address = source.get("type"), source.get("url") or package.get("url") or package.get("path", "")
        if kind == "directory" or _is_folder(package):
            file.want_folder(name, address)
        else:
            origin = index_at(address) if kind == "legacy" else file.archive_at(address)
            hashes = [each.get("hash", "") for each in package.get("files") or older_files.get(name, [])]
            _lock(file, name, package["version"], origin, hashes, elsewhere=kind == "git" or "git" in package)


def read_pylock(file: DependencyFile) -> None:
    for package in _packages(file, file.toml(), "packages", "lock-version"):
        if "directory" in package:
            file.want_folder(package["name"], package["directory"].get("path", ""))
        else:
            archives = _archives(package)
            address = next((each.get("url") or each.get("path", "") for each in archives), "")
            origin = index_at(package["index"]) if "index" in package else file.archive_at(address)
            hashes = [f"sha256:{each.get('hashes', {}).get('sha256')}" for each in archives]
            version = package.get("version") or (archived_release(address) or ("", None))[1]
            _lock(file, package["name"], version, origin, hashes, elsewhere="vcs" in package)


def read_pipfile_lock(file: DependencyFile) -> None:
    try:
        document = json.loads(file.text)
    except (ValueError, RecursionError) as failure:
        raise bad_file(file.name, f"is not valid JSON: {failure}") from None
    read_pipenv_sources(file, document.get("_meta", {}).get("sources", []))
    for section, packages in document.items():
        for name, package in packages.items() if section != "_meta" else ():
            address, hashes = package.get("file") or package.get("path", ""), package.get("hashes", [])
            if archive := archived_release(address):
                _lock(file, *archive, file.archive_at(address), hashes, elsewhere=False)
            elif "path" in package:
                file.want_folder(name, address)
            else:
                version, origin = package.get("version", "").lstrip("="), file.index_named(package.get("index"))
                _lock(file, name, version, origin, hashes, elsewhere="git" in package)


def _is_folder(package: dict[str, Any]) -> bool:
    return "path" in package and not archived_release(package["path"])


def _archives(package: dict[str, Any]) -> list[dict[str, Any]]:
    return [*package.get("wheels", []), *(package[key] for key in ("sdist", "archive") if key in package)]


def _packages(file: DependencyFile, document: dict[str, Any], key: str, always_there: str) -> list[dict[str, Any]]:
    if key not in document and always_there not in document:
        raise bad_file(file.name, "is empty, or not the lock file that its name says", "Write it anew with its tool.")
    return list(document.get(key, []))


def _lock(
    file: DependencyFile, name: str, version: str | None, origin: Origin | None, hashes: list[str], *, elsewhere: bool
) -> None:
    text, elsewhere = f"{name}==={version}" if version else name, elsewhere or not version
    file.want(text, locked=True, direct=False, elsewhere=elsewhere, origin=origin, hashes=hashes_in(hashes))
