"""Which harness is likeliest to gain from the next slice of CPU."""

import math

from stage_runner.contracts.base import Document, Model
from stage_runner.fuzzing.status import Usage

# What a harness of average weight is credited with before any evidence. Where none gains, CPU goes by weight.
BENEFIT_OF_DOUBT = 1.5
# Evidence fades over this share of the CPU that a harness has had: finds thin out as a run gets longer.
MEMORY_SHARE = 0.4
SHORTEST_MEMORY = 0.3
# Time spent on loading a corpus says little about what fuzzing it will find.
LOADING_WEIGHT = 0.25
NOTABLE_GAIN = 0.25
SHORTEST_STALL, STALL_SHARE = 1.0, 0.2
SHORTEST_SLICE, LONGEST_SLICE, SLICE_SHARE = 0.1, 1.0, 0.1


class Prospect(Model):
    """A harness's record. Gain counts inputs that reached edges new to the whole task."""

    revision: str = ""
    cpu_seconds: float = 0
    executions: int = 0
    recent_gain: float = 0
    recent_seconds: float = 0
    quiet_seconds: float = 0  # since it last gained

    def record(self, usage: Usage, *, loading: bool) -> None:
        self.cpu_seconds += usage.cpu_seconds
        self.executions += usage.executions
        seconds = usage.cpu_seconds * (LOADING_WEIGHT if loading else 1)
        kept = math.exp(-seconds / max(SHORTEST_MEMORY, MEMORY_SHARE * self.cpu_seconds))
        self.recent_gain = self.recent_gain * kept + usage.gain
        self.recent_seconds = self.recent_seconds * kept + seconds
        self.quiet_seconds = 0 if usage.gain >= NOTABLE_GAIN else self.quiet_seconds + seconds

    def renew(self, revision: str) -> None:
        """A harness that has changed deserves another look."""
        if revision != self.revision:
            self.revision = revision
            self.recent_gain /= 2
            self.recent_seconds /= 2

    def rate(self, relative_weight: float, promised_seconds: float = 0) -> float:
        """Expected gain per CPU second. One that has never run comes before any that has."""
        return (self.recent_gain + BENEFIT_OF_DOUBT * relative_weight) / (self.recent_seconds + promised_seconds + 1e-6)

    @property
    def counts_hits(self) -> bool:
        """Inputs that only repeat known edges dilute a corpus that still gains, and are the way on once it stalls."""
        return self.quiet_seconds > max(SHORTEST_STALL, STALL_SHARE * self.cpu_seconds)

    @property
    def slice_seconds(self) -> float:
        return min(max(SLICE_SHARE * self.cpu_seconds, SHORTEST_SLICE), LONGEST_SLICE)


class Prospects(Document):
    """work/fuzzing/shard-N/prospects.json"""

    harnesses: dict[str, Prospect] = {}
