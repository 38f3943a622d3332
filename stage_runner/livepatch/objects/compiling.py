"""Compiling one unit with the kernel's own command."""

import shlex
from dataclasses import dataclass
from pathlib import Path

from stage_runner.contracts.base import ProblemError
from stage_runner.livepatch.elf import Elf
from stage_runner.livepatch.kernel.files import Kernel
from stage_runner.livepatch.kernel.units import Unit
from stage_runner.livepatch.objects import assembly
from stage_runner.livepatch.objects.layouts import Layouts, read_layouts
from stage_runner.livepatch.objects.pieces import Pieces, cut
from stage_runner.livepatch.programs import Programs, last_lines


class CompileError(Exception):
    """Holds the compiler's output."""


@dataclass(frozen=True)
class Compilation:
    kernel: Kernel
    unit: Unit
    tree: Path
    folder: Path
    programs: Programs

    @property
    def _assembly(self) -> Path:
        return self.folder / "unit.s"

    @property
    def _object(self) -> Path:
        return self.folder / "unit.o"

    def compile(self) -> tuple[Pieces, Layouts]:
        self.folder.mkdir(parents=True, exist_ok=True)
        self._compiler("-g", "-gno-split-dwarf", "-Wno-error", "-S", self.tree / self.unit.source, "-o", self._assembly)
        text, static = self._read_assembly()
        # With -mshared, a jump to another function is never shortened, and so always has a relocation.
        self._assemble(assembly.without_boot_patching(text), self._object, "-Wa,-mshared")
        return cut(Elf.parse(self._object.read_bytes()), static), read_layouts(self._object, self.programs)

    def as_in_kernel(self) -> Elf:
        """Byte for byte what the kernel's build made of this unit, but for what objtool did afterwards."""
        twin = self.folder / "twin.o"
        self._assemble(self._read_assembly()[0], twin)
        return Elf.parse(twin.read_bytes())

    def for_loading(self) -> Pieces:
        """With objtool's tables: unwinding, on which the consistency model rests, and the mitigations' sites."""
        if self.unit.objtool:
            objtool = self.kernel.build / "tools/objtool/objtool"
            done = self.programs.run([objtool, *shlex.split(self.unit.objtool), self._object], env={"SRCARCH": "x86"})
            if not done.ok:
                raise ProblemError("objtool_failed", f"objtool failed on {self.unit.source}: {last_lines(done.text)}")
        return cut(Elf.parse(self._object.read_bytes()), self._read_assembly()[1])

    def preprocessed(self) -> list[str]:
        command = [*self.unit.compiler(self.kernel, self.tree), "-E", "-P", str(self.tree / self.unit.source)]
        return self.programs.run(command, cwd=self.kernel.build, data=True).text.split()

    def _read_assembly(self) -> tuple[str, set[str]]:
        return assembly.name_every_reference(self._assembly.read_text(encoding="latin-1"))

    def _assemble(self, text: str, output: Path, *options: str) -> None:
        source = output.with_suffix(".asm")
        source.write_text(text, encoding="latin-1")
        self._compiler("-g0", *options, "-c", "-x", "assembler", source, "-o", output)
        source.unlink()

    def _compiler(self, *arguments: str | Path) -> None:
        done = self.programs.run([*self.unit.compiler(self.kernel, self.tree), *arguments], cwd=self.kernel.build)
        if not done.ok:
            raise CompileError(done.text.replace(f"{self.tree}/", ""))
