"""What a builder is given, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from stage_runner.contracts.livepatch import PatchedFunction
from stage_runner.livepatch.kernel.index import Index
from stage_runner.livepatch.kernel.units import Unit
from stage_runner.livepatch.patches.applying import Sources
from stage_runner.livepatch.programs import Programs


@dataclass(frozen=True)
class Job:
    name: str  # of the module
    index: Index
    sources: Sources  # with the fix applied
    units: list[Unit]  # those that it may change
    max_units: int
    scratch: Path  # empty, and gone afterwards
    work: Path  # kept between the task's fixes
    programs: Programs


@dataclass
class Product:
    module: bytes
    functions: list[PatchedFunction]
    new_functions: list[str] = field(default_factory=list)
    removable: bool = True
    notes: list[str] = field(default_factory=list)


Builder = Callable[[Job], Product]  # raises ProblemError with the reason
