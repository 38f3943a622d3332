"""The code that an advisory may be about."""

from dataclasses import dataclass, field
from typing import Literal

from stage_runner.reachability.locating.outline import Definition

Confidence = Literal["likely", "possible"]

# Reaching changes whose shares of the suspicion add up to the first is a proof, and to less than the second no doubt.
MOST, NEGLIGIBLE = 0.5, 0.12


@dataclass
class Suspect:
    confidence: Confidence
    reasons: list[str] = field(default_factory=list)
    shares: dict[object, float] = field(default_factory=dict)  # of the suspicion, by the changes that affect it
    # Named by the advisory as the way to a fault that lies elsewhere. It counts only if that code may run.
    is_gateway: bool = False

    @property
    def share(self) -> float:
        return sum(self.shares.values())


@dataclass
class Location:
    suspects: dict[Definition, Suspect] = field(default_factory=dict)
    names: frozenset[str] = frozenset()  # that the advisory gives, for finding them in compiled code
    may_be_native: bool = False
    is_malware: bool = False
    gap: str = ""  # why code other than the suspects may be at fault

    def add(self, code: list[Definition], confidence: Confidence, reason: str, cause: object, share: float) -> None:
        for definition in code:
            suspect = self.suspects.setdefault(definition, Suspect(confidence))
            if reason not in suspect.reasons:
                suspect.reasons.insert(0 if confidence < suspect.confidence else len(suspect.reasons), reason)
            suspect.confidence = min(suspect.confidence, confidence)
            suspect.shares[cause] = share

    def share_of(self, code: list[Definition]) -> float:
        return sum({cause: share for each in code for cause, share in self.suspects[each].shares.items()}.values())
