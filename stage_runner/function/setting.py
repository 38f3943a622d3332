"""What the function is compiled with where no build covers it: its own file if that can be had, or else an excerpt."""

import re
import shutil
from dataclasses import dataclass, replace
from pathlib import Path

from stage_runner.context import StageContext
from stage_runner.contracts.base import ProblemError
from stage_runner.contracts.function import FunctionFolder, Setting, Stub
from stage_runner.contracts.library import CompileUnit, LibraryBuild, RuntimeFacts
from stage_runner.documents import save, write_atomically
from stage_runner.function.excerpt import UNIT, Excerpt
from stage_runner.function.journal import Journal
from stage_runner.function.stubs import Mocks
from stage_runner.function.study import Study
from stage_runner.knowledge.index import index_api
from stage_runner.knowledge.libclang.units import ParsedUnit
from stage_runner.toolchain.archives import ARCHIVES, compile_units, library_archive, make_unit, object_path
from stage_runner.toolchain.diagnosis import first_error
from stage_runner.toolchain.flavours import FLAVOUR_FLAGS, LENIENCE
from stage_runner.toolchain.includes import Includes
from stage_runner.toolchain.llvm import find_llvm
from stage_runner.toolchain.process import Completed, run_bounded
from stage_runner.toolchain.runtime_facts import CANARY_RUNS, probe_sanitizers
from stage_runner.toolchain.sources import is_header, language_of
from stage_runner.toolchain.symbols import libraries_defining, plain_name, unresolved_symbols
from stage_runner.toolchain.tree import BUILD_FOLDER, TREE, copy_source, remove_tree

MAX_FILES = 20
MAX_MISSING_HEADERS = 8
MISSING = f"{BUILD_FOLDER}/missing"
MISSING_HEADER = re.compile(r"fatal error: '((?:\w[\w.+-]*/)*\w[\w.+-]*)' file not found")
CHECKING = ["-fno-caret-diagnostics", "-fmacro-backtrace-limit=0", "-ferror-limit=0", "-UNDEBUG", *LENIENCE]
STRICT = ["-Werror=implicit-function-declaration", "-Werror=implicit-int"]


class ExcerptFolder(FunctionFolder):
    """For the code that builds, seeds and judges, the excerpt is the whole source."""

    @property
    def source(self) -> Path:
        return self.excerpt


def within(context: StageContext, setting: Setting | None) -> StageContext:
    kind = ExcerptFolder if setting in ("files", "excerpt") else FunctionFolder
    return replace(context, folder=kind(context.folder.root))


@dataclass
class Arrangement:
    """Leaves the task as `analysis` would have, for a library of only what the function needs."""

    context: StageContext
    study: Study
    journal: Journal

    def __post_init__(self) -> None:
        self.folder, self.mocks = ExcerptFolder(self.context.folder.root), Mocks()
        self.file, self.reasons = self.study.definition.file, dict[str, str]()

    def arrange(self) -> None:
        self._clear()
        setting: Setting = "files"
        if not (unit := self._whole_file(self.file)) or not self._defines_function(unit):
            self._clear()
            setting, unit = "excerpt", self._excerpt()
        build = LibraryBuild(
            build_system=setting, tree=str(TREE), units=[unit], include_dirs=[], installed_headers=[], link_flags=[]
        )
        self._link(build)
        if setting == "files":
            headers = [TREE / file for file in self.study.index.includes(self.file) if is_header(file)]
            build.installed_headers = list(map(str, headers))
            searched = (flag[2:] for flag in unit.flags if flag.startswith("-I"))
            build.include_dirs = list(dict.fromkeys([*searched, *(str(header.parent) for header in headers)]))
        self.mocks.write(self.folder.harnesses)
        library_archive(self.folder, build, cores=self.context.request.cores, seconds=self.context.seconds_left)
        self._record(build)
        self.journal.spec.setting, self.journal.spec.stubs = setting, list(self.mocks.stubs.values())

    def _defines_function(self, unit: CompileUnit) -> bool:
        function = self.study.definition
        self.reasons[self.file] = f"an #if leaves {function.name} out"
        found = ParsedUnit(self.folder.root, str(TREE), unit).functions(function.short_name)
        return any((each.file, each.end_line) == (function.file, function.end_line) for each in found)

    def _clear(self) -> None:
        self.mocks = Mocks()
        for directory in (self.folder.excerpt, self.folder.generated, self.folder.root / ARCHIVES):
            remove_tree(directory)

    def _compiler(self, command: list[str | Path], cwd: Path, output_limit: int = 1 << 20) -> Completed:
        done = run_bounded(command, cwd=cwd, seconds=self.context.seconds_left, output_limit=output_limit)
        if done.timed_out:
            raise ProblemError("out_of_time", "Time ran out while compiling.", "Run again with a longer --time.")
        if "-E" not in command:
            self.journal.compiled(f"{command[-1]}", done.text if not done.ok else "")
        return done

    def _whole_file(self, file: str) -> CompileUnit | None:
        """A header that is nowhere to be found is taken to be empty."""
        index, excerpt = self.study.index, self.folder.excerpt
        for each in index.included_by(file):
            (excerpt / each).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(index.root / each, excerpt / each)
        language, source = language_of(file) or index.outline(file).language, file
        if not language_of(file):
            source = f"{BUILD_FOLDER}/header{'.c' if language == 'c' else '.cc'}"
            write_atomically(excerpt / source, f'#include "../{file}"\n'.encode())
        for _ in range(MAX_MISSING_HEADERS):
            copy_source(excerpt, self.folder.root / TREE)
            folders = [*Includes(self.folder.root).folders_needed([TREE / source]), TREE / MISSING]
            flags = ["-D_GNU_SOURCE", "-Dmain=program_main", *(f"-I{folder}" for folder in folders)]
            command: list[str | Path] = [
                find_llvm().compiler(language),
                *flags,
                *CHECKING,
                "-fsyntax-only",
                TREE / source,
            ]
            if (checked := self._compiler(command, self.folder.root)).ok:
                return make_unit(str(TREE / source), language, flags)
            if file != self.file or not (missing := MISSING_HEADER.search(checked.text)):
                break
            write_atomically(excerpt / MISSING / missing[1], b"")
            self.mocks.stubs[missing[1]] = Stub(
                name=missing[1], kind="header", behaviour="is empty", reason="it is missing"
            )
            self.journal.spec.setting_repairs += 1
        self.reasons[file] = first_error(checked.text, 1)
        return None

    def _excerpt(self) -> CompileUnit:
        if self.study.place.language != "c":
            message = (
                f"{self.file} does not compile, and only C can be lifted out of its file: {self.reasons[self.file]}"
            )
            raise ProblemError("no_harness", message, "Make the tree build, with --build-command or --prefix.")
        flags = ["-D_GNU_SOURCE", "-fgnu89-inline"]
        checking = [*(flag for flag in CHECKING if flag != "-w"), "-Wno-everything", *STRICT]

        def compiler(*arguments: str, output_limit: int = 1 << 20) -> Completed:
            return self._compiler([find_llvm().cc, *flags, *checking, *arguments], self.folder.excerpt, output_limit)

        excerpt = Excerpt(self.study, self.folder.excerpt, self.mocks, compiler)
        self.journal.spec.setting_repairs += excerpt.assemble()
        self.reasons = excerpt.reasons
        (self.folder.excerpt / BUILD_FOLDER / "mocks.c").unlink()
        copy_source(self.folder.excerpt, self.folder.root / TREE)
        # Nothing calls a static function yet, and the compiler would drop it with all that it needs.
        return make_unit(str(TREE / UNIT), "c", [*flags, "-femit-all-decls"])

    def _link(self, build: LibraryBuild) -> None:
        """Add the files that define what is missing, then installed libraries, and stubs for the rest."""
        index, tried = self.study.index, {self.file}
        missing = self._missing(build, build.units)
        while build.build_system == "files" and len(tried) < MAX_FILES:
            found = (index.defined_elsewhere(plain_name(name), self.file) for name in sorted(missing))
            files = [file for file in dict.fromkeys(each.file for each in found if each) if file not in tried]
            tried.update(files)
            if not (units := list(filter(None, map(self._whole_file, files[:MAX_FILES])))):
                break
            build.units += units
            missing = self._missing(build, units)
        if missing and build.build_system == "files":
            build.link_flags += libraries_defining(missing, (), self.context.request.spec.dependency_prefix)
        symbols = self._missing(build, [], "-Wl,--no-demangle")
        parsed = [ParsedUnit(self.folder.root, build.tree, unit) for unit in build.units] if symbols else []
        functions = {each.symbol: each for unit in parsed for each in unit.callables}
        variables = {each.name for unit in parsed for each in unit.variables}
        for symbol in sorted(symbols):
            reason = self.reasons.get(symbol, "no definition of it that compiles was found")
            if symbol in variables:
                self.mocks.add_variable(symbol, reason)
            else:
                self.mocks.add_function(symbol, functions.get(symbol), reason)

    def _missing(self, build: LibraryBuild, new: list[CompileUnit], *options: str) -> set[str]:
        root, cores = self.folder.root, self.context.request.cores
        for unit, done in zip(
            new, compile_units(root, new, "repro", cores=cores, seconds=self.context.seconds_left), strict=True
        ):
            if not done.ok:
                self.journal.compiled(unit.source, done.text)
                raise ProblemError("no_harness", f"{unit.source} does not compile: {first_error(done.text, 1)}")
        objects = [str(object_path(unit, "repro")) for unit in build.units]
        return unresolved_symbols(root, objects, [*build.link_flags, *options])

    def _record(self, build: LibraryBuild) -> None:
        llvm = find_llvm()
        facts = RuntimeFacts(
            compiler=str(llvm.cc),
            compiler_version=llvm.version,
            flags=[*LENIENCE, *FLAVOUR_FLAGS["fuzz"]],
            instrumented_units=len(build.units),
            canary_runs=CANARY_RUNS,
            leak_detection=probe_sanitizers(self.folder.work),
        )
        save(self.folder.runtime_facts, facts)
        save(self.folder.build_strategy, build)
        save(self.folder.analysis_context, index_api(self.folder, build, self.context.request.cores))
