"""One investigation for each advisory, in a context of its own."""

import hashlib
from contextlib import suppress
from dataclasses import dataclass
from typing import cast

from pydantic import ValidationError

from skills.channel import UnansweredError
from skills.judge_reachability.schema import Answer as Claim
from skills.session import Session
from stage_runner.contracts.audit import AuditFinding
from stage_runner.contracts.investigation import Conclusion
from stage_runner.investigation.briefing import sections_for
from stage_runner.investigation.checking import Checker, Proof, second_reading
from stage_runner.investigation.code import Code, ObjectionError, printable
from stage_runner.investigation.memory import Memory
from stage_runner.investigation.rounds import HaltError, Rounds


@dataclass(frozen=True)
class Investigator:
    session: Session
    checker: Checker
    memory: Memory
    step_limit: int

    def conclude(self, finding: AuditFinding, question: str = "") -> Conclusion:
        """Unless a claim passes the checks, the finding's verdict stays. `question` is a user's, who may know more."""
        return self._reused(finding, asked_anew=bool(question)) or self._investigated(finding, question)

    @property
    def code(self) -> Code:
        return self.checker.code

    @property
    def _model(self) -> str:
        return self.session.channel.connection.model

    def _reused(self, finding: AuditFinding, asked_anew: bool) -> Conclusion | None:
        earlier = self.memory.recall(finding)
        if earlier is None:
            return None
        reused = earlier.model_copy(update={"reused": True, "trace": []})
        if earlier.verdict == "unknown" or earlier.claimed != earlier.verdict:
            return reused if earlier.model == self._model and not asked_anew else None
        # The checks may have become stricter since, and a file can be edited.
        with suppress(ObjectionError, ValidationError):
            if (claim := Claim.model_validate(earlier.claim)).verdict == earlier.verdict:
                return _proved(reused, claim, self.checker.prove(finding, claim))
        return None

    def _investigated(self, finding: AuditFinding, question: str) -> Conclusion:
        # The same in every run, and of a fixed alphabet whatever the advisory's id is made of.
        name = hashlib.sha256(f"{finding.package} {finding.version} {finding.id}".encode()).hexdigest()[:16]
        rounds = Rounds(self.session, self.code, "judge_reachability", name, self.step_limit)
        known = finding.model_dump(include={"package", "version", "id", "verdict", "reason", "tests_only"})
        conclusion = Conclusion(**known, evidence=finding.evidence, model=self._model)
        try:
            self._work(rounds, finding, conclusion, sections_for(self.code, finding) | {"question": question})
            conclusion.fingerprint = self.memory.fingerprint(finding)
        except (HaltError, UnansweredError) as cause:
            rounds.note("stopped", str(cause))
        conclusion.plan, conclusion.trace = rounds.plan, rounds.trace
        conclusion.objections = [] if conclusion.fingerprint else rounds.objections
        return conclusion

    def _work(self, rounds: Rounds, finding: AuditFinding, conclusion: Conclusion, sections: dict[str, str]) -> None:
        while True:
            claim = cast(Claim, rounds.answer(sections))
            if claim.verdict == "continue":
                rounds.note("compact")
                continue
            conclusion.claimed = claim.verdict
            rounds.note("claim", f"{claim.verdict}: {claim.reason}")
            if claim.verdict == "unknown" or claim.verdict == finding.verdict:
                conclusion.claim = {"verdict": claim.verdict, "reason": printable(claim.reason)}
                return
            try:
                proof = self.checker.prove(finding, claim)
                stated = f"The flaw below is {claim.verdict}. {proof.reason}\n\n{sections['advisory']}"
                second_reading(self.session, self.code, rounds.question, stated, proof.cited)
            except ObjectionError as objection:
                rounds.refuse(objection)
            else:
                rounds.note("accepted")
                _proved(conclusion, claim, proof)
                return


def _proved(conclusion: Conclusion, claim: Claim, proof: Proof) -> Conclusion:
    assert claim.verdict != "continue"
    conclusion.verdict, conclusion.reason = claim.verdict, printable(proof.reason.strip())
    conclusion.evidence, conclusion.tests_only = proof.evidence, proof.tests_only
    conclusion.claim = claim.model_dump(mode="json", exclude={"plan", "notes"})
    return conclusion
