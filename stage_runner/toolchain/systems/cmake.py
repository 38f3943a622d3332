"""CMake: its file API says which targets are libraries and which headers are installed."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from stage_runner.toolchain.recording.recorder import Recorder
from stage_runner.toolchain.sources import in_auxiliary_folder, is_header, language_of, list_files
from stage_runner.toolchain.systems.recipe import Recipe, library_only_setting
from stage_runner.toolchain.systems.selection import recorded_recipe
from stage_runner.toolchain.tree import BUILD_FOLDER

_SETTINGS = (
    "-DCMAKE_BUILD_TYPE=Release",  # debug builds tend to log; assertions are put back anyway
    "-DBUILD_SHARED_LIBS=ON",  # only a shared library's link step shows what it depends on
    "-DBUILD_TESTING=OFF",
    "-DCMAKE_POLICY_VERSION_MINIMUM=3.5",
    "-DCMAKE_DISABLE_PRECOMPILE_HEADERS=ON",
    "-DCMAKE_CXX_SCAN_FOR_MODULES=OFF",
    "-DFETCHCONTENT_FULLY_DISCONNECTED=ON",
)
_OPTION = re.compile(r"^\s*\w*option\s*\(\s*([\w-]+)\s|^\s*set\s*\(\s*(\w+)\s+\S+\s+CACHE\s+BOOL", re.I | re.M)
_ABSENT_FILE = re.compile(r"File\s+(/.+?)\s+does\s+not\s+exist", re.DOTALL)
_ABSENT_FOLDER = re.compile(
    r"CMake Error at ([^\n]*?)CMakeLists\.txt:\d+ \(add_subdirectory\):\s+"
    r'(?:add_subdirectory given source\s+"([^"]+)"|The source directory\s+([^\n]+))',
    re.IGNORECASE,
)
_ABSENT_SOURCE = re.compile(
    r"CMake Error at ([^\n]*?)CMakeLists\.txt:\d+ \(\w+\):\s+Cannot find source file:\s+([^\n]+)"
)
_MAX_REPAIRS = 3


def cmake_recipe(recorder: Recorder, project: Path) -> Recipe:
    build = recorder.tree / BUILD_FOLDER
    api = build / ".cmake/api/v1"
    (api / "query").mkdir(parents=True)
    (api / "query/codemodel-v2").touch()
    command: list[str | Path] = ["cmake", "-GNinja", "-Wno-dev", "--no-warn-unused-cli", "-S", project, "-B", build]
    command += [*_SETTINGS, *_library_only_options(project)]
    for _ in range(_MAX_REPAIRS):
        configured = recorder.configure(command, project)
        if configured.ok or not _fill_gaps(configured.text, project, recorder.tree):
            break
    recorder.require(configured)

    def reply(name: str) -> Any:
        return json.loads((api / "reply" / name).read_bytes().decode(errors="replace"))

    model = reply(next((api / "reply").glob("codemodel-v2-*.json")).name)["configurations"][0]
    targets = [reply(target["jsonFile"]) for target in model["targets"]]
    libraries = [
        target
        for target in targets
        if target["type"] in ("STATIC_LIBRARY", "SHARED_LIBRARY", "OBJECT_LIBRARY")
        and not in_auxiliary_folder(Path(target["paths"]["source"], "CMakeLists.txt"))
    ]
    names = [target["name"] for target in libraries]
    built = recorder.build(["ninja", "-k0", f"-j{recorder.cores}", *names], build)
    directories = [reply(folder["jsonFile"]) for folder in model["directories"] if "jsonFile" in folder]
    installed = [build / each["path"] for target in libraries if "install" in target for each in target["artifacts"]]
    return recorded_recipe(
        recorder,
        succeeded=built.ok,
        headers=_installed_files(directories, project),
        installed={path.resolve() for path in installed},
    )


def _library_only_options(project: Path) -> list[str]:
    scripts = [path for path in list_files(project) if path.name == "CMakeLists.txt" or path.suffix == ".cmake"]
    text = "\n".join((project / path).read_text(errors="replace") for path in scripts if not in_auxiliary_folder(path))
    settings = {name: library_only_setting(name) for names in _OPTION.findall(text) for name in names if name}
    return [f"-D{name}={'ON' if value else 'OFF'}" for name, value in settings.items() if value is not None]


def _fill_gaps(log: str, project: Path, tree: Path) -> bool:
    """Stand empty files in for tests, documents and resources that a release left out. Says whether it did."""
    gaps = [Path(" ".join(name.split())) for name in _ABSENT_FILE.findall(log)]
    gaps += [project / parent / name for parent, name in _ABSENT_SOURCE.findall(log)]
    gaps = [path for path in gaps if not any(is_header(name) or language_of(name) for name in (path, path.stem))]
    for parent, relative, absolute in _ABSENT_FOLDER.findall(log):
        gaps.append(project / parent / (relative or absolute.strip()) / "CMakeLists.txt")
    gaps = [path for path in gaps if path.resolve().is_relative_to(tree) and not path.exists()]
    gaps = [path for path in gaps if path.name != "CMakeLists.txt" or in_auxiliary_folder(path.relative_to(tree))]
    for path in gaps:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    return bool(gaps)


def _installed_files(directories: list[Any], project: Path) -> Iterator[Path]:
    for directory in directories:
        for installer in directory["installers"]:
            if installer["type"] in ("file", "directory", "fileSet") and not installer["destination"].startswith(
                "share"
            ):
                for entry in installer.get("paths", []):
                    path = project / (entry if isinstance(entry, str) else entry["from"])
                    yield from [path / name for name in list_files(path)] if path.is_dir() else [path]
