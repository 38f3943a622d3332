"""A coding agent's command line as a back end.

Its workspace holds the prompt and nothing of the repository, so none of the repository's hooks or settings can load.
Its own tools are off, since they would reach the key. It reads the source through ours, called in plain text.
"""

import json
import os
import shlex
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import Field

from skills.backends.plain import in_plain_text
from skills.connection import KEY_VARIABLE, Connection
from skills.shapes import BackendError, Reply, Request, Shape, Usage

PROMPT_FILE = "PROMPT.md"
MAX_OUTPUT_BYTES = 4 << 20
INHERITED = ("PATH", "LANG", "SSL_CERT_FILE", "SSL_CERT_DIR", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY")


@dataclass(frozen=True)
class Invocation:
    command: list[str]
    read: Callable[[str], Reply]  # from its standard output; ValueError when that holds no reply
    environment: dict[str, str] = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)


class Agent:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def complete(self, request: Request) -> Reply:
        prompt = "\n\n".join(f"# {message.role.title()}\n\n{message.text}" for message in in_plain_text(request))
        with tempfile.TemporaryDirectory(prefix="harrow-agent-", ignore_cleanup_errors=True) as scratch:
            workspace = Path(scratch, "workspace")
            workspace.mkdir()
            invocation = PRESETS.get(self._connection.agent or "", _configured)(self._connection, workspace)
            for name, text in (invocation.files | {PROMPT_FILE: prompt}).items():
                (workspace / name).write_text(text, encoding="utf-8")
            status, output, errors = self._run(invocation, workspace, request)
        name = invocation.command[0]
        if status:
            raise BackendError("unavailable", f"{name} ended with status {status}: {(errors or output).strip()[-300:]}")
        try:
            reply = invocation.read(output)
        except ValueError as failure:
            raise BackendError("glitch", f"{name} gave no reply: {failure}", request.estimate(len(output))) from None
        reply.usage = reply.usage if reply.usage.tokens else request.estimate(len(reply.text))
        return reply

    def _run(self, invocation: Invocation, workspace: Path, request: Request) -> tuple[int, str, str]:
        output, errors = workspace.with_name("output"), workspace.with_name("errors")
        left, idle = request.deadline - time.monotonic(), self._connection.idle_seconds
        with (workspace / PROMPT_FILE).open("rb") as stdin, output.open("wb") as stdout, errors.open("wb") as stderr:
            try:
                process = subprocess.Popen(
                    invocation.command,
                    cwd=workspace,
                    env=_environment(workspace) | invocation.environment,
                    stdin=stdin,
                    stdout=stdout,
                    stderr=stderr,
                    process_group=0,
                )
            except OSError as failure:
                advice = "Stages see only the system's programs, and those in HARROW_SANDBOX_PATHS."
                message = f"{invocation.command[0]} cannot be started: {failure.strerror}. {advice}"
                raise BackendError("fatal", message) from None
        try:
            status = process.wait(min(left, idle))
        except subprocess.TimeoutExpired:
            message = f"{invocation.command[0]} did not answer within {min(left, idle):.0f} s."
            raise BackendError("out_of_time" if left < idle else "unavailable", message, request.estimate(0)) from None
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        # Before anything is cut short, which could leave half of the key.
        return status, self._connection.without_key(_head(output)), self._connection.without_key(_head(errors))


def _environment(workspace: Path) -> dict[str, str]:
    """With an empty home, so that none of the user's own settings, hooks or logins applies either."""
    (home := workspace.with_name("home")).mkdir(exist_ok=True)
    inherited = {name: value for name, value in os.environ.items() if name.upper() in INHERITED}
    return inherited | {"HOME": str(home), "PWD": str(workspace)}


def _head(path: Path) -> str:
    with path.open("rb") as file:
        return file.read(MAX_OUTPUT_BYTES).decode(errors="replace")


def _configured(connection: Connection, workspace: Path) -> Invocation:
    prompt = str(workspace / PROMPT_FILE)
    words = shlex.split(connection.agent or "")
    return Invocation(
        [word.replace("{prompt}", prompt).replace("{model}", connection.model) for word in words],
        lambda output: Reply(text=output),
        _set({KEY_VARIABLE: connection.key, "HARROW_MODEL_BASE_URL": connection.base_url}),
    )


def _claude(connection: Connection, workspace: Path) -> Invocation:
    without_tools_or_hooks = ["--bare", "--strict-mcp-config", "--tools", ""]
    return Invocation(
        ["claude", "--print", *without_tools_or_hooks, "--output-format", "json", "--model", connection.model],
        _read_claude,
        _set({"ANTHROPIC_API_KEY": connection.key, "ANTHROPIC_BASE_URL": connection.base_url}),
    )


class _ClaudeUsage(Shape):
    input_tokens: int = 0
    cache_creation_input_tokens: int = 0
    cache_read_input_tokens: int = 0
    output_tokens: int = 0


class _ClaudeResult(Shape):
    result: str
    is_error: bool = False
    total_cost_usd: float | None = None
    usage: _ClaudeUsage = Field(default_factory=_ClaudeUsage)


def _read_claude(output: str) -> Reply:
    ended = _ClaudeResult.model_validate_json(output)
    if ended.is_error:
        raise ValueError(ended.result)
    counts = ended.usage
    read = counts.input_tokens + counts.cache_creation_input_tokens + counts.cache_read_input_tokens
    usage = Usage(prompt_tokens=read, completion_tokens=counts.output_tokens, cost=ended.total_cost_usd)
    return Reply(text=ended.result, usage=usage)


def _opencode(connection: Connection, workspace: Path) -> Invocation:
    options = _set({"apiKey": connection.key and f"{{env:{KEY_VARIABLE}}}", "baseURL": connection.base_url})
    configuration = {
        "permission": {"*": "deny"},
        "share": "disabled",
        "autoupdate": False,
        "provider": {connection.model.partition("/")[0]: {"options": options}},
    }
    return Invocation(
        ["opencode", "run", *_private_server(workspace), "--format", "json", "--model", connection.model],
        _read_opencode,
        _set({KEY_VARIABLE: connection.key}),
        {"opencode.json": json.dumps(configuration)},
    )


def _private_server(workspace: Path) -> list[str]:
    """From version 2 it works through a shared server unless told not to. Version 1 refuses the option."""
    with suppress(OSError, subprocess.TimeoutExpired):
        environment = _environment(workspace)
        helped = subprocess.run(
            ["opencode", "run", "--help"], cwd=workspace, env=environment, input=b"", capture_output=True, timeout=20
        )
        return ["--standalone"] * (b"--standalone" in helped.stdout + helped.stderr)
    return []


class _OpencodeTokens(Shape):
    input: int = 0
    output: int = 0
    reasoning: int = 0
    cache: dict[str, int] = {}


class _OpencodePart(Shape):
    text: str = ""
    tokens: _OpencodeTokens = Field(default_factory=_OpencodeTokens)
    cost: float = 0


class _OpencodeEvent(Shape):
    type: str
    part: _OpencodePart = Field(default_factory=_OpencodePart)
    error: object = None


def _read_opencode(output: str) -> Reply:
    events = [_OpencodeEvent.model_validate_json(line) for line in output.split("\n") if line.startswith("{")]
    text = "".join(event.part.text for event in events if event.type == "text")
    if not text:
        raise ValueError(next((str(event.error) for event in events if event.error), "it wrote no text"))
    steps = [event.part for event in events if event.type == "step_finish"]
    usage = Usage(
        prompt_tokens=sum(step.tokens.input + sum(step.tokens.cache.values()) for step in steps),
        completion_tokens=sum(step.tokens.output + step.tokens.reasoning for step in steps),
        cost=sum(step.cost for step in steps) or None,
    )
    return Reply(text=text, usage=usage)


def _set(values: dict[str, str | None]) -> dict[str, str]:
    return {name: value for name, value in values.items() if value}


PRESETS = {"claude": _claude, "opencode": _opencode}
