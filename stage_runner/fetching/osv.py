"""OSV's API."""

import json
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote

from stage_runner.contracts.audit import OSV_VARIABLE
from stage_runner.contracts.base import ProblemError
from stage_runner.fetching.web import Web

DEFAULT_URL = "https://api.osv.dev"
MAX_BATCH = 1000
MAX_PAGES = 1000
MAX_REPLY_BYTES = 64 << 20
REMEDY = "Try again later, or work offline: download OSV's PyPI/all.zip and pass it with --advisories."


class OsvApi:
    def __init__(self, seconds: float, url: str | None = None, certificates: Path | None = None) -> None:
        self._web = Web(seconds, "advisories_unavailable", REMEDY, certificates)
        self.url = (url or os.environ.get(OSV_VARIABLE) or DEFAULT_URL).rstrip("/")

    def close(self) -> None:
        self._web.close()

    def affecting(self, releases: Sequence[tuple[str, str]]) -> list[dict[str, str]]:
        """For each name and version on PyPI: the ids of its records, with the time of their last change."""
        found: list[dict[str, str]] = [{} for _ in releases]
        queries: dict[int, dict[str, Any]] = {
            number: {"package": {"name": name, "ecosystem": "PyPI"}, "version": version}
            for number, (name, version) in enumerate(releases)
        }
        for _ in range(MAX_PAGES):
            if not queries:
                return found
            batch = list(queries)[:MAX_BATCH]
            reply = self._ask("querybatch", {"queries": [queries[number] for number in batch]})
            try:
                # Each query has a page token of its own, and a page may hold nothing else.
                for number, result in zip(batch, (reply or {})["results"], strict=True):
                    found[number] |= {each["id"]: each.get("modified", "") for each in result.get("vulns", [])}
                    if token := result.get("next_page_token"):
                        queries[number]["page_token"] = token
                    else:
                        del queries[number]
            except (KeyError, ValueError, TypeError, AttributeError):
                raise unavailable("its answer does not hold one result for each query") from None
        raise unavailable(f"its answer has more than {MAX_PAGES} pages")

    def record(self, identifier: str) -> dict[str, Any] | None:
        """None for an id that OSV does not know."""
        return self._ask(f"vulns/{quote(identifier, safe='')}")

    def _ask(self, path: str, query: Any = None) -> dict[str, Any] | None:
        if (content := self._web.read(f"{self.url}/v1/{path}", MAX_REPLY_BYTES, query)) is None:
            return None
        with suppress(ValueError, RecursionError):
            if isinstance(reply := json.loads(content), dict):
                return reply
        raise unavailable("its answer is not a JSON object")


def unavailable(cause: str) -> ProblemError:
    return ProblemError("advisories_unavailable", f"The advisories cannot be had from OSV: {cause}.", REMEDY)
