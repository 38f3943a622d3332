"""Meson: its introspection files say which targets are libraries and which headers are installed."""

import json
import re
from pathlib import Path
from typing import Any

from stage_runner.toolchain.recording.recorder import Recorder
from stage_runner.toolchain.sources import in_auxiliary_folder, list_files
from stage_runner.toolchain.systems.recipe import Recipe, library_only_setting
from stage_runner.toolchain.systems.selection import recorded_recipe
from stage_runner.toolchain.tree import BUILD_FOLDER

_SETTINGS = (
    "--buildtype=release",
    "--wrap-mode=nodownload",
    "-Ddefault_library=shared",
    "-Db_pch=false",
    "-Dunity=off",
)
_OPTION = re.compile(r"option\s*\(\s*'([\w-]+)'(?:(?!option\s*\().)*?type\s*:\s*'(\w+)'", re.DOTALL)
_VALUES = {"boolean": ("false", "true"), "feature": ("disabled", "enabled")}


def meson_recipe(recorder: Recorder, project: Path) -> Recipe:
    build = recorder.tree / BUILD_FOLDER
    recorder.require(
        recorder.configure(["meson", "setup", *_SETTINGS, *_library_only_options(project), build], project)
    )

    def introspect(topic: str) -> Any:
        return json.loads((build / "meson-info" / f"intro-{topic}.json").read_bytes())

    libraries = [
        target
        for target in introspect("targets")
        if target["type"] in ("static library", "shared library")
        and not in_auxiliary_folder(Path(target["defined_in"]).relative_to(recorder.tree))
    ]
    files = [Path(name).relative_to(build) for target in libraries for name in target["filename"]]
    built = recorder.build(["ninja", "-k0", f"-j{recorder.cores}", *files], build)
    installed = [Path(name) for name in introspect("installed") if Path(name).is_absolute()]
    headers = [*installed, *(folder / name for folder in installed if folder.is_dir() for name in list_files(folder))]
    return recorded_recipe(recorder, succeeded=built.ok, headers=headers, installed=installed)


def _library_only_options(project: Path) -> list[str]:
    files = [path for name in ("meson.options", "meson_options.txt") if (path := project / name).is_file()]
    text = re.sub(r"(?m)^\s*#.*", "", files[0].read_text(errors="replace")) if files else ""
    return [
        f"-D{name}={_VALUES[kind][value]}"
        for name, kind in _OPTION.findall(text)
        if kind in _VALUES and (value := library_only_setting(name)) is not None
    ]
