"""Working in rounds, within a number of steps. Between rounds the context is compacted to a plan and notes."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, cast

from skills.session import Session
from skills.tools import RefusedError, Tool
from skills.working import Working
from stage_runner.contracts.investigation import Action
from stage_runner.investigation.code import Code, ObjectionError, printable

MAX_REFUSALS = 3
RECALLED_LOOKS = 30
LONGEST_DETAIL = 300


class HaltError(Exception):
    """The work ends without a conclusion."""


@dataclass
class Rounds:
    """A step is one use of a tool, or one answer."""

    session: Session
    code: Code
    skill: str
    question: str
    step_limit: int
    plan: list[str] = field(default_factory=list)
    trace: list[Action] = field(default_factory=list)
    objections: list[str] = field(default_factory=list)
    _notes: str = ""
    _steps: int = 0

    def answer(self, sections: Mapping[str, str]) -> Working:
        """One round. Raises HaltError or UnansweredError."""
        if self._steps >= self.step_limit:
            raise HaltError(f"The limit of {self.step_limit} steps was reached.")
        self._steps += 1
        tools = [self._counted(tool) for tool in self.code.tree.tools()] if self._steps < self.step_limit else []
        sections = {**sections, "progress": self._progress(), "objections": "\n".join(self.objections)}
        answer = cast(Working, self.session.answer(self.skill, self.question, sections, tools))
        self.plan, self._notes = [*map(printable, answer.plan)] or self.plan, answer.notes or self._notes
        return answer

    def note(self, kind: Any, detail: str = "") -> None:
        self.trace.append(Action(kind=kind, detail=printable(detail[:LONGEST_DETAIL])))

    def refuse(self, objection: ObjectionError) -> None:
        """Raises HaltError when another try is hopeless."""
        repeated = self.objections[-1:] == [printable(str(objection))]
        self.objections.append(printable(str(objection)))
        self.note("refused", str(objection))
        if repeated or len(self.objections) == MAX_REFUSALS:
            raise HaltError("Its evidence was refused.")

    def _progress(self) -> str:
        looks = list(dict.fromkeys(action.detail for action in self.trace if action.kind == "tool"))
        left = self.step_limit - self._steps
        parts = {
            f"Steps left: {left}." if left else "This is the last step: conclude now.": [""],
            "Plan:": self.plan,
            "Notes:": [self._notes] if self._notes else [],
            "Already looked at:": looks[-RECALLED_LOOKS:],
        }
        return "\n".join("\n".join([heading, *lines]).strip() for heading, lines in parts.items() if lines)

    def _counted(self, tool: Tool) -> Tool:
        def run(arguments: Any) -> str:
            if self._steps >= self.step_limit:
                raise RefusedError("no steps are left. Give your answer.")
            self._steps += 1
            self.note("tool", f"{tool.name} {arguments.model_dump_json(exclude_defaults=True)}")
            return tool.run(arguments)

        return replace(tool, run=run)
