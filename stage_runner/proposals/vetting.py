"""The gates that a model's harness has to pass before it is run: it compiles strictly, and fakes nothing."""

import re
from functools import cached_property
from pathlib import Path

from stage_runner.contracts.library import Language
from stage_runner.crashes.case import Bench
from stage_runner.crashes.sources import ENTRY_POINT
from stage_runner.crashes.syntax import SourceFile
from stage_runner.toolchain.flavours import LENIENCE
from stage_runner.toolchain.linking import harness_flags
from stage_runner.toolchain.llvm import find_llvm
from stage_runner.toolchain.process import run_bounded
from stage_runner.toolchain.sources import code_of, is_header
from stage_runner.toolchain.symbols import Symbols, plain_name, read_symbols

HEADING = "/* Written by a model, and kept by Harrow for the branches that it adds. Read it before you run it. */\n"
COMPILE_SECONDS = 60
# The library's old code may need these to be warnings. In new code they are the crashes that it will cause.
STRICT = [
    "-Werror=implicit-function-declaration",
    "-Werror=int-conversion",
    "-Werror=incompatible-function-pointer-types",
    "-Werror=return-type",
]
_FENCED = re.compile(r"^```[\w+]*\n(.*?)^```", re.DOTALL | re.MULTILINE)
_INCLUDE = re.compile(r"^\s*#\s*(?:include|include_next|import)\b\s*(?:[<\"](.*?)[>\"])?", re.MULTILINE)
# Ways to pass for the library, to replace part of it, or to blind the sanitizers.
_TRICKS = re.compile(
    r"#\s*(?:line\b|\d|embed\b|pragma\s+(?:weak|redefine_extname))|\b(?:_Pragma|asm|__asm|__asm__|no_sanitize\w*)\b"
    r"|\b(?:__wrap_|__real_|__[alu]b?san_|__sanitizer_|__llvm_)\w+|\b_*(?:weak|weakref|alias|ifunc)_*\s*[()]"
)
_REACHES_OUT = re.compile(
    r"system|popen|exec[lv]\w*|fexecve|v?fork|clone|posix_spawnp?|socket|connect|dlopen|dlv?sym|syscall|kill|ptrace"
    r"|f?open(at)?(64)?|freopen(64)?|creat(64)?|rename(at)?|remove|unlink(at)?|rmdir|f?ch(mod|own)|(sym)?link|mprotect"
)


def tidied(source: str, language: Language, defines: list[str]) -> str:
    """With what is the same in every harness, so that no repair is spent on it. Doing it twice changes nothing."""
    text = found[1] if (found := _FENCED.search(source)) else source
    text = text.replace("\r\n", "\n").replace("\0", "").replace(HEADING, "").strip()
    needed = [*(f"#define {name}" for name in defines), "#include <stddef.h>", "#include <stdint.h>"]
    entry = re.compile(rf'^(?:extern\s+"C"\s+)?(?=int\s+{ENTRY_POINT}\b)', re.MULTILINE)
    text = entry.sub('extern "C" ' if language == "c++" else "", text)
    return HEADING + "".join(f"{line}\n" for line in needed if line not in text) + text + "\n"


class Vetting:
    def __init__(self, bench: Bench) -> None:
        self._bench, self._root = bench, bench.folder.root

    def objection_to_text(self, path: Path) -> str:
        text, code = path.read_text(), code_of(path).decode(errors="replace").replace("\\\n", "")
        functions = SourceFile(path.read_bytes(), is_c=path.suffix == ".c").functions
        if ENTRY_POINT not in code:
            return f"it has no {ENTRY_POINT}"
        if trick := _TRICKS.search(code):
            return f"it uses `{trick[0]}`, which could fake the library or blind the sanitizers"
        if private := next((name for name in _INCLUDE.findall(text) if not self._is_public(name)), None):
            return f"it includes {private}, which is not a public header"
        if "" in _INCLUDE.findall(text):
            return "it includes a file through a macro"
        public = {function.short_name for function in self._bench.api.functions if function.kind == "function"}
        own = {function.name for function in functions}
        macros = set(re.findall(r"#\s*define\s+(\w+)", code))
        if mocked := (own | macros) & public:
            return f"it defines the library's own {min(mocked)}"
        called = {name for function in functions for name in function.callees} - own
        if internal := (called & {name for name in self._library.strong if name.isidentifier()}) - self._declared:
            return f"it calls {min(internal)}, which is not part of the public API"
        return ""

    def compile_errors(self, path: Path, language: Language) -> str:
        """Empty if it compiles, to an object beside it."""
        flags = [*harness_flags(self._bench.build, language), *LENIENCE[1:], "-Wno-everything"]
        command: list[str | Path] = [find_llvm().compiler(language), *flags, *STRICT, "-c"]
        source = path.relative_to(self._root)
        seconds = min(COMPILE_SECONDS, self._bench.seconds_left)
        done = run_bounded([*command, source, "-o", source.with_suffix(".o")], cwd=self._root, seconds=seconds)
        return "" if done.ok else done.text or "The compiler ran out of time."

    def objection_to_object(self, path: Path) -> str:
        """What the compiler made of it, which no macro can disguise."""
        name = str(path.relative_to(self._root).with_suffix(".o"))
        symbols = read_symbols(self._root, [name])[name]
        if replaced := symbols.strong & (self._library.defined | self._library.needed) - {ENTRY_POINT}:
            return f"it defines {plain_name(min(replaced))}, and so replaces what the library has or calls"
        # An inline function of the library's may open a file; that is not the harness's doing.
        excused = self._declared - _words(path)
        if risky := [name for name in symbols.needed - excused if _REACHES_OUT.fullmatch(name)]:
            return f"it calls {min(risky)}, and a harness has no business outside its process"
        return ""

    def _is_public(self, include: str) -> bool:
        if include.startswith("/") or ".." in include or (Path(include).suffix and not is_header(include)):
            return False
        build = self._bench.build
        public = {*build.installed_headers, *(header.path for header in self._bench.api.headers)}
        found = (path for folder in build.include_dirs if (path := self._root / folder / include[:200]).is_file())
        return not include or all(str(path.relative_to(self._root)) in public for path in [*found][:1])

    @cached_property
    def _library(self) -> Symbols:
        tables = read_symbols(self._root, [unit.object for unit in self._bench.build.units]).values()
        return Symbols(
            strong={name for table in tables for name in table.strong},
            defined={name for table in tables for name in table.defined},
            needed={name for table in tables for name in table.needed},
        )

    @cached_property
    def _declared(self) -> set[str]:
        """Every word of the public headers."""
        return {word for header in self._bench.api.headers for word in _words(self._root / header.path)}


def _words(path: Path) -> set[str]:
    return set(re.findall(r"\w+", code_of(path).decode(errors="replace")))
