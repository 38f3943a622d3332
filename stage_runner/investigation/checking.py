"""The check that stands apart from the agent. A claim passes the mechanical tests, and then a second reader."""

import hashlib
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import cast

from skills.check_evidence.schema import Answer as Reading
from skills.judge_reachability.schema import Answer as Claim
from skills.session import Session
from stage_runner.contracts.audit import Advisory, AuditFinding, Step
from stage_runner.investigation import call_paths, narrowing
from stage_runner.investigation.applying import Key, key_of
from stage_runner.investigation.code import Code, ObjectionError
from stage_runner.investigation.narrowing import Lookup
from stage_runner.reachability.judging import judge
from stage_runner.reachability.project import is_test


@dataclass(frozen=True)
class Proof:
    evidence: list[Step]  # for the finding
    cited: list[Step]  # what the model itself pointed at
    reason: str
    tests_only: bool = False


@dataclass
class Checker:
    """Asks no model."""

    code: Code
    findings: Sequence[AuditFinding]
    deadline: float  # on the monotonic clock
    _analyses: dict[tuple[str, Key], AuditFinding] = field(default_factory=dict)

    def prove(self, finding: AuditFinding, claim: Claim) -> Proof:
        """Of `reachable` or `unreachable`. Raises ObjectionError."""
        lookups = [narrowing.lookup_at(self.code, site) for site in claim.sites]
        if claim.verdict == "unreachable":
            return self._by_exclusion(finding, lookups)
        return self._by_lookup(finding, lookups, claim.reason) if lookups else self._by_path(finding, claim)

    def _by_path(self, finding: AuditFinding, claim: Claim) -> Proof:
        links = call_paths.follow(self.code, claim.path)
        known = call_paths.way_to(links, finding)
        if not call_paths.arrives(links[-1], finding):
            raise ObjectionError(f"The path ends at {links[-1].where}, which is not in the vulnerable code.")
        cited = [step for link in links for step in (link.named_at, link.step) if step]
        return Proof([*known, *(link.step for link in links)], cited, claim.reason, _in_tests([*known, *cited]))

    def _by_lookup(self, finding: AuditFinding, lookups: list[Lookup], reason: str) -> Proof:
        for lookup in lookups:
            narrowing.require_possible(self.code, lookup)
        again = self._analysed_again(finding, lookups)
        if again.verdict != "reachable":
            raise ObjectionError(f"With those names the analysis finds no path. {again.reason}")
        # The analysis quotes the lines as they were written out.
        real = {(lookup.step.path, lookup.step.line): lookup.step.code for lookup in lookups}
        steps = [
            step.model_copy(update={"code": real.get((step.path, step.line), step.code)}) for step in again.evidence
        ]
        cited = _cited(lookups)
        return Proof(steps, cited, f"{reason} {_names(lookups, 'takes')}", again.tests_only or _in_tests(cited))

    def _by_exclusion(self, finding: AuditFinding, lookups: list[Lookup]) -> Proof:
        """Nothing here rests on the model: it only says where to look."""
        if not lookups:
            raise ObjectionError("`unreachable` needs `sites` whose names are limited by the code. Or say `unknown`.")
        for lookup in lookups:
            narrowing.require_closed(self.code, lookup)
        again = self._analysed_again(finding, lookups)
        if again.verdict != "unreachable":
            raise ObjectionError(f"With those names the analysis says {again.verdict}. {again.reason}")
        cited = _cited(lookups)
        return Proof([*cited, *again.evidence], cited, f"{_names(lookups, 'can only take')} {again.reason}")

    def _analysed_again(self, finding: AuditFinding, lookups: list[Lookup]) -> AuditFinding:
        """One lookup tends to leave all of a package's advisories unknown, so one analysis serves them all."""
        overlay = narrowing.spelled_out(self.code, lookups)
        digest = hashlib.sha256(repr(sorted(overlay.items())).encode()).hexdigest()
        if (digest, key_of(finding)) not in self._analyses:
            others = (each for each in self.findings if each.package == finding.package and each.verdict == "unknown")
            due: dict[Key, Advisory] = {key_of(each): each for each in (finding, *others)}
            for again in judge(self.code.folder, list(due.values()), overlay, self.deadline - time.monotonic()):
                self._analyses[digest, key_of(again)] = again
        return self._analyses[digest, key_of(finding)]


def second_reading(session: Session, code: Code, question: str, claim: str, cited: Sequence[Step]) -> None:
    """The reader sees the claim and the real lines, and nothing of how they were found."""
    excerpts = (f"{code.excerpt(step.path, step.line)}\nSaid to show: {step.note or '(nothing)'}" for step in cited)
    sections = {"claim": claim, "evidence": "\n\n".join(excerpts)}
    reading = cast(Reading, session.answer("check_evidence", question, sections, code.tree.tools()))
    if not reading.holds:
        raise ObjectionError(f"A second reader found that the evidence does not bear it out: {reading.reasoning}")


def _in_tests(steps: Sequence[Step]) -> bool:
    return any(step.package is None and is_test(step.file) for step in steps)


def _cited(lookups: Sequence[Lookup]) -> list[Step]:
    return [step for lookup in lookups for step in (*lookup.limits, lookup.step)]


def _names(lookups: Sequence[Lookup], verb: str) -> str:
    return " ".join(f"The lookup at {e.step.file}:{e.step.line} {verb} {', '.join(e.names)}." for e in lookups)
