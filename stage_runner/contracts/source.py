"""The fetched source."""

from stage_runner.contracts.base import Model


class InitOutput(Model):
    commit: str | None = None
    files: int
