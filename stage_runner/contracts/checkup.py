"""What `harrow doctor` reports, and what `python -m stage_runner.toolchain` prints for it."""

from stage_runner.contracts.base import Document, Model

INSTALL = "Run: sudo apt-get install "  # how a remedy starts when Debian's packages are the cure


class Check(Model):
    name: str
    ok: bool
    required: bool = True  # False for what only some repositories need
    detail: str = ""
    remedy: str = ""
    kinds: list[str] = []  # the kinds of task that use it; none stands for all


class Checkup(Document):
    checks: list[Check]
