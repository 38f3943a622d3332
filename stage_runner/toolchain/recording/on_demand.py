"""Builds and runs a program whose placeholder the build has just tried to run, such as a generator of sources."""

import fcntl
import os
import subprocess
import sys
from pathlib import Path

from stage_runner.toolchain.flavours import LENIENCE
from stage_runner.toolchain.llvm import find_llvm
from stage_runner.toolchain.recording.flags import external_libraries, meaningful_flags, options
from stage_runner.toolchain.recording.steps import Step, read_steps, steps_within
from stage_runner.toolchain.sources import in_auxiliary_folder


def main(number: str, name: str, *arguments: str) -> None:
    recording = Path(os.environ["HARROW_RECORDING"])
    root = Path(os.environ["HARROW_TASK"])
    steps = read_steps(recording)
    link = steps[number]
    if "test" in link.output.name.lower() or (
        link.output.is_relative_to(root) and in_auxiliary_folder(link.output.relative_to(root))
    ):
        print(f"{name}: skipped, because only the library is being built", file=sys.stderr)
        return
    program = recording / f"program-{number}"
    with (recording / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not program.exists():
            numbers = dict.fromkeys([number, *link.behind, *_steps_of_named_libraries(link)])
            objects = [path for each in numbers for path in _compile(steps[each], recording, root)]
            libraries = external_libraries(link.words, link.directory, root)
            # As with archives, an object that nothing needs is left out.
            _run(find_llvm().cxx, f"--ld-path={os.environ['HARROW_LLD']}", "-Wl,--start-lib", *objects,
                 "-Wl,--end-lib", *libraries, "-o", program)  # fmt: skip
    os.execv(program, [name, *arguments])


def _steps_of_named_libraries(link: Step) -> list[str]:
    found = list(options(link.words))
    folders = [link.directory / value for option, value in found if option == "-L"]
    names = [f"lib{value}{suffix}" for option, value in found if option == "-l" for suffix in (".so", ".a")]
    libraries = [folder / name for name in names for folder in folders if (folder / name).is_file()]
    return [number for library in libraries for number in steps_within(library)]


def _compile(step: Step, recording: Path, root: Path) -> list[Path]:
    objects = [recording / f"object-{step.number}-{index}.o" for index in range(len(step.sources))]
    flags = meaningful_flags(step.words, step.directory, root)
    for source, target in zip(step.sources, objects, strict=True):
        if not target.exists():
            _run(find_llvm().compiler(step.language(source)), *flags, *LENIENCE, "-fcommon", "-c", source, "-o", target)
    return objects


def _run(*command: str | Path) -> None:
    # In the build's own process group and under its deadline. Standard output belongs to the program.
    if subprocess.run(command, cwd=os.environ["HARROW_TASK"], stdout=sys.stderr, check=False).returncode:
        sys.exit(1)


if __name__ == "__main__":
    main(*sys.argv[1:])
