"""The memory of what callers must not do, so that a mistake does not return."""

from collections.abc import Iterable

from stage_runner.contracts.folder import TaskFolder
from stage_runner.contracts.ownership import Constraint, ConstraintMemory
from stage_runner.documents import load_or_empty, save


class Constraints:
    def __init__(self, constraints: Iterable[Constraint] = ()) -> None:
        self.all: list[Constraint] = []
        self.just_learned: list[Constraint] = []  # since loading, so no harness obeys them yet
        for constraint in constraints:
            self.add(constraint)
        self.just_learned.clear()

    def add(self, constraint: Constraint) -> bool:
        """False if it was known."""
        rule = constraint.model_dump(exclude={"evidence", "involved"})
        if any(
            known.model_dump(exclude={"evidence", "involved"}) == rule
            for known in self.on(constraint.call, constraint.kind)
        ):
            return False
        self.all.append(constraint)
        self.just_learned.append(constraint)
        return True

    def on(self, call: str, kind: str, argument: str | None = None) -> list[Constraint]:
        return [
            each for each in self.all if each.call == call and each.kind == kind and argument in (None, each.argument)
        ]


def load_constraints(folder: TaskFolder) -> Constraints:
    """This task's, after those of an earlier task on the same repository."""
    paths = (folder.inputs / "earlier" / folder.constraint_memory.name, folder.constraint_memory)
    return Constraints(each for path in paths for each in load_or_empty(path, ConstraintMemory).constraints)


def remember(folder: TaskFolder, learned: Iterable[Constraint]) -> list[Constraint]:
    """Store constraints, and return those that were new."""
    constraints = load_constraints(folder)
    new = [constraint for constraint in learned if constraints.add(constraint)]
    save(folder.constraint_memory, ConstraintMemory(constraints=constraints.all))
    return new
