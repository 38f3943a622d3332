"""Proving a module: load it, see its functions hooked, run the user's check, revert it, and find no oops."""

import re
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

from stage_runner.contracts.base import Problem, ProblemError
from stage_runner.contracts.livepatch import VMLINUX, BuiltModule, CheckRuns, StepName, Verification, VerificationStep
from stage_runner.contracts.livepatch_spec import GuestCheck
from stage_runner.livepatch.elf import Elf
from stage_runner.livepatch.guest.machine import Boot, boot
from stage_runner.livepatch.kernel.compression import read_module
from stage_runner.livepatch.kernel.files import Kernel
from stage_runner.livepatch.programs import Programs, last_lines
from stage_runner.proposals.diagnostics import boil_down

SECONDS = 600
LOADING, REVERTED = "harrow: loading", "harrow: reverted"
OOPS = re.compile(
    r"^\[[ \d.]+\] *((?:kernel )?BUG\b|WARNING: CPU|Oops|general protection fault|Kernel panic|UBSAN:|KASAN:"
    r"|invalid opcode|INFO: task .* blocked|.*detected stall|watchdog: BUG|ftrace failed).*",
    re.MULTILINE,
)
SHUTTING_DOWN = re.compile(r"\n.*(reboot: |ACPI: PM: )")
PASSED = "ok"


@dataclass(frozen=True)
class Trial:
    kernel: Kernel
    build: BuiltModule
    module: bytes
    check: GuestCheck | None
    extra_modules: list[str]
    programs: Programs

    def run(self) -> tuple[Verification, str]:
        """With everything that the kernel printed."""
        prerequisites = self._prerequisites()
        files = {"patch.ko": self.module, **self._check_file()}
        listed = [f"{each.object} {each.name} {each.position}\n" for each in self.build.functions]
        files["functions"] = "".join(listed).encode()
        for name, content in prerequisites.items():
            files |= {f"modules/{name}.ko": content, f"modules/{name}.inert.ko": _without_init(content)}

        booted = self._boot(files, list(prerequisites), check_before=True)
        console, said = booted.console, _said(booted)
        # A reproducer may well bring the unpatched kernel down, or leave it unfit for what follows.
        crashed = bool(self.check) and said.get("boot") == PASSED and _harmed_before_loading(booted)
        if crashed:
            booted = self._boot(files, list(prerequisites), check_before=False)
            console += booted.console
        return self._judge(booted, crashed_before=crashed), console

    def _boot(self, files: dict[str, bytes], prerequisites: list[str], *, check_before: bool) -> Boot:
        settings = {
            "MODULE": self.build.name,
            "REMOVABLE": "y" * self.build.removable,
            "PREREQUISITES": " ".join(prerequisites),
            "CHECK_BEFORE": "y" * check_before,
        }
        text = "".join(f"{name}='{value}'\n" for name, value in settings.items())
        script = Path(__file__).with_name("verify.sh").read_text()
        return boot(self.kernel, script, files | {"settings": text.encode()}, self.programs, seconds=SECONDS)

    def _prerequisites(self) -> dict[str, bytes]:
        """Each after those that it depends on."""
        loaded: dict[str, bytes] = {}

        def add(name: str) -> None:
            if (name := name.replace("-", "_")) in loaded or name in ("", VMLINUX):
                return
            if name not in self.kernel.module_files:
                raise ProblemError("bad_check", f"This kernel has no module {name}.", "It may be built in.")
            content = read_module(self.kernel.module_files[name])
            for other in Elf.parse(content).modinfo("depends").split(","):
                add(other)
            loaded[name] = content

        needed = Elf.parse(self.module).modinfo("depends").split(",")
        for each in [*self.extra_modules, *(function.object for function in self.build.functions), *needed]:
            add(each)
        return loaded

    def _check_file(self) -> dict[str, bytes]:
        if self.check is None:
            return {}
        text = self.check.text.removeprefix("\ufeff").replace("\r\n", "\n")
        if self.check.language == "sh":
            return {"check": f"#!/bin/sh\n{text}".encode()}
        with tempfile.TemporaryDirectory() as scratch:
            Path(scratch, "check.c").write_text(text)
            done = self.programs.run(["gcc", "-static", "-pthread", "check.c", "-o", "check"], cwd=Path(scratch))
            if not done.ok:
                raise ProblemError("bad_check", f"The check does not compile:\n{boil_down(done.text)}")
            return {"check": Path(scratch, "check").read_bytes()}

    def _judge(self, booted: Boot, *, crashed_before: bool) -> Verification:
        said, verdict = _said(booted), Verification()
        patched_console = booted.console.partition(LOADING)[2].partition(REVERTED)[0]
        oops = OOPS.search(patched_console)
        if self.check:
            runs = {when: said[key] == "0" for when in CheckRuns.model_fields if (key := f"check-{when}") in said}
            verdict.check = CheckRuns(**runs | ({"before": False} if crashed_before else {}))
            if "check-after" in said:
                said["check"] = PASSED if runs["after"] else f"with the patch, it exits with {said['check-after']}"
            verdict.notes += _notes_on(verdict.check, crashed_before)
        if oops:
            said["no_oops"] = oops[0].partition("] ")[2][:300]
        left_out = {"check"} if self.check is None else set()
        left_out |= set() if self.build.removable else {"unload"}
        for name in (name for name in get_args(StepName) if name not in left_out):
            detail = said.get(name) or said.get("no_oops") or _stopped(booted)
            verdict.steps.append(VerificationStep(name=name, passed=detail == PASSED))
            if detail != PASSED:
                if name in ("boot", "load"):
                    detail += f" ({last_lines(SHUTTING_DOWN.split(booted.console)[0], 2)})"
                verdict.steps[-1].detail = detail
                code = "oops" if oops else "does_not_boot" if name == "boot" else f"{name}_failed"
                verdict.problem = Problem(code=code, message=f"Verification failed at `{name}`: {detail}")
                break
        if inert := re.findall(r"^inert (\S+)", booted.report, re.MULTILINE):
            verdict.notes.append(f"{', '.join(inert)} cannot start under QEMU, and was loaded without initialising.")
        return verdict


def _said(booted: Boot) -> dict[str, str]:
    return {name: rest for name, _, rest in (line.partition(" ") for line in booted.report.splitlines())}


def _harmed_before_loading(booted: Boot) -> bool:
    before, loading, _ = booted.console.partition("harrow: check before")[2].partition(LOADING)
    return not loading or OOPS.search(before) is not None


def _stopped(booted: Boot) -> str:
    return "the virtual machine hangs" if booted.timed_out else "the virtual machine stopped"


def _notes_on(check: CheckRuns, crashed_before: bool) -> list[str]:
    if crashed_before:
        return ["Without the patch, the check made the kernel warn, crash or hang. The patch got a fresh boot."]
    if check.before:
        return ["The check passes without the patch too, so it does not show that the fix works."]
    return ["The check still passes after the patch is reverted."] if check.reverted else []


def _without_init(module: bytes) -> bytes:
    """A driver that finds no hardware refuses to load. Its code can be put in memory, and patched, all the same."""
    file = Elf.parse(module)
    for section in file.sections:
        if section.name == ".gnu.linkonce.this_module":
            section.relocations = []
    return file.to_bytes()
