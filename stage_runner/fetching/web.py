"""HTTP for `fetch` stages: bounded in time and size, and patient with a busy server."""

import logging
import time
from http import HTTPStatus
from pathlib import Path
from typing import Any

import httpx

from stage_runner.contracts.base import ProblemError

TRIES = 4
FIRST_PAUSE_SECONDS = 0.5
IDLE_SECONDS = 30
LOOPBACK = ("127.0.0.1", "[::1]", "localhost")
PASSING = (408, 429, 500, 502, 503, 504)

# It would write each address to the stage's log, with a password or a signed token in it.
logging.getLogger("httpx").setLevel(logging.WARNING)


class Web:
    """Failures are ProblemErrors with this `code` and `remedy`. Safe to share between threads."""

    def __init__(self, seconds: float, code: str, remedy: str, certificates: Path | None = None) -> None:
        self._deadline = time.monotonic() + seconds
        self._code, self._remedy = code, remedy
        direct: dict[str, httpx.BaseTransport | None] = {f"all://{host}": None for host in LOOPBACK}
        trusted = httpx.create_ssl_context()
        if certificates:
            trusted.load_verify_locations(certificates)
        self._http = httpx.Client(
            follow_redirects=True, headers={"User-Agent": "harrow"}, mounts=direct, verify=trusted
        )

    def close(self) -> None:
        self._http.close()

    def read(self, url: str, max_bytes: int, json: Any = None) -> bytes | None:
        """None where the server has no such thing. With `json`, a POST that must be safe to repeat."""
        page = self.page(url, max_bytes, json)
        return page[1] if page else None

    def page(self, url: str, max_bytes: int, json: Any = None, accept: str = "*/*") -> tuple[str, bytes] | None:
        """As `read`, with the address that redirects led to."""
        method, headers = "GET" if json is None else "POST", {"Accept": accept}
        for attempt in range(TRIES):
            pause = FIRST_PAUSE_SECONDS * 2**attempt
            try:
                timeout = max(min(IDLE_SECONDS, self._seconds_left), 0.01)
                with self._http.stream(method, url, json=json, headers=headers, timeout=timeout) as reply:
                    if reply.is_success:
                        return without_login(str(reply.url)), self._body(url, reply, max_bytes)
                    if reply.status_code in (HTTPStatus.NOT_FOUND, HTTPStatus.GONE):
                        return None
                    cause = f"answered {reply.status_code} {reply.reason_phrase}"
                    if reply.status_code not in PASSING:
                        break
                    if (asked := reply.headers.get("Retry-After", "")).isdecimal():
                        pause = float(asked)
            except httpx.HTTPError as failure:
                cause = f"does not answer: {str(failure) or type(failure).__name__}"
            if attempt == TRIES - 1 or pause >= self._seconds_left:
                break
            time.sleep(pause)
        raise self.problem(url, cause)

    def problem(self, url: str, cause: str) -> ProblemError:
        return ProblemError(self._code, f"{without_login(url)} {cause}.", self._remedy)

    @property
    def _seconds_left(self) -> float:
        return self._deadline - time.monotonic()

    def _body(self, url: str, reply: httpx.Response, max_bytes: int) -> bytes:
        body = bytearray()
        for chunk in reply.iter_bytes():
            body += chunk
            if len(body) > max_bytes:
                raise self.problem(url, f"sent more than the limit of {max_bytes / 2**20:g} MB")
            if self._seconds_left < 0:
                raise self.problem(url, "did not finish in the time allowed")
        return bytes(body)


def without_login(url: str) -> str:
    return str(httpx.URL(url).copy_with(userinfo=b""))
