"""Every exchange with a model, a line of JSON for each, and their replay."""

from collections import defaultdict, deque
from collections.abc import Iterable
from typing import Literal

from pydantic import ValidationError

from skills.replies import faults_of
from skills.shapes import BackendError, Message, Reply, Setback, Shape

MAX_TRANSCRIPT_BYTES = 256 << 20


class Exchange(Shape):
    schema_version: Literal[1] = 1
    skill: str
    question: str
    model: str = ""
    sent: list[Message] = []  # what the question's earlier exchanges do not hold already
    reply: Reply  # after a setback, only its usage
    setback: Setback | None = None
    error: str = ""
    seconds: float = 0
    replayed: bool = False

    def outcome(self) -> Reply:
        if self.setback:
            raise BackendError(self.setback, self.error, self.reply.usage)
        return self.reply


def parse_transcript(content: bytes) -> list[Exchange]:
    """ValueError names the line that is wrong."""
    exchanges = []
    for number, line in enumerate(content.decode("utf-8-sig").split("\n"), 1):
        try:
            if line.strip():
                exchanges.append(Exchange.model_validate_json(line))
        except ValidationError as failure:
            raise ValueError(f"line {number}: {faults_of(failure)}") from None
    return exchanges


class Recording:
    """Replies by skill and question, in order. Prompts are not compared: they quote figures that no two runs share."""

    def __init__(self, exchanges: Iterable[Exchange]) -> None:
        self._waiting: dict[tuple[str, str], deque[Exchange]] = defaultdict(deque)
        for exchange in exchanges:
            self._waiting[exchange.skill, exchange.question].append(exchange)

    def take(self, skill: str, question: str) -> Exchange | None:
        waiting = self._waiting[skill, question]
        return waiting.popleft() if waiting else None
