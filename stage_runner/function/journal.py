"""harness_spec.json, compile.log and run.log, kept up to date so that they outlast whatever goes wrong."""

from pathlib import Path

from stage_runner.contracts.function import Attempt, FunctionFolder, HarnessSpec
from stage_runner.documents import load, save

MAX_ENTRY_CHARACTERS = 6_000


class Journal:
    def __init__(self, root: Path) -> None:
        self.folder = FunctionFolder(root)
        self.spec = load(self.folder.harness_spec, HarnessSpec)

    def save(self) -> None:
        save(self.folder.harness_spec, self.spec)

    def attempt(self, harness: str | None) -> Attempt | None:
        return next((each for each in self.spec.attempts if each.harness == harness), None)

    def compiled(self, what: str, errors: str) -> None:
        _append(self.folder.compile_log, f"{what}: {'failed' if errors else 'compiled'}", errors)

    def ran(self, heading: str, details: str = "") -> None:
        _append(self.folder.run_log, heading, details)


def _append(path: Path, heading: str, details: str) -> None:
    cut = "\n[cut short]" * (len(details) > MAX_ENTRY_CHARACTERS)
    with path.open("a", errors="replace") as log:
        log.write(f"== {heading}\n{details[:MAX_ENTRY_CHARACTERS].rstrip()}{cut}".rstrip() + "\n")
