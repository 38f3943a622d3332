"""The layout of crashes/<id>/."""

from dataclasses import dataclass
from pathlib import Path

from stage_runner.contracts.crashes import FindingRecord, Sample
from stage_runner.contracts.folder import TaskFolder
from stage_runner.documents import load


@dataclass(frozen=True)
class CrashFolder:
    root: Path

    @classmethod
    def of(cls, folder: TaskFolder, crash: str) -> "CrashFolder":
        return cls(folder.crashes / crash)

    @classmethod
    def all(cls, folder: TaskFolder) -> list["CrashFolder"]:
        samples = folder.crashes.glob("*/samples/*/sample.json")
        return [cls(root) for root in sorted({path.parents[2] for path in samples})]

    @property
    def id(self) -> str:
        return self.root.name

    @property
    def hits(self) -> Path:
        """One byte for each time that it was seen: shards append to it without a lock."""
        return self.root / "hits"

    @property
    def times_seen(self) -> int:
        return self.hits.stat().st_size if self.hits.exists() else 1

    @property
    def inputs(self) -> Path:
        return self.root / "inputs"

    @property
    def triage(self) -> Path:
        return self.root / "crash_triage.json"

    @property
    def reproduction(self) -> Path:
        return self.root / "repro_context.json"

    @property
    def input(self) -> Path:
        """As the fuzzer found it."""
        return self.root / "input"

    @property
    def minimised(self) -> Path:
        return self.root / "input.min"

    @property
    def harness_files(self) -> Path:
        """The harness as it was, since a regenerated one reads the input differently."""
        return self.root / "harness"

    @property
    def finding(self) -> Path:
        return self.root / "finding.json"

    @property
    def opinion(self) -> Path:
        return self.root / "model_opinion.json"

    def is_settled(self) -> bool:
        """Nothing that another input could show would change its verdict."""
        record = self.record()
        if record and record.duplicate_of and record.signature.family != "unparsed":  # all those share one id
            record = CrashFolder(self.root.with_name(record.duplicate_of)).record()
        return record is not None and record.finding.verdict == "real_bug"

    def record(self) -> FindingRecord | None:
        return load(self.finding, FindingRecord) if self.finding.exists() else None

    def sample(self, name: str) -> Path:
        return self.root / "samples" / name

    def reduced(self, sample: str) -> Path:
        """The sample's input, less the calls that triage found needless."""
        return self.sample(sample) / "input.reduced"

    def samples(self) -> list[Sample]:
        """Oldest first."""
        found = (load(path, Sample) for path in self.root.glob("samples/*/sample.json"))
        return sorted(found, key=lambda sample: sample.seen_at)
