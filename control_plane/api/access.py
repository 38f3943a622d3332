"""Who may use the API: holders of the token, and browsers that were signed in with it."""

import hashlib
import hmac
import os
import secrets
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Literal
from urllib.parse import urlsplit

from starlette.requests import HTTPConnection

from stage_runner.contracts.base import ProblemError

SESSION_COOKIE = "harrow_session"
TOKEN_FILE = "token"

Purpose = Literal["link", "session"]
LIFETIMES: dict[Purpose, int] = {"link": 12 * 3600, "session": 30 * 86_400}


def stored_token(home: Path) -> str:
    """Made on first use. Of two servers that start together, both get the same one."""
    file = home / TOKEN_FILE
    if not file.exists():
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile("w", dir=home) as private, suppress(FileExistsError):
            print(secrets.token_urlsafe(32), file=private, flush=True)
            os.link(private.name, file)
    return file.read_text(encoding="utf-8-sig")


class Access:
    """Passes are signed with the token, so any replica honours them and a new token ends them all."""

    def __init__(self, token: str) -> None:
        self._token = token.strip().encode()
        if not self._token:
            raise ProblemError("bad_setting", "The API token is empty.", "Set HARROW_TOKEN, or delete the token file.")

    def issue(self, purpose: Purpose) -> str:
        return self._sign(purpose, str(int(time.time()) + LIFETIMES[purpose]))

    def honours(self, purpose: Purpose, shown: str) -> bool:
        expires = shown.partition(".")[0]
        return hmac.compare_digest(shown.encode(), self._sign(purpose, expires).encode()) and time.time() < int(expires)

    def admit(self, request: HTTPConnection) -> None:
        scheme, _, token = request.headers.get("Authorization", "").partition(" ")
        if scheme.lower() == "bearer":
            if not hmac.compare_digest(token.strip().encode("latin-1"), self._token):
                raise ProblemError("unauthorized", "The token is wrong.", "Set HARROW_TOKEN to the server's token.")
        elif not self.honours("session", request.cookies.get(SESSION_COOKIE, "")):
            remedy = "Send `Authorization: Bearer TOKEN`, or open the link that `harrow serve` prints."
            raise ProblemError("unauthorized", "This needs the server's token.", remedy)
        elif request.scope["method"] not in ("GET", "HEAD") and not _from_our_own_page(request):
            raise ProblemError("forbidden", "A session can change things only from Harrow's own pages.")

    def _sign(self, purpose: Purpose, expires: str) -> str:
        return f"{expires}.{hmac.new(self._token, f'{purpose}:{expires}'.encode(), hashlib.sha256).hexdigest()}"


def _from_our_own_page(request: HTTPConnection) -> bool:
    """SameSite is not enough: to a browser, every port of localhost is the same site."""
    if site := request.headers.get("Sec-Fetch-Site"):
        return site == "same-origin"
    with suppress(ValueError):
        return urlsplit(request.headers.get("Origin", "")).netloc == request.headers.get("Host", "?")
    return False
