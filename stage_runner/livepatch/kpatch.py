"""The other builder: kpatch-build, which compiles the whole kernel, in a copy of its tree."""

import re
import shutil
from pathlib import Path

from stage_runner.contracts.base import ProblemError
from stage_runner.contracts.livepatch import VMLINUX, PatchedFunction
from stage_runner.livepatch.builder import Job, Product
from stage_runner.livepatch.patches.applying import unified_diff
from stage_runner.livepatch.programs import last_lines
from stage_runner.proposals.diagnostics import boil_down

PROGRAM = "kpatch-build"
FUNCTION = re.compile(r"^(\S+)\.o: (changed|new) function: (\S+)", re.MULTILINE)
PATCHED_BUILD = re.compile(r"Building patched (source|kernel)")
# The first that matches decides. kpatch ends most of its refusals with the same few words, so causes come first.
CAUSES = [
    ("kpatch_failed", r"No space left on device|Killed signal|Cannot allocate memory|command not found|SIGSEGV"),
    ("kernel_mismatch", r"/kernel version mismatch"),
    ("does_not_apply", r"file failed to apply"),
    ("not_hookable", r"has no fentry/mcount call|unsupported patch to (assembly|lib/)"),
    ("jump_label", r"Found a (jump label|static call)|unsupported (jump label|static call)"),
    ("static_local", r"reference to static local variable|found another static local variable"),
    ("init_code", r"changed section \S*\.init\.\S* not selected"),
    ("changed_data", r"changed section \S*\.(data|bss|rodata)\S* not selected|data section \S+ selected for inclusion"),
    ("changed_data", r"object size mismatch"),
    ("special_section", r"changed section \S+ not selected|unsupported section change"),
    ("changed_layout", r"altered exported kernel symbols"),
    ("undefined_symbol", r"Undefined symbols: "),
    ("no_change", r"no (functional changes|changed objects) found"),
]
# A distribution's configuration names its own keys, which are not shipped.
KEY_OPTIONS = re.compile(r'^(CONFIG_(?:MODULE_SIG_KEY|SYSTEM_TRUSTED_KEYS|SYSTEM_REVOCATION_KEYS))=".*"$', re.MULTILINE)


def build(job: Job) -> Product:
    kernel, work = job.index.kernel, job.work / "kpatch"
    if not shutil.which(PROGRAM):
        remedy = "Install it under /usr/local, or use --builder own."
        raise ProblemError("missing_tool", "kpatch-build is not installed.", remedy)
    if kernel.vmlinux is None:
        remedy = "Name it with --vmlinux. It is in the kernel's -dbg or debuginfo package."
        raise ProblemError("bad_kernel", "kpatch-build needs the kernel's vmlinux, with debug information.", remedy)
    tree, idle = work / "source", work / "idle"
    if not idle.exists():  # a build that was killed has left its patch applied
        shutil.rmtree(work, ignore_errors=True)
        shutil.copytree(kernel.source, tree, symlinks=True, ignore=shutil.ignore_patterns(".git"))
        job.programs.require("kpatch_failed", ["chmod", "-R", "u+w", tree])
    idle.unlink(missing_ok=True)
    config, patch = job.scratch / "config", job.scratch / "fix.patch"
    config.write_text(KEY_OPTIONS.sub(r"# \1 is left to its default", (kernel.build / ".config").read_text()))
    diffs = (unified_diff(path, job.sources.original(path), job.sources.text(path)) for path in job.sources.changed)
    patch.write_bytes("".join(diffs).encode(errors="surrogateescape"))

    command: list[str | Path] = [PROGRAM, "--sourcedir", tree, "--config", config, "--vmlinux", kernel.vmlinux]
    command += ["--jobs", str(job.programs.cores), "--name", job.name, "--output", job.scratch]
    # By default its module would take the place of every live patch that is already loaded.
    done = job.programs.run([*command, "--non-replace", patch], cwd=work, env={"CACHEDIR": str(work / "cache")})
    idle.touch()
    module, log_file = job.scratch / f"{job.name}.ko", work / "cache/build.log"
    if not done.ok or not module.is_file():
        log = log_file.read_text(errors="replace") if log_file.is_file() else ""
        job.programs.log.append(log[-200_000:])
        raise diagnose(done.text, log)
    found = FUNCTION.findall(done.text)
    functions = [_function(job, unit, name) for unit, state, name in found if state == "changed"]
    if not functions:
        raise ProblemError("kpatch_failed", "kpatch-build made a module, but named no function that it changes.")
    return Product(module.read_bytes(), functions, [name for _, state, name in found if state == "new"])


def diagnose(output: str, log: str) -> ProblemError:
    """It tells its stages and its verdict on standard output, and the compiler's errors only in build.log."""
    lines = [*output.splitlines(), *log.splitlines()]
    for code, pattern in CAUSES:
        if said := [line.strip()[:300] for line in lines if re.search(pattern, line)]:
            return ProblemError(code, f"kpatch-build: {' | '.join(list(dict.fromkeys(said))[:3])}")
    if PATCHED_BUILD.search(output) and "Extracting" not in output and re.search(r"\berror: ", log):
        return ProblemError("does_not_compile", f"With the fix, the kernel does not compile:\n{boil_down(log)}")
    return ProblemError("kpatch_failed", f"kpatch-build failed: {last_lines(log, 3)} | {last_lines(output, 1)}")


def _function(job: Job, unit_name: str, name: str) -> PatchedFunction:
    """Some versions name the object file with its folder, and some without."""
    unit = next((each for each in job.units if f"/{each.source}".endswith(f"/{unit_name}.c")), None)
    return PatchedFunction(object=unit.object if unit else VMLINUX, name=name, file=unit.source if unit else "")
