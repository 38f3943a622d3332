#!/usr/bin/env python3
"""Rebuilds the library and its harnesses, instrumented, with nothing but Python and clang.

    python3 build.py [--source DIR] [--out DIR]
    OUT/HARNESS corpus/HARNESS -dict=HARNESS.dict

It replays the compile commands in build_strategy.json, with the files in generated/ that the library's own build
wrote. CC and CXX choose another clang.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

FUZZ = Path(__file__).resolve().parent
SOURCE_SUFFIXES = (".c", ".cc", ".cpp", ".cxx", ".c++", ".C")


def read(name: str) -> Any:
    return json.loads((FUZZ / name).read_bytes()) if (FUZZ / name).exists() else {}


class Builder:
    def __init__(self, out: Path) -> None:
        self.out = out
        self.root = out / "harrow-build"  # laid out as the task's folder, to which every recorded path is relative
        self.library = read("build_strategy.json")
        facts = read("build_runtime_facts.json")
        self.flags = facts["flags"]
        clang = facts["compiler"] if Path(facts["compiler"]).exists() else "clang"
        self.cc = os.environ.get("CC", clang)
        self.cxx = os.environ.get("CXX", f"{clang}++")

    def lay_out(self, source: Path) -> None:
        shutil.rmtree(self.root, ignore_errors=True)
        tree = self.root / self.library["tree"]
        for folder in (source, FUZZ / "generated"):
            for directory, folders, names in os.walk(folder, followlinks=False):
                folders[:] = [name for name in folders if name != ".git" and Path(directory, name) != self.out]
                target = tree / Path(directory).relative_to(folder)
                target.mkdir(parents=True, exist_ok=True)
                for path in (Path(directory, name) for name in [*names, *folders]):
                    if path.is_file():
                        shutil.copyfile(path, target / path.name)
                    elif path.is_symlink():
                        (target / path.name).symlink_to(path.readlink())
        for header in self.library["removed_headers"]:
            (self.root / header).unlink(missing_ok=True)
        (self.root / "fuzz").symlink_to(FUZZ)

    def run(self, *command: str) -> bool:
        return subprocess.run(command, cwd=self.root, check=False).returncode == 0

    def compile(self, source: str, is_cxx: bool, flags: list[str], target: str) -> bool:
        (self.root / target).parent.mkdir(parents=True, exist_ok=True)
        flags = [flag for flag in flags if not flag.startswith("-std=") or ("++" in flag) == is_cxx]
        return self.run(self.cxx if is_cxx else self.cc, *flags, *self.flags, "-c", source, "-o", target)

    def compile_unit(self, unit: Any) -> bool:
        return self.compile(unit["source"], unit["language"] == "c++", unit["flags"], unit["object"])

    def link(self, harness: Any) -> bool:
        words = [harness["source"], *harness["flags"]]
        sources = [word for word in words if word.endswith(SOURCE_SUFFIXES) and not word.startswith("-")]
        own_flags = [word for word in words if word not in sources]
        flags = [f"-I{folder}" for folder in self.library["include_dirs"]]
        flags += [*self.library["defines"], *self.library["dialect"], *own_flags]
        objects = [f"objects/{harness['name']}-{index}.o" for index in range(len(sources))]
        for source, target in zip(sources, objects):  # noqa: B905 (this script also runs on older Pythons)
            if not self.compile(source, not source.endswith(".c"), flags, target):
                return False
        inputs = [*objects, "library.a", *own_flags, *self.library["link_flags"]]
        return self.run(self.cxx, *self.flags, "-fsanitize=fuzzer", *inputs, "-o", str(self.out / harness["name"]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--source", type=Path, default=FUZZ.parent / "source", help="the library's source")
    parser.add_argument("--out", type=Path, default=FUZZ / "out", help="where the fuzzers go")
    arguments = parser.parse_args()
    if not arguments.source.is_dir():
        parser.error(f"{arguments.source} is not a folder; name the library's source with --source")
    builder = Builder(arguments.out.resolve())
    builder.lay_out(arguments.source.resolve())
    units = builder.library["units"] + builder.library["assembly"]
    harnesses = [each for each in read("harness_index.json").get("harnesses", []) if each["status"] != "dropped"]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        compiled = all(list(pool.map(builder.compile_unit, units)))
        if not compiled or not builder.run("ar", "qcs", "library.a", *(unit["object"] for unit in units)):
            sys.exit("The library did not build.")
        if not all(list(pool.map(builder.link, harnesses))):
            sys.exit("A harness did not build.")
    for harness in harnesses:
        print(builder.out / harness["name"])


if __name__ == "__main__":
    main()
