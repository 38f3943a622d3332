"""Making the function callable: target.h is written, compiled and repaired, and its adapter joins the API."""

import re

from stage_runner.context import StageContext
from stage_runner.contracts.api import Api, Header
from stage_runner.contracts.library import LibraryBuild
from stage_runner.documents import load, save, write_atomically
from stage_runner.function.adapter import Adapter
from stage_runner.function.journal import Journal
from stage_runner.function.setting import CHECKING
from stage_runner.function.study import Study
from stage_runner.knowledge.reach import HAZARD, NEAR, OPEN
from stage_runner.synthesis.rendering import SUFFIXES
from stage_runner.toolchain.linking import harness_flags
from stage_runner.toolchain.llvm import find_llvm
from stage_runner.toolchain.process import run_bounded

HEADER = "target.h"
MAX_REPAIRS = 3
# Optimising an amalgamation takes minutes, and it is compiled again for every harness.
LARGEST_OPTIMISED_BYTES = 1_500_000
# Names that the rest of a harness defines.
HARNESS_NAMES = ("calls", "harness", "main")
_NOT_FOR_HARNESSES = re.compile(r"-femit-all-decls|-ansi|-std=\w+(89|90|\+\+98|\+\+03)")
_CLASH = re.compile(
    r"error: (?:redefinition of|conflicting types for|static declaration of|typedef redefinition[^']*) '(\w+)'"
)
_SWITCH = re.compile(r"(?:#\s*define\s+|-D)(\w+_IMPL(?:EMENT(?:ATION)?)?)\b")
_LEAK_CHECKS = """FUZZ_ENTRY __attribute__((weak)) void __lsan_disable(void);
FUZZ_ENTRY __attribute__((weak)) void __lsan_enable(void);
"""


def hazards_of(study: Study) -> list[str]:
    """What it does to the machine. A function that opens files could be told to overwrite any."""
    near = (name for name, depth in study.bundle.outside.items() if depth <= NEAR)
    return sorted(name for name in near if HAZARD.fullmatch(name) or OPEN.fullmatch(name))


class DirectAccess:
    def __init__(self, context: StageContext, study: Study, build: LibraryBuild, journal: Journal) -> None:
        assert study.unit
        self.context, self.folder, self.study, self.build, self.journal = context, context.folder, study, build, journal
        self.unit, self.types = study.unit.unit, study.unit.types
        self.text = (self.folder.root / self.unit.source).read_text("latin-1")
        self.renamed = [name for name in HARNESS_NAMES if re.search(rf"(?m)^\w.*\b{name}\b|^{name}\b", self.text)]
        self.renamed = [name for name in self.renamed if f"-D{name}=program_main" not in self.unit.flags]

    @property
    def flags(self) -> list[str]:
        """The unit's own, and what lets a harness include it."""
        flags = [f"-I{self.folder.harnesses.relative_to(self.folder.root)}", f"-iquote{self.build.tree}"]
        flags += [flag for flag in self.unit.flags if not _NOT_FOR_HARNESSES.fullmatch(flag)]
        flags += ["-D_GNU_SOURCE"] * ("-D_GNU_SOURCE" not in flags) + ["-fno-access-control"] * self.types.cpp
        return flags + ["-O0"] * (len(self.text) > LARGEST_OPTIMISED_BYTES)

    def include_unit(self) -> tuple[int, str]:
        """Writes target.h. Gives the number of repairs, and the compiler's errors if it does not compile."""
        for repairs in range(MAX_REPAIRS + 1):
            errors = self._check(HEADER, self._header())
            if not (clashes := set(_CLASH.findall(errors)) - set(self.renamed)):
                return repairs, errors
            self.renamed += sorted(clashes)
        return MAX_REPAIRS, errors

    def add(self, adapter: Adapter) -> str:
        """Gives the compiler's errors, if it cannot be added."""
        function, definition = adapter.function, adapter.definition
        for name in self.renamed:
            definition = re.sub(rf"\b{name}\(", f"own_{name}(", definition)
        lines = [f"/* Calls {self.study.place.name} with arguments made from plain values. Written by Harrow. */"]
        lines += [f'#include "{HEADER}"', "", *[_LEAK_CHECKS] * ("__lsan_" in definition), definition, ""]
        if errors := self._check(function.header, "\n".join(lines)):
            return errors
        function.may_free, function.doc = True, self.study.definition.short_name
        api = load(self.folder.analysis_context, Api)
        api.functions = [*(each for each in api.functions if each.name != function.name), function]
        path = str((self.folder.harnesses / function.header).relative_to(self.folder.root))
        own = Header(include=function.header, path=path, language=self.unit.language)
        api.headers = [own, *(each for each in api.headers if each != own)]
        # Public types keep the definitions that users see, so that public harnesses do not change.
        api.records, api.enums = self.types.records | api.records, self.types.enums | api.enums
        save(self.folder.analysis_context, api)
        return ""

    def _check(self, header: str, text: str) -> str:
        language = self.unit.language
        write_atomically(self.folder.harnesses / header, text.encode("latin-1", "replace"))
        check = self.folder.work / f"check{SUFFIXES[language]}"
        write_atomically(check, f'#include "fuzz_support.h"\n#include <{header}>\n'.encode())
        command = [str(find_llvm().compiler(language)), *harness_flags(self.build, language), *self.flags, *CHECKING]
        done = run_bounded([*command, "-fsyntax-only", check], cwd=self.folder.root, seconds=self.context.seconds_left)
        errors = "" if done.ok else done.text or "Time ran out."
        self.journal.compiled(header, errors)
        return errors

    def _header(self) -> str:
        name, source = self.study.place.name, self.unit.source.removeprefix(f"{self.build.tree}/")
        switches = dict.fromkeys(_SWITCH.findall(" ".join([self.text, *self.unit.flags])))
        lines = [f"/* Gives a harness {name}, by including the file that defines it. Written by Harrow. */"]
        lines += ["#pragma once", *(f"#define {each} own_{each}" for each in self.renamed)]
        return "\n".join(
            [*lines, f'#include "{source}"', *(f"#undef {each}" for each in [*self.renamed, *switches]), ""]
        )
