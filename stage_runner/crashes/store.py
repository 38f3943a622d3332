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
    def inputs(self) -> Path:
        return self.root / "inputs"

    @property
    def finding(self) -> Path:
        return self.root / "finding.json"

    def is_settled(self) -> bool:
        """Nothing that another input could show would change its verdict."""
        return self.finding.exists() and load(self.finding, FindingRecord).verdict == "real_bug"

    def sample(self, name: str) -> Path:
        return self.root / "samples" / name

    def samples(self) -> list[Sample]:
        """Oldest first."""
        found = (load(path, Sample) for path in self.root.glob("samples/*/sample.json"))
        return sorted(found, key=lambda sample: sample.seen_at)
