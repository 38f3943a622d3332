"""All that harnesses are written from: the API, what probing saw, and what crashes have taught."""

from functools import cached_property

from stage_runner.contracts.api import Api
from stage_runner.contracts.folder import TaskFolder
from stage_runner.contracts.ownership import Effects, Ownership
from stage_runner.documents import load, load_or_empty
from stage_runner.project_file import read_project_file
from stage_runner.synthesis.calls import Call, Catalog, satisfiable
from stage_runner.synthesis.constraints import Constraints, load_constraints
from stage_runner.synthesis.priors import expected_effects
from stage_runner.synthesis.roles import UnknownRoleError
from stage_runner.synthesis.selection import select_functions
from stage_runner.synthesis.steps import Step, comes_from, write_step


class Knowledge:
    def __init__(self, catalog: Catalog, ownership: Ownership, constraints: Constraints) -> None:
        self.catalog, self.ownership, self.constraints = catalog, ownership, constraints

    @classmethod
    def of(cls, folder: TaskFolder) -> "Knowledge":
        catalog = Catalog(load(folder.analysis_context, Api))
        select_functions(catalog, read_project_file(folder.source))
        return cls(catalog, load_or_empty(folder.ownership, Ownership), load_constraints(folder))

    def effects_of(self, call: Call) -> Effects:
        return self.ownership.effects.get(call.key) or expected_effects(call, self.catalog)

    def preparers_of(self, call: Call) -> list[str]:
        return self.effects_of(call).prepared_by

    def step_of(self, call: Call) -> Step:
        return write_step(call, self.catalog, self.effects_of(call), self.constraints, self.ownership.success)

    def objection_to(self, call: Call) -> str:
        if avoided := self.constraints.on(call.key, "avoid"):
            return avoided[0].evidence or "it is known to crash its callers"
        try:
            self.step_of(call)
        except UnknownRoleError as error:
            return str(error)
        return self.ownership.unsafe.get(call.key, "")

    @cached_property
    def predictable(self) -> list[Call]:
        """Calls whose effects are clear without probing: they have no two objects to put one into the other."""
        return [call for call in self.usable if len(call.objects) - len(comes_from(call, self.catalog)) <= 1]

    @cached_property
    def usable(self) -> list[Call]:
        return satisfiable([call for call in self.catalog.calls.values() if not self.objection_to(call)])
