"""Where each thing that the new code uses comes from: the patch itself, an export, or a live-patch relocation."""

from dataclasses import dataclass, field
from functools import cached_property

from stage_runner.contracts.base import ProblemError
from stage_runner.contracts.livepatch import VMLINUX
from stage_runner.livepatch import elf
from stage_runner.livepatch.assessment import ChangedUnit
from stage_runner.livepatch.elf import Symbol
from stage_runner.livepatch.linking.binaries import Binaries
from stage_runner.livepatch.linking.placing import Placement
from stage_runner.livepatch.objects.comparison import is_init
from stage_runner.livepatch.objects.pieces import Piece, Pieces


@dataclass(eq=False)
class Origin:
    """A unit that the fix touches. Its slower parts are made only if the patch takes something from it."""

    changed: ChangedUnit
    binaries: Binaries

    @property
    def object(self) -> str:
        return self.changed.unit.object

    @cached_property
    def pieces(self) -> Pieces:
        return self.changed.after.for_loading()

    @cached_property
    def placement(self) -> Placement:
        return Placement(self.changed.unit, self.changed.before.as_in_kernel(), self.binaries[self.object])


@dataclass(frozen=True)
class Carried:
    origin: Origin
    piece: Piece


@dataclass(frozen=True)
class Imported:
    """The module loader resolves it."""

    name: str
    is_weak: bool = False


@dataclass(frozen=True)
class Existing:
    object: str
    name: str
    position: int
    address: int

    @property
    def symbol_name(self) -> str:
        return f".klp.sym.{self.object}.{self.name},{self.position}"


Source = Carried | Imported | Existing


@dataclass
class Resolver:
    binaries: Binaries
    origins: list[Origin]
    _known: dict[tuple[Origin, str], Source] = field(default_factory=dict)

    def resolve(self, user: Origin, target: Piece | Symbol) -> Source:
        if (key := (user, target.name)) not in self._known:
            is_own = isinstance(target, Piece)
            self._known[key] = self._own(user, user, target.name) if is_own else self._foreign(user, target)
        return self._known[key]

    def _own(self, user: Origin, origin: Origin, name: str) -> Source:
        """A function that the patch replaces is still called at its old address, as everywhere else in the kernel.

        So pointers to it compare equal, and a later patch to it takes effect here too.
        """
        piece = origin.pieces.named[name]
        earlier = origin.changed.changes.existing.get(name)
        if earlier is None:
            if is_init(piece.section.name):
                raise _freed(name, user)
            if piece.symbol.binding == elf.WEAK and self.binaries[origin.object].global_address(name) is not None:
                return self._global(user, name, origin.object)
            return Carried(origin, piece)
        if not piece.is_static and self.binaries[origin.object].global_address(earlier) is not None:
            return self._global(user, earlier, origin.object)
        address = origin.placement.address(earlier)
        assert address is not None
        return self._existing(user, origin.object, earlier, address)

    def _foreign(self, user: Origin, symbol: Piece | Symbol) -> Source:
        name, present = symbol.name, self.binaries.loaded_before(user.object)
        nearest_first = sorted(self.origins, key=lambda origin: origin.object != user.object)
        for origin in nearest_first:
            if name in origin.changed.globals and origin.object in present:
                return self._own(user, origin, name)
        export = self.binaries.index.exports.get(name)
        for owner in dict.fromkeys([user.object, export.object if export else VMLINUX]):
            if owner in present and self.binaries[owner].global_address(name) is not None:
                return self._global(user, name, owner)
        if export and (export.object == VMLINUX or user.object != VMLINUX):
            return Imported(name)
        if isinstance(symbol, Symbol) and symbol.binding == elf.WEAK:
            return Imported(name, is_weak=True)
        message = f"{user.changed.unit.source} uses `{name}`, which this kernel does not define for {user.object}."
        raise ProblemError("undefined_symbol", message, "Define it in the patch, or use what this kernel has.")

    def _global(self, user: Origin, name: str, owner: str) -> Source:
        address = self.binaries[owner].global_address(name)
        assert address is not None
        export = self.binaries.index.exports.get(name)
        # A module's export is not imported: the patch would hold that module in memory, and need it to load.
        if owner == VMLINUX and export and export.object == VMLINUX and not self.binaries[owner].is_freed(address):
            return Imported(name)
        return self._existing(user, owner, name, address)

    def _existing(self, user: Origin, owner: str, name: str, address: int) -> Existing:
        if self.binaries[owner].is_freed(address):
            raise _freed(name, user)
        return Existing(owner, name, self.binaries[owner].position(name, address), address)


def _freed(name: str, user: Origin) -> ProblemError:
    message = f"The new code in {user.changed.unit.source} uses `{name}`, which is __init and was freed."
    return ProblemError("init_code", message, "Leave the function that uses it alone.")
