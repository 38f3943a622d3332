"""Whether sanitized programs can run on this machine at all."""

import tempfile
from pathlib import Path

from stage_runner.contracts.base import ProblemError
from stage_runner.toolchain.diagnosis import last_lines
from stage_runner.toolchain.linking import linker_flags
from stage_runner.toolchain.llvm import find_llvm, install_remedy
from stage_runner.toolchain.process import run_bounded
from stage_runner.toolchain.sanitizers import sanitizer_environment

# Where ASLR defeats ASan, about one start in four dies; this many starts miss that once in a hundred.
CANARY_RUNS = 16

_CANARY = """#include <stdlib.h>
void *volatile block;
int main(int count, char **words) {
  for (int i = 0; count > 1 && i < 16; i++) block = malloc(64);
  return 0;
}
"""


def probe_sanitizers(scratch: Path | None = None) -> bool:
    """Raises unless a trivial program starts under ASan every time. Says whether LeakSanitizer finds a leak."""
    llvm = find_llvm()
    with tempfile.TemporaryDirectory(dir=scratch) as directory:
        source, program = Path(directory, "canary.c"), Path(directory, "canary")
        source.write_text(_CANARY)
        built = run_bounded([llvm.cc, *linker_flags("repro"), "-Wl,--strip-all", source, "-o", program], seconds=120)
        if not built.ok:
            message = f"clang cannot build a program with AddressSanitizer.\n{last_lines(built.text, 5)}"
            raise ProblemError("toolchain_missing", message, install_remedy(llvm.version))
        for _ in range(CANARY_RUNS):
            started = run_bounded([program], seconds=30, env=sanitizer_environment(leaks=False), output_limit=4096)
            if not started.ok:
                raise ProblemError(
                    "sanitizer_cannot_start",
                    "A trivial program dies under AddressSanitizer here. That is a fault of this machine, "
                    f"not of the library.\n{last_lines(started.text, 5)}",
                    "Lift any limit on virtual memory (ulimit -v), and run: sudo sysctl vm.mmap_rnd_bits=28",
                )
        leaky = run_bounded([program, "leak"], seconds=30, env=sanitizer_environment(leaks=True, symbolize=False))
    return "detected memory leaks" in leaky.text
