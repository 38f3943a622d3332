"""The stages for one fix, in the test's own process."""

import itertools

from stage_runner.contracts.livepatch_spec import Fix, GuestCheck
from stage_runner.livepatch.elf import LIVEPATCH, Elf
from tests.support import kernels
from tests.support.tasks import Task

NAME = "fix-1"


class Patcher:
    def __init__(self, output):
        self.output = output
        self._numbers = itertools.count()

    def new_task(self, patch, **spec):
        spec = {"kind": "livepatch", "kernel": kernels.release(), "fixes": [Fix(patch=patch)], **spec}
        self.task = Task(self.output / f"task-{next(self._numbers)}", **spec)
        self.task.run("fetch-fixes", **kernels.cached_kernel().facts.model_dump())
        return self.task

    def attempt(self, patch, **spec):
        self.new_task(patch, **spec)
        return self.run_build()

    def run_build(self):
        self.built = self.task.run("patch-build", name=NAME)
        return self.built

    def refusal(self, *edits, **spec):
        built = self.attempt(kernels.fix(*edits), **spec)
        assert built.build is None
        return built.attempt.problem

    def verify(self, patch, check, language="sh", **spec):
        built = self.attempt(patch, check=GuestCheck(text=check, language=language), **spec)
        assert built.build, built.attempt.problem
        return self.task.run("patch-verify", index=0, name=NAME, build=built.build)

    def prove(self, patch, check, **options):
        """The behaviour changes with the patch, and changes back without it. Gives what was built."""
        verdict = self.verify(patch, check, **options)
        assert verdict.problem is None, f"{verdict.problem}\n{self.console}"
        assert verdict.check.model_dump() == {"before": False, "after": True, "reverted": False}, self.console
        return self.built.build

    @property
    def console(self):
        return (self.task.folder.root / "livepatch" / NAME / "console.log").read_text()

    @property
    def module(self):
        return Elf.parse((self.task.folder.root / self.built.build.path).read_bytes())

    @property
    def live_symbols(self):
        return {symbol.name.removeprefix(".klp.sym.") for symbol in self.module.symbols if symbol.special == LIVEPATCH}


def hooked(build):
    return [(function.object, function.name) for function in build.functions]
