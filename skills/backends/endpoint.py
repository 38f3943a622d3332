"""Any endpoint that speaks OpenAI's chat completions."""

import asyncio
import json
import re
import time
from typing import Any

import openai

from skills.backends.completions import Assembly, request_body
from skills.connection import NOWHERE_TO_ASK, Connection
from skills.shapes import BackendError, Reply, Request, Setback

DEFAULT_ADDRESS = "https://api.openai.com/v1"
RETRIES = 4  # the library backs off on 429 and 5xx, and obeys Retry-After
CONNECT_SECONDS = 15
# A server that ignores max_tokens is cut off here. No tokenizer averages this many characters a token.
MOST_CHARACTERS_PER_TOKEN = 8
# What an endpoint may lack, in the order in which it is given up, with the words that an error has for it.
OPTIONAL = {
    "stream_options": r"stream_options|include_usage",
    "response_format": r"response_format|schema|grammar|structured",
    "tools": r"tool|function",
    "temperature": r"temperature",
    "max_tokens": r"max_tokens",
    "max_completion_tokens": r"max_completion_tokens",
    "stream": r"stream",
}
TOO_LONG = re.compile(r"context[ _](length|size|window)|(prompt|input) is too long|too many tokens", re.IGNORECASE)
ADVICE = {
    401: "Check HARROW_MODEL_API_KEY.",
    403: "Check HARROW_MODEL_API_KEY.",
    404: "Check the model's name, and HARROW_MODEL_BASE_URL, which mostly ends in /v1.",
}


class Endpoint:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._address = (connection.base_url or DEFAULT_ADDRESS).rstrip("/").removesuffix("/chat/completions")
        self._refused: frozenset[str] = frozenset(() if connection.stream else ["stream"])

    def complete(self, request: Request) -> Reply:
        if not self._connection.leads_somewhere:
            raise BackendError("fatal", NOWHERE_TO_ASK)
        refused = self._refused
        while True:
            body = request_body(self._connection.model, request, refused)
            try:
                reply = self._try(body, request)
            except openai.APIStatusError as failure:
                refused |= {_to_give_up(failure, body)}
            else:
                self._refused |= refused  # only now, when it is known that leaving them out helps
                return reply

    def _try(self, body: dict[str, Any], request: Request) -> Reply:
        assembly = Assembly(request)
        try:
            asyncio.run(self._receive(body, request, assembly))
        except openai.APIStatusError:
            raise
        except TimeoutError:
            raise BackendError("out_of_time", "The model did not answer in the time left.", assembly.usage) from None
        except openai.APIConnectionError as failure:
            stalled = isinstance(failure, openai.APITimeoutError)
            cause = "it stalled" if stalled else str(failure.__cause__ or "") or "the connection was lost"
            if assembly.characters:
                raise BackendError("glitch", f"The model's reply broke off: {cause}.", assembly.usage) from None
            raise BackendError("unavailable", f"{self._address} gave no answer: {cause}.") from None
        except openai.APIError as failure:
            setback: Setback = "too_long" if TOO_LONG.search(failure.message) else "glitch"
            raise BackendError(setback, f"The model's reply broke off: {failure.message}", assembly.usage) from None
        except (ValueError, RecursionError):
            raise BackendError("glitch", f"{self._address} sent no chat completion.", assembly.usage) from None
        if not assembly.finish_reason:
            raise BackendError("glitch", "The model's reply broke off before its end.", assembly.usage)
        return assembly.reply

    async def _receive(self, body: dict[str, Any], request: Request, assembly: Assembly) -> None:
        """Asynchronous only for the deadline: a server that keeps sending would never trip the idle time-out."""
        async with asyncio.timeout(request.deadline - time.monotonic()), self._client() as client:
            if not body.get("stream"):
                assembly.add(await client.post("/chat/completions", body=body, cast_to=object))
                return
            async with await client.post(
                "/chat/completions", body=body, cast_to=object, stream=True, stream_cls=openai.AsyncStream[object]
            ) as stream:
                if "json" in stream.response.headers.get("content-type", ""):  # it does not stream
                    assembly.add(json.loads(await stream.response.aread()))
                    return
                async for chunk in stream:
                    assembly.add(chunk)
                    if assembly.characters > request.max_tokens * MOST_CHARACTERS_PER_TOKEN:
                        assembly.finish_reason = "length"
                        return

    def _client(self) -> openai.AsyncOpenAI:
        """Every value is given, so that the library takes none from OPENAI_* variables."""
        idle = self._connection.idle_seconds
        unsent: dict[str, Any] = {"OpenAI-Organization": openai.omit, "OpenAI-Project": openai.omit}
        return openai.AsyncOpenAI(
            base_url=self._address,
            api_key=self._connection.key or "none",
            default_headers=unsent,
            max_retries=RETRIES,
            timeout=openai.Timeout(idle, connect=min(idle, CONNECT_SECONDS)),
        )


def _to_give_up(failure: openai.APIStatusError, body: dict[str, Any]) -> str:
    """The parameter to try without. Raises BackendError when the fault lies elsewhere."""
    status = failure.status_code
    said = str(failure.body.get("message", failure.body) if isinstance(failure.body, dict) else failure.body or "")
    message = f"The model's server answered {status}. {ADVICE.get(status, '')} {said}"
    if status == 413 or (status != 429 and TOO_LONG.search(f"{failure.code} {said}")):
        raise BackendError("too_long", message)
    sent = [name for name in OPTIONAL if name in body]
    named = [name for name in sent if re.search(OPTIONAL[name], f"{failure.param} {said}", re.IGNORECASE)]
    if status in (400, 404, 422, 500, 501) and named:
        return named[0]
    if status in (400, 422) and sent:
        return sent[0]
    passing = (
        status in (400, 408, 409, 422) or status >= 500 or (status == 429 and failure.code != "insufficient_quota")
    )
    raise BackendError("unavailable" if passing else "fatal", message)
