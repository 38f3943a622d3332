"""What `harrow doctor` reports, and what `python -m stage_runner.toolchain` prints for it."""

from stage_runner.contracts.base import Document, Model


class Check(Model):
    name: str
    ok: bool
    required: bool = True  # False for what only some repositories need
    detail: str = ""
    remedy: str = ""


class Checkup(Document):
    checks: list[Check]
