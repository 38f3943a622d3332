"""mocks.h and mocks.c: stand-ins for what cannot be compiled or linked. Each one is listed in harness_spec.json."""

from dataclasses import dataclass, field
from pathlib import Path

from stage_runner.contracts.api import Function
from stage_runner.contracts.function import Stub
from stage_runner.documents import write_atomically
from stage_runner.synthesis import words

# What a stub prints when FUZZ_TRACE is set, so that a verdict can tell whether one ran.
TRACE_MARK = "#stub "
ALLOCATES = words.Vocabulary("", run_on="alloc", unless="realloc krealloc")
FREES = words.Vocabulary("", run_on="free")
VARIABLE_BYTES = 4096

SOURCE_START = f"""/* Stubs for what the function needs and nothing here defines. Written by Harrow.
 * They are compiled apart from the library's headers, so each takes whatever arguments it is given. */
#include <stdio.h>
#include <stdlib.h>

static void note(const char *name) {{
  static int tracing = -1;
  if (tracing < 0) tracing = getenv("FUZZ_TRACE") != NULL;
  if (tracing) fprintf(stderr, "\\n{TRACE_MARK}%s\\n", name);
}}
"""
HEADER_START = "/* Stand-ins for macros, types and declarations that could not be used or found. Written by Harrow. */"


@dataclass
class Mocks:
    stubs: dict[str, Stub] = field(default_factory=dict)
    declarations: dict[str, str] = field(default_factory=dict)  # the text of mocks.h, by name
    definitions: dict[str, str] = field(default_factory=dict)  # and that of mocks.c

    def declare(self, stub: Stub, text: str) -> None:
        self.stubs[stub.name], self.declarations[stub.name] = stub, text

    def add_variable(self, symbol: str, reason: str) -> None:
        self.stubs[symbol] = Stub(name=symbol, kind="variable", behaviour="is all zeros", reason=reason)
        self.definitions[symbol] = (
            f'long double stub_{len(self.definitions)}[{VARIABLE_BYTES // 16}] __asm__("{symbol}");'
        )

    def add_function(self, symbol: str, declared: Function | None, reason: str) -> None:
        name = declared.name if declared else symbol
        result, parameters, body, behaviour = _imitation(declared)
        head = f"{result} stub_{len(self.definitions)}({parameters})"
        self.stubs[symbol] = Stub(name=name, kind="function", behaviour=behaviour, reason=reason)
        self.definitions[symbol] = f'{head} __asm__("{symbol}");\n{head} {{\n  note("{name}");\n  {body}\n}}'

    def write(self, directory: Path) -> None:
        write_atomically(directory / "mocks.h", "\n".join([HEADER_START, *self.declarations.values(), ""]).encode())
        write_atomically(
            directory / "mocks.c", "\n".join([SOURCE_START, *(f"{d}\n" for d in self.definitions.values())]).encode()
        )


def _imitation(declared: Function | None) -> tuple[str, str, str, str]:
    """Its result, parameters and body in C, and what it does in words."""
    if declared is None:
        return "long", "void", "return 0;", "returns 0"
    name, params = declared.short_name, declared.params
    sizes = [at for at, param in enumerate(params) if param.type.kind == "int" and param.name in words.SIZE][:2]
    sizes = sizes or [at for at, param in enumerate(params) if param.type.kind == "int"][:1]
    if name in ALLOCATES and declared.result.points_to("void", "int") and sizes:
        listed = ", ".join(f"{'unsigned' if each.type.size == 4 else 'size_t'} a{at}" for at, each in enumerate(params))
        count = f"a{sizes[0]}" if len(sizes) > 1 else "1"
        return "void *", listed, f"return calloc({count}, a{sizes[-1]});", "allocates with calloc"
    if name in FREES and len(params) == 1 and params[0].type.points_to("void"):
        return "void", "void *memory", "free(memory);", "calls free"
    if declared.result.kind == "void":
        return "void", "void", "return;", "does nothing"
    result = "double" if declared.result.kind == "float" else "long"
    return result, "void", "return 0;", "returns null" if declared.result.kind == "pointer" else "returns 0"
