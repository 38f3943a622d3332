"""Compiling a recipe's units, and keeping a set of them that links whole."""

import re
from collections.abc import Sequence
from pathlib import Path

from stage_runner.context import StageContext
from stage_runner.contracts.base import ProblemError
from stage_runner.contracts.library import CompileUnit, LeftOut
from stage_runner.toolchain.archives import compile_units, make_unit
from stage_runner.toolchain.diagnosis import BuildFailure, first_error
from stage_runner.toolchain.symbols import Symbols, libraries_defining, plain_name, read_symbols, unresolved_symbols
from stage_runner.toolchain.systems.recipe import Recipe

# A build that names no dialect got its compiler's default of the day, which did not check unused templates either.
_OTHER_DIALECTS = {"c": ["-std=gnu89"], "c++": ["-std=gnu++20", "-fdelayed-template-parsing", "-std=gnu++14"]}
_ENTRY_POINTS = {"main", "LLVMFuzzerTestOneInput"}
_TOLERATED_LOSS = 1 / 3


class Fitting:
    def __init__(self, context: StageContext, recipe: Recipe) -> None:
        self._context = context
        self._root = context.folder.root
        self._recipe = recipe
        self._errors: dict[str, str] = {}
        self._strong: set[str] = set()
        self.units: list[CompileUnit] = []
        self.symbols: dict[str, Symbols] = {}  # by object
        self.link_flags = list(dict.fromkeys(recipe.link_flags))
        self.left_out = list(recipe.left_out)

    def fit(self, optional: Sequence[CompileUnit], known_broken: Sequence[str]) -> None:
        """`optional` units stay only if they compile and link cleanly; `known_broken` ones may not be left out."""
        required = {unit.source for unit in self._recipe.units}
        compiled = self._compile([*self._recipe.units, *optional])
        broken = [source for source in self._errors if source in required]
        if broken and (not self._recipe.guessed or self._too_many(len(broken)) or set(broken) & set(known_broken)):
            blamed = [] if self._recipe.guessed else broken
            raise BuildFailure(f"{broken[0]} does not compile", self._errors[broken[0]], blamed)
        for source, log in self._errors.items():
            self._leave_out(source, f"does not compile: {first_error(log, 1)}")
        for unit in compiled:
            self._admit(unit, strict=unit.source not in required)
        if not self.units:
            raise BuildFailure("it holds no library code")
        if missing := self._resolve(required):
            self._drop_dependents(missing, required, len(broken))

    def _compile(self, units: Sequence[CompileUnit]) -> list[CompileUnit]:
        done: dict[int, CompileUnit] = {}
        pending = dict(enumerate(units))
        for attempt in range(1 + max(map(len, _OTHER_DIALECTS.values()))):
            context = self._context
            results = compile_units(
                self._root,
                list(pending.values()),
                "fuzz",
                cores=context.request.cores,
                seconds=context.seconds_left - 1,
            )
            retries = {}
            for (index, unit), result in zip(pending.items(), results, strict=True):
                if result.timed_out:
                    raise ProblemError("build_timeout", f"Time ran out while compiling {unit.source}.", "Raise --time.")
                if result.ok:
                    done[index] = unit
                    self._errors.pop(unit.source, None)
                    continue
                self._errors.setdefault(unit.source, result.text)
                if "file not found" not in result.text and (dialect := _OTHER_DIALECTS[unit.language][attempt:][:1]):
                    retries[index] = make_unit(unit.source, unit.language, [*units[index].flags, *dialect])
            pending = retries
        compiled = [done[index] for index in sorted(done)]
        found = read_symbols(self._root, [unit.object for unit in compiled])
        self.symbols |= {unit.object: found[unit.object] for unit in compiled}
        return compiled

    def _admit(self, unit: CompileUnit, *, strict: bool) -> None:
        symbols = self.symbols[unit.object]
        twice = symbols.strong & self._strong
        if entry := symbols.defined & _ENTRY_POINTS:
            self._leave_out(unit.source, f"defines {entry.pop()}")
        elif twice and (strict or 2 * len(twice) > len(symbols.strong)):
            self._leave_out(unit.source, f"defines {min(twice)} again")
        elif strict and not symbols.defined:
            self._leave_out(unit.source, "defines nothing")
        else:
            self.units.append(unit)
            self._strong |= symbols.strong
            if twice and "-Wl,-z,muldefs" not in self.link_flags:  # old code counts on common symbols
                self.link_flags.append("-Wl,-z,muldefs")

    def _resolve(self, required: set[str]) -> set[str]:
        """Look for what the required units lack among the spare ones, then among installed libraries."""
        spare = list(self._recipe.spare)
        while True:
            missing = self._unresolved()
            wanted = {
                name for unit in self.units if unit.source in required for name in self.symbols[unit.object].needed
            } & missing
            if not wanted:
                return missing
            mentioning = [unit for unit in spare if _mentions(self._root / unit.source, wanted)]
            spare = [unit for unit in spare if unit not in mentioning]
            providers = [unit for unit in self._compile(mentioning) if self.symbols[unit.object].defined & wanted]
            if not providers:
                break
            for unit in providers:
                self._admit(unit, strict=True)
                required.add(unit.source)
        libraries = libraries_defining(wanted, self._strong, self._context.request.spec.dependency_prefix)
        self.link_flags += libraries
        return self._unresolved() if libraries else missing

    def _unresolved(self) -> set[str]:
        return unresolved_symbols(self._root, [unit.object for unit in self.units], self.link_flags)

    def _drop_dependents(self, missing: set[str], required: set[str], lost: int) -> None:
        log = "".join(f"undefined symbol: {name}\n" for name in sorted(missing))
        while lacking := [unit for unit in self.units if self.symbols[unit.object].needed & missing]:
            for unit in lacking:
                self.units.remove(unit)
                self._leave_out(unit.source, f"needs {min(self.symbols[unit.object].needed & missing)}")
                lost += unit.source in required
            remaining = set().union(*(self.symbols[unit.object].defined for unit in self.units))
            missing = missing.union(*(self.symbols[unit.object].defined for unit in lacking)) - remaining
        if self._too_many(lost):
            raise BuildFailure("the library does not link", "".join(self._errors.values()) + log)

    def _too_many(self, lost: int) -> bool:
        return lost > _TOLERATED_LOSS * len(self._recipe.units)

    def _leave_out(self, source: str, reason: str) -> None:
        self.left_out.append(LeftOut(name=source, reason=reason))


def _mentions(source: Path, symbols: set[str]) -> bool:
    return not set(map(plain_name, symbols)).isdisjoint(re.findall(r"\w+", source.read_text(errors="replace")))
