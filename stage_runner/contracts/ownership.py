"""What each call does to the objects that it is given, and what callers must not do."""

from typing import Literal

from stage_runner.contracts.base import Document, Model

# How a call's result compares with zero. A null pointer is zero, and no result at all is positive.
Outcome = Literal["zero", "positive", "negative"]
RESULT = -1  # stands for the result among parameter positions


class ObjectUse(Model):
    whole: bool = False  # the caller must own it
    part: bool = False  # it must belong to another object
    gone_when: list[Outcome] = []  # freed, or moved into another object
    adopted_when: list[Outcome] = []  # cut loose, so that the caller owns it now
    pinned: bool = False  # another object points into it from now on
    spent: bool = False  # fit only to be destroyed


class Made(Model):
    owned: bool
    shares: bool = False  # it points into the call's other objects


class Effects(Model):
    changes: bool = False  # may free or move parts of its objects
    uses: dict[int, ObjectUse] = {}
    made: dict[int, Made] = {}
    succeeds_when: list[Outcome] = []  # when its outputs are valid; empty for always
    prepared_by: list[str] = []  # one of these calls must have been made on its object
    guards: list[str] = []  # conditions in C, with $N for the parameters


class Ownership(Document):
    """fuzz/ownership.json: what probing saw, by call."""

    effects: dict[str, Effects] = {}
    success: Outcome | None = None  # what the library's initialisers return
    unsafe: dict[str, str] = {}  # calls that no rule could describe, and why


class Constraint(Model):
    """A precondition that was learned from a crash of the caller's own making."""

    call: str
    # After a call that `freezes`, its objects are only read. `small` is 0 to 64, and `default` one usual value.
    # After one that `spends` has returned a result whose sign is `value`, its object is only destroyed.
    # A deallocator that `frees_other_memory` belongs to an allocator of its own, and is given no result.
    kind: Literal[
        "avoid", "not_after", "only_after", "freezes", "spends", "frees_other_memory",
        "not_null", "exclude", "small", "default",
    ]  # fmt: skip
    argument: str = ""
    value: int | None = None  # for `exclude`; none for a real number, where it means NaN
    other: str = ""  # for `not_after` and `only_after`: the other call, on the same object
    evidence: str = ""
    involved: list[str] = []  # the unusual calls in that crash, and its last; one that keeps turning up is blamed next


class ConstraintMemory(Document):
    """fuzz/constraint_memory.json"""

    constraints: list[Constraint] = []
