"""One exchange at a time with a model or its recording: counted, priced, written down, and given up when hopeless."""

import math
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from skills.allowance import Allowance, LimitReachedError
from skills.backends import backend_for
from skills.connection import Connection
from skills.shapes import Backend, BackendError, Message, Reply, Request
from skills.transcript import Exchange, Recording

MAX_FAILURES_IN_A_ROW = 6
WEIGHT_OF_SETBACK = {"glitch": 1, "unavailable": 3, "fatal": MAX_FAILURES_IN_A_ROW}


class UnansweredError(Exception):
    """Says why. Whoever asked carries on without the answer."""


@dataclass
class History:
    """What the task's transcript holds already."""

    earlier: Sequence[Exchange] = ()  # of other stages
    own: Sequence[Exchange] = ()  # of an interrupted try at this stage, which are not paid for twice
    replay: Sequence[Exchange] | None = None  # another task's, which stands in for the model


@dataclass
class Channel:
    connection: Connection
    token_limit: int = 0  # 0 is unlimited
    history: History = field(default_factory=History)
    record: Callable[[Exchange], None] = lambda exchange: None
    stopped: str = ""  # why the model is asked nothing more

    def __post_init__(self) -> None:
        past = [*self.history.earlier, *self.history.own]
        self._allowance = Allowance(self.token_limit or math.inf, sum(each.reply.usage.tokens for each in past))
        self._own = Recording(self.history.own)
        self._replay = Recording(self.history.replay or ())
        for exchange in past:
            self._replay.take(exchange.skill, exchange.question)
        self._lock = threading.Lock()
        self._failures = 0

    @cached_property
    def _backend(self) -> Backend:
        return backend_for(self.connection)

    def send(self, skill: str, question: str, request: Request, new: list[Message]) -> Reply:
        """Raises BackendError for this exchange, or UnansweredError when there was none."""
        if exchange := self._own.take(skill, question):
            return exchange.outcome()
        if self.stopped:
            raise UnansweredError(self.stopped)
        if self.history.replay is None:
            exchange = self._ask(skill, question, request)
        elif recorded := self._replay.take(skill, question):
            exchange = recorded.model_copy(update={"replayed": True})
        else:
            raise UnansweredError("The replayed transcript does not have this question.")
        exchange.sent = new
        # As JSON, so that no field is missed. The reply is scrubbed too, since it ends up in the task's files.
        exchange = Exchange.model_validate_json(self.connection.without_key(exchange.model_dump_json()))
        with self._lock:
            self.record(exchange)
            self._failures = self._failures + WEIGHT_OF_SETBACK.get(exchange.setback, 0) if exchange.setback else 0
            if self._failures >= MAX_FAILURES_IN_A_ROW:
                self.stopped = self.stopped or exchange.error
        return exchange.outcome()

    def _ask(self, skill: str, question: str, request: Request) -> Exchange:
        exchange = Exchange(skill=skill, question=question, model=self.connection.model, reply=Reply())
        try:
            with self._allowance.reserve(request.prompt_tokens, request.max_tokens) as granted:
                if (began := time.monotonic()) >= request.deadline:
                    raise UnansweredError("There was no time left to ask.")
                try:
                    exchange.reply = self._backend.complete(replace(request, max_tokens=granted))
                except BackendError as failure:
                    exchange.reply.usage, exchange.setback = failure.usage, failure.setback
                    exchange.error = self.connection.explain(failure)
                self._allowance.spend(exchange.reply.usage.tokens)
        except LimitReachedError:
            self.stopped = f"The limit of {self.token_limit:,} tokens is reached."
            raise UnansweredError(self.stopped) from None
        exchange.seconds = round(time.monotonic() - began, 3)
        usage, prices = exchange.reply.usage, (self.connection.input_price, self.connection.output_price)
        if usage.cost is None and prices[0] is not None and prices[1] is not None:
            usage.cost = (usage.prompt_tokens * prices[0] + usage.completion_tokens * prices[1]) / 1e6
        return exchange
