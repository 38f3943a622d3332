"""A task's token limit, shared by questions that are asked side by side."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

SHORTEST_REPLY = 200


class LimitReachedError(Exception):
    pass


class Allowance:
    def __init__(self, limit: float, spent: int) -> None:
        self.limit = limit
        self._spent = spent
        self._reserved = 0
        self._changed = threading.Condition()

    @contextmanager
    def reserve(self, prompt_tokens: int, reply_tokens: int) -> Iterator[int]:
        """Gives the tokens that the reply may have. Call `spend` before leaving."""

        def room() -> float:
            return self.limit - self._spent - self._reserved - prompt_tokens

        with self._changed:
            self._changed.wait_for(lambda: room() >= reply_tokens or not self._reserved)
            granted = int(min(reply_tokens, room()))
            if granted < min(reply_tokens, SHORTEST_REPLY):
                raise LimitReachedError
            self._reserved += prompt_tokens + granted
        try:
            yield granted
        finally:
            with self._changed:
                self._reserved -= prompt_tokens + granted
                self._changed.notify_all()

    def spend(self, tokens: int) -> None:
        with self._changed:
            self._spent += tokens
