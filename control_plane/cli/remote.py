"""A control plane behind HTTP, for the commands' --server."""

import json
import secrets
import tempfile
import time
from collections.abc import Callable, Sequence
from http import HTTPStatus
from pathlib import Path
from typing import Any, Literal, TypeVar
from urllib.parse import quote

import httpx
from pydantic import ValidationError

from control_plane.api.access import TOKEN_FILE, stored_token
from control_plane.api.schemas import (
    MAX_BODY_MB,
    MAX_PAGE,
    ErrorReply,
    FindingChange,
    PruneOrder,
    Receipt,
    System,
    Upload,
)
from control_plane.api.settings import ApiSettings
from control_plane.settings import from_environment, load_settings
from control_plane.views import (
    FindingFilter,
    FindingPage,
    FindingView,
    JobView,
    LogChunk,
    PruneReport,
    TaskFilter,
    TaskPage,
)
from stage_runner.contracts.base import Model, ProblemError
from stage_runner.contracts.checkup import Checkup
from stage_runner.contracts.task import TaskSpec

M = TypeVar("M", bound=Model)

TIMEOUT = httpx.Timeout(300, connect=10)
# Long enough for a server that has answered before to restart.
PATIENCE_SECONDS = 120
PAUSE_SECONDS = 1
LOOPBACK = ("127.0.0.1", "::1", "localhost")
PASSING = (HTTPStatus.BAD_GATEWAY, HTTPStatus.SERVICE_UNAVAILABLE, HTTPStatus.GATEWAY_TIMEOUT)


class RemoteService:
    """Implements the CLI's `Client`. Every call is safe to repeat, so each is retried through an outage."""

    def __init__(self, url: str) -> None:
        self._url = _server_url(url)
        self._settings = load_settings()
        self._http = httpx.Client(
            base_url=self._url.join("api/"),
            headers={b"Authorization": f"Bearer {self._token()}".encode()},
            timeout=TIMEOUT,
            trust_env=not self._is_on_this_machine,  # a proxy has no business with loopback
        )
        self._has_answered = False

    def close(self) -> None:
        self._http.close()

    def submit(self, specs: Sequence[TaskSpec]) -> JobView:
        # Fields that the user left out take the server's defaults.
        jobs = [
            spec.model_dump(mode="json", exclude_unset=True) | self._send_source(spec) | self._send_files(spec)
            for spec in specs
        ]
        if len(body := json.dumps({"jobs": jobs})) > MAX_BODY_MB << 20:
            message = f"The job is larger than a server's limit of {MAX_BODY_MB} MB."
            raise ProblemError("bad_task", message, "Split it into several tasks.")
        headers = {"Idempotency-Key": secrets.token_hex(16), "Content-Type": "application/json"}
        return self.get(self._call(Receipt, "POST", "task", content=body, headers=headers).job_id)

    def get(self, job_id: str) -> JobView:
        return self._call(JobView, "GET", _path("task", job_id))

    def tasks(self, where: TaskFilter, cursor: str | None = None, limit: int = 50) -> TaskPage:
        return self._page(TaskPage, "tasks", where, cursor, limit)

    def stop(self, job_id: str) -> JobView:
        return self._call(JobView, "POST", _path("task", job_id, "stop"))

    def resume(self, job_id: str) -> JobView:
        return self._call(JobView, "POST", _path("task", job_id, "resume"))

    def log(self, job_id: str, stage: str, offset: int = 0) -> LogChunk:
        return self._call(LogChunk, "GET", _path("task", job_id, "logs", stage), params={"offset": offset})

    def read_file(self, job_id: str, path: str, offset: int, limit: int) -> bytes:
        content = bytearray()

        def send() -> httpx.Response:
            content.clear()
            with self._http.stream("GET", _path("task", job_id, "artifacts", path)) as reply:
                if not reply.is_success:
                    reply.read()
                    return reply
                passed = 0
                for chunk in reply.iter_bytes():
                    content.extend(chunk[max(offset - passed, 0) :])
                    passed += len(chunk)
                    if len(content) >= limit:
                        break
                return reply

        if not (reply := self._patiently(send)).is_success:
            self._read(ErrorReply, reply)
        return bytes(content[:limit])

    def prune(self, older_than_seconds: float, dry_run: bool = False) -> PruneReport:
        order = PruneOrder(older_than_seconds=older_than_seconds, dry_run=dry_run)
        return self._call(PruneReport, "POST", "tasks/prune", json=order.model_dump())

    def findings(self, where: FindingFilter, cursor: str | None = None, limit: int = 50) -> FindingPage:
        return self._page(FindingPage, "findings", where, cursor, limit)

    def finding(self, finding_id: str) -> FindingView:
        return self._call(FindingView, "GET", _path("findings", finding_id))

    def set_finding(self, finding_id: str, status: Literal["open", "dismissed"], reason: str = "") -> FindingView:
        change = FindingChange.model_construct(status=status, reason=reason)
        return self._call(FindingView, "PATCH", _path("findings", finding_id), json=change.model_dump())

    def artifacts_url(self, job_id: str) -> str:
        return str(self._http.base_url.join(_path("task", job_id, "artifacts")))

    def checkup(self) -> Checkup:
        return self._call(Checkup, "GET", "doctor")

    @property
    def _is_on_this_machine(self) -> bool:
        return self._url.host in LOOPBACK

    def _token(self) -> str:
        given, file = from_environment(ApiSettings).token, self._settings.home / TOKEN_FILE
        # The file is the key to this machine's own server, and goes to no other.
        if given is None and not (self._is_on_this_machine and file.exists()):
            raise ProblemError("bad_token", f"{self._url} needs a token.", "Put it in HARROW_TOKEN.")
        token = (given.get_secret_value() if given else stored_token(self._settings.home)).strip()
        if not token or not token.isprintable():
            raise ProblemError("bad_token", "The token is not one line of text.", "Check HARROW_TOKEN.")
        return token

    def _page(self, model: type[M], path: str, where: Model, cursor: str | None, limit: int) -> M:
        """The server bounds a page, so a longer one is put together here."""
        items: list[Any] = []
        while True:
            query = where.model_dump() | {"cursor": cursor, "limit": min(limit - len(items), MAX_PAGE)}
            page: Any = self._call(model, "GET", path, params={k: v for k, v in query.items() if v is not None})
            items, cursor = items + page.items, page.next_cursor
            if cursor is None or len(items) >= limit:
                return model.model_validate({"items": items, "next_cursor": cursor})

    def _send_source(self, spec: TaskSpec) -> dict[str, str | None]:
        """The fields that change when the source is on this machine."""
        from control_plane.cli import packing
        from control_plane.kinds import KINDS
        from control_plane.output import UPLOAD
        from control_plane.service import sources

        kind = KINDS[spec.kind]
        path = None if kind.settle or UPLOAD.fullmatch(spec.code_url) else sources.local_path(spec.code_url)
        if path is None:
            return {}
        with tempfile.TemporaryDirectory(prefix="harrow-upload-") as scratch:
            archive = packing.pack(path, spec.ref, Path(scratch), self._settings)
            upload = self._upload(archive, path)
        own_name = None if kind.inherits == "finding" else sources.repository_of(str(path))
        return {"code_url": upload, "ref": None, "repository": spec.repository or own_name}

    def _send_files(self, spec: TaskSpec) -> dict[str, str]:
        """The fields that name other files on this machine."""
        from control_plane.kinds import KINDS

        sent = {}
        for field, file in KINDS[spec.kind].input_files.items():
            if not (named := getattr(spec, field)) or not file.is_a_path(named):
                continue
            with tempfile.TemporaryDirectory(prefix="harrow-upload-") as scratch:
                content = path = Path(named)
                if file.pack and path.is_dir():
                    file.pack(path, content := Path(scratch, file.name))
                if not content.is_file():
                    raise ProblemError("bad_input", f"{path} is not a file.", "Check the path.")
                sent[field] = self._upload(content, path)
        return sent

    def _upload(self, content: Path, origin: Path) -> str:
        # Asked first, since a server that refuses a large body may only drop the connection.
        if content.stat().st_size > (limit := self._call(System, "GET", "system").limits.upload_mb) << 20:
            remedy = "Give a git URL, or have the operator raise HARROW_MAX_UPLOAD_MB."
            raise ProblemError("bad_source", f"{origin} is larger than the server's limit of {limit} MB.", remedy)

        def send() -> httpx.Response:
            with content.open("rb") as file:
                return self._http.post("uploads", content=file)

        return self._read(Upload, self._patiently(send)).code_url

    def _call(self, model: type[M], method: str, path: str, **options: Any) -> M:
        return self._read(model, self._patiently(lambda: self._http.request(method, path, **options)))

    def _patiently(self, send: Callable[[], httpx.Response]) -> httpx.Response:
        deadline = time.monotonic() + (PATIENCE_SECONDS if self._has_answered else 0)
        while True:
            try:
                reply = send()
                if reply.status_code not in PASSING or time.monotonic() >= deadline:
                    self._has_answered = True
                    return reply
            except httpx.HTTPError as failure:
                if time.monotonic() >= deadline:
                    message = f"{self._url} does not answer: {str(failure) or type(failure).__name__}"
                    raise ProblemError("server_unreachable", message, "Check --server, and that it runs.") from None
            time.sleep(PAUSE_SECONDS)

    def _read(self, model: type[M], reply: httpx.Response) -> M:
        try:
            # A newer server may say more than this client knows.
            if reply.is_success:
                return model.model_validate_json(reply.content, extra="ignore")
            problem = ErrorReply.model_validate_json(reply.content, extra="ignore").error
        except ValidationError:
            moved = f" It points to {reply.headers['Location']}." if reply.has_redirect_location else ""
            message = f"{self._url} answered {reply.status_code}, but not as Harrow does.{moved}"
            raise ProblemError("bad_server", message, "Check --server.") from None
        raise ProblemError(
            "bad_token" if problem.code == "unauthorized" else problem.code, problem.message, problem.remedy
        )


def _server_url(text: str) -> httpx.URL:
    try:
        url = httpx.URL(text.strip().rstrip("/").removesuffix("/api") + "/")
    except httpx.InvalidURL:
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host or url.userinfo or url.query:
        remedy = "Write it as http://127.0.0.1:8000, and put the token in HARROW_TOKEN."
        raise ProblemError("bad_server", "--server takes a plain http or https address.", remedy)
    return url


def _path(*parts: str) -> str:
    # Dots too, or ".." would be taken as a step up.
    return "/".join(quote(part, safe="", errors="replace").replace(".", "%2E") for part in parts)
