"""One turn of a conversation about a finished task."""

import json
from dataclasses import dataclass, field
from typing import Literal, cast

from skills.channel import UnansweredError
from skills.review_code.schema import Answer
from stage_runner.contracts.audit import AuditFinding, Step
from stage_runner.contracts.base import ProblemError
from stage_runner.contracts.investigation import AskResult, Conclusion, Standing, Subject
from stage_runner.investigation.applying import Key, key_of
from stage_runner.investigation.call_paths import holds_word
from stage_runner.investigation.checking import second_reading
from stage_runner.investigation.code import ObjectionError, printable
from stage_runner.investigation.investigator import Investigator
from stage_runner.investigation.rounds import HaltError, Rounds

WHOLE_TURNS = 2
LONGEST_OLD_ANSWER = 300
WITHHELD = "The model's answer is not shown, because its evidence did not pass the check."


@dataclass
class Conversation:
    investigator: Investigator
    subject: Subject
    findings: list[AuditFinding]  # as analysis left them; none unless the task is an audit
    standing: dict[Key, Conclusion]  # of the audit and of earlier turns
    goal: str
    concluded: dict[Key, Conclusion] = field(default_factory=dict)
    _strangers: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        agent = self.investigator
        self._rounds = Rounds(agent.session, agent.code, "review_code", "question", agent.step_limit)

    def reply(self) -> AskResult:
        try:
            return self._work()
        except (HaltError, UnansweredError) as cause:
            self._rounds.note("stopped", str(cause))
            if self._rounds.objections:
                return self._result(WITHHELD, "refused", [])
            if self.concluded:
                return self._result(f"The model gave no answer of its own. {cause}", "unsupported", [])
            remedy = "Ask something narrower, or raise --steps." if isinstance(cause, HaltError) else "Ask again."
            raise ProblemError("no_answer", f"The model gave no answer. {cause}", remedy) from None

    def _work(self) -> AskResult:
        rounds, code = self._rounds, self.investigator.code
        while True:
            answer = cast(Answer, rounds.answer(self._sections()))
            # An answer that was written before its investigations ended cannot report them.
            if self._investigate(answer.investigate) or not answer.answer.strip():
                rounds.note("compact")
                continue
            rounds.note("claim", answer.answer)
            try:
                cited = [code.cited(evidence) for evidence in answer.evidence]
                if not cited and rounds.objections:
                    raise ObjectionError("Leaving out the evidence that was refused does not mend the answer.")
                if cited:
                    claim = f"{answer.answer}\n\nTake as given:\n{self._verdicts_in_words(answer.answer)}"
                    second_reading(rounds.session, code, rounds.question, claim, cited)
            except ObjectionError as objection:
                rounds.refuse(objection)
            else:
                rounds.note("accepted")
                return self._result(printable(answer.answer.strip()), "checked" if cited else "unsupported", cited)

    def _investigate(self, ids: list[str]) -> bool:
        """Whether there is anything new to tell the model."""
        before = len(self.concluded) + len(self._strangers)
        for name in ids:
            named = [finding for finding in self.findings if name.strip().upper() in _names_of(finding)]
            if not named and name not in self._strangers:
                self._strangers.append(name)
            for finding in (each for each in named if key_of(each) not in self.concluded):
                self._rounds.note("investigate", f"{finding.id} in {finding.package}")
                self.concluded[key_of(finding)] = self.investigator.conclude(finding, self.goal)
        return len(self.concluded) + len(self._strangers) > before

    def _sections(self) -> dict[str, str]:
        turns = self.subject.turns
        said = [
            f"Question: {turn.goal}\nAnswer: {turn.answer if age < WHOLE_TURNS else turn.answer[:LONGEST_OLD_ANSWER]}"
            for age, turn in enumerate(reversed(turns))
        ]
        investigations = [_in_words(each) for each in self.concluded.values()]
        investigations += [f"This task has no advisory {name}." for name in self._strangers]
        return {
            "question": self.goal,
            "conversation": "\n\n".join(["Newest first.", *said]) if said else "",
            "task": self._task(),
            "investigations": "\n\n".join(investigations),
        }

    def _task(self) -> str:
        heading = f"Kind: {self.subject.kind}. {self.subject.error or ''}".strip()
        if not self.findings:
            return f"{heading}\n{json.dumps(self.subject.result, separators=(',', ':'))}"
        asked_about = {key_of(each) for each in self._named_in(self.goal)}
        order = {"reachable": 0, "unknown": 1, "unreachable": 2}
        findings = sorted(
            self.findings, key=lambda each: (key_of(each) not in asked_about, order[self._now(each).verdict])
        )
        lines = [
            f"{' '.join([each.id, *each.aliases])} in {each.package} {each.version}, fixed in {each.fixed_in}:"
            f" {self._now(each).verdict}. {each.summary}"
            for each in findings
        ]
        return "\n".join([f"{heading} audit/report.md has the evidence.", *lines])

    def _now(self, finding: AuditFinding) -> AuditFinding | Conclusion:
        known = (self.concluded.get(key_of(finding)), self.standing.get(key_of(finding)))
        return next((each for each in known if each and each.verdict != finding.verdict), finding)

    def _named_in(self, text: str) -> list[AuditFinding]:
        upper = text.upper()
        return [
            finding
            for finding in self.findings
            if key_of(finding) in self.concluded
            or any(holds_word(upper, name) for name in (*_names_of(finding), finding.package.upper()))
        ]

    def _verdicts_in_words(self, answer: str) -> str:
        return "\n".join(f"{each.id} in {each.package} is {each.verdict}." for each in self._verdicts(answer))

    def _verdicts(self, answer: str) -> list[Standing]:
        named = self._named_in(f"{self.goal} {answer}")
        return [Standing(package=each.package, id=each.id, verdict=self._now(each).verdict) for each in named]

    def _result(
        self, answer: str, support: Literal["checked", "unsupported", "refused"], cited: list[Step]
    ) -> AskResult:
        return AskResult(
            about=self.subject.job_id,
            goal=self.goal,
            answer=answer,
            support=support,
            evidence=cited,
            objections=self._rounds.objections if support == "refused" else [],
            verdicts=self._verdicts(answer),
            conclusions=list(self.concluded.values()),
            plan=self._rounds.plan,
            trace=self._rounds.trace,
        )


def _names_of(finding: AuditFinding) -> set[str]:
    return {name.upper() for name in (finding.id, *finding.aliases)}


def _in_words(conclusion: Conclusion) -> str:
    lines = [f"{conclusion.id} in {conclusion.package}: {conclusion.verdict}. {conclusion.reason}"]
    lines += [f"  {step.path}:{step.line}: {step.code}" for step in conclusion.evidence]
    if conclusion.claimed == "unknown":
        lines.append(f"The investigator's own view, which was not checked: {conclusion.claim.get('reason', '')}")
    return "\n".join(lines)
