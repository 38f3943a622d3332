"""What a fix changes in one unit, or why that cannot be patched into a running kernel."""

from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass, field

from stage_runner.contracts.base import ProblemError
from stage_runner.contracts.livepatch import VMLINUX
from stage_runner.livepatch.elf import Symbol
from stage_runner.livepatch.kernel.units import Unit
from stage_runner.livepatch.objects.pairing import holds_state, is_plain_data, pair
from stage_runner.livepatch.objects.pieces import Piece, Pieces
from stage_runner.livepatch.objects.signatures import Naming, is_constant, signature, stem, target

NO_INSTRUMENTATION = (".noinstr.text", ".entry.text", ".cpuidle.text")
FENTRY_OFFSETS = (1, 5)  # first of all, or after endbr64
KEEP_DATA = "Leave the data as it is, and make the functions that read it behave as if it had changed."


@dataclass
class Changes:
    """By name, in the patched unit."""

    hooked: list[str] = field(default_factory=list)  # the functions that the patch replaces
    # What the kernel already has, and under which name. Whatever else the new code uses comes with the patch.
    existing: dict[str, str] = field(default_factory=dict)
    added_state: list[str] = field(default_factory=list)
    removed_state: list[str] = field(default_factory=list)
    added_globals: list[str] = field(default_factory=list)


def is_init(section: str) -> bool:
    return section.startswith((".init", ".head.text"))


def compare(unit: Unit, old: Pieces, new: Pieces) -> Changes:
    return _Comparison(unit, old, new, pair(old, new)).changes()


def _old_name(piece: Piece) -> Hashable:
    return piece.name


@dataclass
class _Comparison:
    unit: Unit
    old: Pieces
    new: Pieces
    pairs: dict[Piece, Piece]

    def changes(self) -> Changes:
        kept = set(self.pairs.values())
        added = [piece for piece in self.new.named.values() if piece not in self.pairs and not piece.is_literal]
        removed = [piece for piece in self.old.data if piece not in kept]
        changed = [piece for piece in self.new.functions if self._differs(piece) and self._can_run(piece)]
        self._check_data([piece for piece in added if not piece.is_function] + removed)
        hooked, carried = self._hooks(changed)
        self._check_aliases(hooked)
        return Changes(
            hooked=sorted(piece.name for piece in hooked),
            existing={new.name: old.name for new, old in self.pairs.items() if new not in carried},
            added_state=[stem(piece) for piece in added if holds_state(piece)],
            removed_state=[stem(piece) for piece in removed if holds_state(piece)],
            added_globals=[piece.name for piece in added if not piece.is_static],
        )

    def _new_name(self, piece: Piece) -> Hashable:
        return self.pairs[piece].name if piece in self.pairs else ("added", piece.name)

    def _differs(self, piece: Piece) -> bool:
        return piece in self.pairs and signature(piece, self._new_name) != signature(self.pairs[piece], _old_name)

    def _can_run(self, piece: Piece) -> bool:
        return not (self.unit.object == VMLINUX and self.pairs[piece].section.name == ".exit.text")

    def _check_data(self, added_or_removed: list[Piece]) -> None:
        for piece in self.new.data:
            if self._differs(piece):
                self._refuse_data(f"`{stem(piece)}`", self.pairs[piece].section.name, "changed_data")
        for piece in added_or_removed:
            if not is_plain_data(piece) and not is_constant(piece):
                self._refuse_data(f"`{stem(piece)}`", piece.section.name, "special_section")
        for section in sorted({*self.old.unnamed, *self.new.unnamed}):
            if _aims(self.old, section, _old_name) != _aims(self.new, section, self._new_name):
                self._refuse_data("an entry", section, "special_section")

    def _refuse_data(self, what: str, section: str, code: str) -> None:
        where = f"The fix changes {what} in {self.unit.source}"
        if is_init(section):
            message = f"{where}, which is used only at initialisation, and that has already happened."
            raise ProblemError("init_code", message, "Move the correction into code that still runs.")
        if code == "changed_data":
            raise ProblemError(code, f"{where}: data that the running kernel already holds.", KEEP_DATA)
        message = f"{where}, in section {section}, which the kernel reads only when it loads that code."
        raise ProblemError(code, message, "Leave out the registration: a tracepoint, a parameter, a table's entry.")

    def _hooks(self, changed: list[Piece]) -> tuple[set[Piece], set[Piece]]:
        """A static function with no hook comes with the patch as a new one, and its callers are hooked instead."""
        hooked: set[Piece] = set()
        carried: set[Piece] = set()
        # A refusal names __init code first, and by the source's name for it and not as init_module.
        pending = sorted(changed, key=lambda piece: (is_init(self.pairs[piece].section.name), piece.is_static))
        while pending:
            piece = pending.pop()
            old = self.pairs.get(piece)
            if piece in hooked or piece in carried or (old and not self._can_run(piece)):
                continue
            if old and is_init(old.section.name):
                message = f"The fix changes {_source_name(piece)} in {self.unit.source}, which is __init code"
                remedy = "Move the correction into code that still runs."
                raise ProblemError("init_code", f"{message}: it has already run, and was freed.", remedy)
            if old and (obstacle := self._obstacle(old)) is None:
                hooked.add(piece)
                continue
            if old and (old.section.name in NO_INSTRUMENTATION or not self._is_only_called(old)):
                message = f"{_source_name(piece)} in {self.unit.source} cannot be hooked: {obstacle}."
                raise ProblemError("not_hookable", message, "Put the correction in its callers, under a new name.")
            carried.add(piece)
            pending += [each for each in self.new.functions if any(use.target is piece for use in each.references())]
        return hooked, carried

    def _obstacle(self, old: Piece) -> str | None:
        if old.section.name in NO_INSTRUMENTATION:
            return f"it lies in {old.section.name}, where ftrace must not run"
        if old.section.name == ".exit.text":
            return "it is __exit code, which has no entry hook for ftrace"
        if old.name in self.old.entered_inside:
            return "other code, or a table that is unknown here, refers into the middle of it"
        for each in old.spans[0].references:
            if isinstance(each.target, Symbol) and each.target.name == "__fentry__" and each.offset in FENTRY_OFFSETS:
                return None
        return "it is compiled without ftrace's entry hook, as notrace and inline functions and most of lib/ are"

    def _is_only_called(self, old: Piece) -> bool:
        uses = [each for piece in self.old.named.values() for each in piece.references()]
        uses += [each for listed in self.old.unnamed.values() for each in listed]
        names = [piece for piece in self.old.functions if piece.spans is old.spans]
        return all(piece.is_static and piece.name not in self.old.entered_inside for piece in names) and all(
            use.is_call for use in uses if use.target in names
        )

    def _check_aliases(self, hooked: set[Piece]) -> None:
        """One hook serves every name that the kernel has for that code."""
        wanted = {id(self.pairs[piece].spans): piece for piece in hooked}
        for new, old in self.pairs.items():
            if (other := wanted.get(id(old.spans))) and other.spans is not new.spans:
                message = f"{new.name} and {other.name} are the same code in the kernel, and differ after the fix."
                raise ProblemError("not_hookable", message, "Put the correction in the callers, under a new name.")


def _aims(pieces: Pieces, section: str, naming: Naming) -> Counter[Hashable]:
    return Counter(target(each, None, naming) for each in pieces.unnamed.get(section, []))


def _source_name(function: Piece) -> str:
    return f"{function.name.partition('.')[0]}()"
