"""What the parts of the `consult` stage share: the task, the ledger, and the questions for the next turn."""

import logging
from functools import cached_property
from typing import TypeVar

from skills.shapes import Shape
from stage_runner.consulting.questions import answers
from stage_runner.context import StageContext
from stage_runner.contracts.harnesses import Harness, HarnessIndex
from stage_runner.contracts.models import Question
from stage_runner.contracts.proposals import LEDGER, ConsultParams, Ledger, Matter
from stage_runner.coverage.measurement import Measurement
from stage_runner.coverage.trials import Trials
from stage_runner.crashes.case import Bench
from stage_runner.documents import load, load_or_empty, save
from stage_runner.proposals.briefing import Briefing

log = logging.getLogger(__name__)

A = TypeVar("A", bound=Shape)

MAX_DETAIL = 500


class Desk:
    def __init__(self, context: StageContext, params: ConsultParams) -> None:
        self.context, self.params, self.folder = context, params, context.folder
        self.bench = Bench(context)
        self.briefing = Briefing(self.bench)
        self.index = load_or_empty(self.folder.harness_index, HarnessIndex)
        self.ledger = self._ledger_so_far()
        self.questions: list[Question] = []
        self.improved = False
        self._waiting = [matter for matter in self.ledger.matters if matter.status == "asked"]
        for matter in self._waiting:
            matter.status = "unanswered"

    @cached_property
    def trials(self) -> Trials:
        """Measuring costs CPU that the fuzzers could have, so it waits until something needs it."""
        return Trials(Measurement.for_stage(self.context), self.params.cpu_seconds)

    @property
    def has_measured(self) -> bool:
        return "trials" in vars(self)

    def harness(self, name: str | None) -> Harness | None:
        return next((harness for harness in self.index.harnesses if harness.name == name), None)

    def answered(self, shape: type[A]) -> list[tuple[Matter, A]]:
        given = answers(self.context, self.params, shape)
        return [(matter, given[matter.question]) for matter in self._waiting if matter.question in given]

    def history_of(self, question: str) -> list[Matter]:
        return [matter for matter in self.ledger.matters if matter.question == question]

    def pose(self, matter: Matter, **sections: str) -> None:
        if self.params.may_ask:
            self.ledger.matters.append(matter)
            self.questions.append(Question(id=matter.question, skill=matter.skill, context=sections))

    def keep(self, matter: Matter, detail: str, branches: int = 0) -> None:
        matter.status, matter.branches_gained = "kept", branches
        self._note(matter, detail)

    def reject(self, matter: Matter, detail: str) -> None:
        matter.status = "rejected"
        self._note(matter, detail)

    def save_index(self) -> None:
        save(self.folder.harness_index, self.index)

    def save_ledger(self) -> None:
        save(self.folder.stage(self.context.request) / LEDGER, self.ledger)
        save(self.folder.fuzz / LEDGER, self.ledger)

    def _note(self, matter: Matter, detail: str) -> None:
        matter.detail = "".join(filter(str.isprintable, " ".join(detail.split())))[:MAX_DETAIL]
        log.info("%s: %s. %s", matter.question, matter.status, matter.detail)

    def _ledger_so_far(self) -> Ledger:
        """From an earlier attempt's own folder, so that a try that is run again starts where the killed one did."""
        request = self.context.request
        for attempt in range(request.attempt - 1, 0, -1):
            if (path := self.folder.stage(request.model_copy(update={"attempt": attempt})) / LEDGER).exists():
                return load(path, Ledger)
        return Ledger()
