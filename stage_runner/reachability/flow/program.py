"""The files of a project and its dependencies, by the names under which they are imported."""

import ast
import os
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from packaging.utils import canonicalize_name

from stage_runner.contracts.audit import Place
from stage_runner.reachability.dependencies.layout import Release
from stage_runner.reachability.project import is_test, project_files
from stage_runner.reachability.syntax import parse_python

MAX_FILE_BYTES = 16 << 20


@dataclass(eq=False)
class SourceFile:
    location: Path
    path: str  # from the task's folder
    file: str  # within the project, or within its package
    package: str | None
    overlay: str | None = None

    @cached_property
    def module(self) -> str:
        return self.file.removesuffix(".py").removesuffix("/__init__").replace("/", ".")

    @property
    def is_package(self) -> bool:
        return self.file.endswith("__init__.py")

    @property
    def is_test(self) -> bool:
        return self.package is None and is_test(self.file)

    def content(self) -> bytes:
        if self.overlay is not None:
            return self.overlay.encode()
        with self.location.open("rb") as file:
            return file.read(MAX_FILE_BYTES + 1)

    def text(self) -> str:
        return self.content().decode("utf-8-sig", errors="replace")

    def parse(self) -> ast.Module | None:
        content = self.content()
        return parse_python(content) if len(content) <= MAX_FILE_BYTES and not self.file.endswith(".ipynb") else None

    @cached_property
    def lines(self) -> list[str]:
        return re.split(r"\r\n|\r|\n", self.text())

    def place(self, line: int) -> Place:
        return Place(file=self.file, line=line, package=self.package, path=self.path)


@dataclass(eq=False)
class Package:
    name: str
    release: Release
    files: dict[str, SourceFile]

    @cached_property
    def required(self) -> set[str]:
        """Optional requirements too."""
        return {canonicalize_name(re.split(r"[^\w.-]", each)[0]) for each in self.release.requires}

    @classmethod
    def at(cls, name: str, release: Release, folder: Path, root: Path, overlay: Mapping[str, str]) -> "Package":
        files, prefix = {}, folder.relative_to(root)
        for parent, _, names in os.walk(folder):
            inside = parent[len(str(folder)) + 1 :]
            for file in (f"{inside}/{each}".lstrip("/") for each in names if each.endswith(".py")):
                path = f"{prefix}/{file}"
                files[file] = SourceFile(folder / file, path, file, name, overlay.get(path))
        return cls(name, release, dict(sorted(files.items())))


@dataclass
class Program:
    packages: dict[str, Package]
    own_code: list[SourceFile] = field(default_factory=list)
    own_other: list[SourceFile] = field(default_factory=list)  # templates, configuration, scripts
    native: dict[str, str] = field(default_factory=dict)  # a compiled module's package
    passed_over: dict[str, Package] = field(default_factory=dict)  # by top-level module: those not followed
    _installed: dict[str, list[SourceFile]] = field(default_factory=lambda: defaultdict(list))
    _own: dict[str, list[SourceFile]] = field(default_factory=lambda: defaultdict(list))
    _folders: set[str] = field(default_factory=set)

    @classmethod
    def of(
        cls, source: Path, packages: list[Package], overlay: Mapping[str, str], bystanders: Collection[str] = ()
    ) -> "Program":
        program = cls({package.name: package for package in packages})
        followed = {top for package in packages if package.name not in bystanders for top in package.release.imports}
        for package in packages:
            if package.name in bystanders and followed.isdisjoint(package.release.imports):
                program.passed_over |= dict.fromkeys(package.release.imports, package)
                continue
            program.native |= dict.fromkeys(package.release.native_modules, package.name)
            for file in package.files.values():
                program._installed[file.module].append(file)
        names = list(project_files(source))
        regular_packages = {name.rpartition("/")[0] for name in names if name.endswith("/__init__.py")}
        for name in names:
            path = f"{source.name}/{name}"
            file = SourceFile(source / name, path, name, None, overlay.get(path))
            (program.own_code if _is_python(file) else program.own_other).append(file)
            if name.endswith(".py"):
                # Any folder that is not itself a package may be on the import path.
                folders, parts = name.split("/")[:-1], file.module.split(".")
                for depth in range(len(folders) + 1):
                    if "/".join(folders[:depth]) not in regular_packages or depth == 0:
                        program._own[".".join(parts[depth:])].append(file)
        for name in [*program._installed, *program._own, *program.native]:
            while (name := name.rpartition(".")[0]) and name not in program._folders:
                program._folders.add(name)
        return program

    def find(self, name: str, importer: SourceFile) -> list[SourceFile]:
        """Which of a project's file and a dependency's of the same name wins depends on how it is run: take both."""
        installed = self._installed.get(name, [])
        return installed if importer.package and installed else [*self._own.get(name, []), *installed]

    def is_folder(self, name: str) -> bool:
        return name in self._folders

    def installed_under(self, prefix: str) -> Iterator[SourceFile]:
        """The dependencies' modules whose names start with this, without their own tests."""
        names = self._sorted_names
        for position in range(bisect_left(names, prefix), len(names)):
            if not names[position].startswith(prefix):
                return
            yield from (file for file in self._installed[names[position]] if not is_test(file.file))

    @cached_property
    def _sorted_names(self) -> list[str]:
        return sorted(self._installed)


def _is_python(file: SourceFile) -> bool:
    if file.file.endswith((".py", ".pyw", ".wsgi", ".tac", ".pyx", ".ipynb")):
        return True
    if file.location.suffix:
        return False
    with file.location.open("rb") as content:
        return bool(re.match(rb"#!.*(python|uv run)", content.readline(200)))
