"""Earlier conclusions, which stand for as long as the code and the advisory are the same."""

import hashlib
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from skills.source_tree import read_within
from skills.tools import RefusedError
from stage_runner.contracts.audit import AuditFinding
from stage_runner.contracts.investigation import Conclusion, Conclusions
from stage_runner.investigation.code import SOURCE, Code

# What a program does not read as code or settings. Dependency files are covered by the releases that they install.
INERT = (".md", ".rst", ".png", ".jpg", ".jpeg", ".gif", ".ico", ".svg", ".pdf", ".woff", ".woff2", ".css", ".lock")


def read_conclusions(root: Path, path: Path) -> Conclusions:
    """Nothing where the file is missing or damaged: the work is then done again."""
    with suppress(OSError, RefusedError, ValueError):
        return Conclusions.model_validate_json(read_within(root.resolve(), path))
    return Conclusions()


class Memory:
    def __init__(self, code: Code, earlier: list[Conclusion]) -> None:
        self._code = code
        self._earlier = {each.fingerprint: each for each in earlier if each.fingerprint}

    def fingerprint(self, finding: AuditFinding) -> str:
        facts = finding.model_dump_json(include={"package", "version", "id", "summary", "details", "symbols", "doubts"})
        return hashlib.sha256(self._digest + facts.encode()).hexdigest()

    def recall(self, finding: AuditFinding) -> Conclusion | None:
        return self._earlier.get(self.fingerprint(finding))

    @cached_property
    def _digest(self) -> bytes:
        digest = hashlib.sha256(repr(sorted(self._code.packages)).encode())
        for path in self._code.files(SOURCE):
            if not path.lower().endswith(INERT):
                with (self._code.folder.root / path).open("rb") as file:
                    digest.update(f"{path}\0".encode() + hashlib.file_digest(file, "sha256").digest())
        return digest.digest()
