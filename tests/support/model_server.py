"""A loopback server that speaks chat completions, and answers from a script.

    with ModelServer(plan={"targets": []}, repair_build=[Status(429), {"source": "..."}]) as server:
        run_something(env=server.environment)
        assert "error:" in server.asked("repair_build")[0].text

A script is one step for every request, or a list of steps whose last one repeats. A step is a dict (the answer), a
string (the reply's very text), one of the classes below, or a function from the `Asked` to any of these.
`ModelServer(script)` is for requests of any other skill; by default they get text that is no answer.
"""

import json
import threading
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from skills.skill import load_skill, skill_names

KEY = "sk-scripted-0123456789abcdef"
PROMPT_TOKENS, COMPLETION_TOKENS = 100, 20  # reported for every reply


@dataclass
class Call:
    """Calls a tool."""

    name: str
    arguments: dict


@dataclass
class Status:
    code: int
    message: str = "Not now."
    headers: dict = field(default_factory=lambda: {"Retry-After-Ms": "10"})


@dataclass
class Cut:
    """The connection closes after this text."""

    text: str = '{"half of'


@dataclass
class Stall:
    """After this text nothing more comes, or only keep-alive comments, until the server is closed."""

    text: str = ""
    keep_alive: bool = False


@dataclass
class Raw:
    body: bytes
    content_type: str = "text/event-stream"


@dataclass
class Asked:
    skill: str | None
    body: dict
    headers: dict
    path: str

    @property
    def text(self):
        """All of its messages."""
        return "\n".join(message["content"] for message in self.body["messages"])

    @property
    def last(self):
        return self.body["messages"][-1]["content"]


class ModelServer:
    def __init__(
        self, script="I would rather not say.", /, *, host="127.0.0.1", refuses=(), counts_tokens=True, **by_skill
    ):
        """`refuses` names parameters, such as "tools", that get a 400."""
        self.scripts = {None: script, **by_skill}
        self.refuses = refuses
        self.counts_tokens = counts_tokens
        self.requests = []
        self.closed = threading.Event()
        self._taken = Counter()
        self._lock = threading.Lock()
        self._http = ThreadingHTTPServer((host, 0), _Handler)
        self._http.model = self
        self.url = f"http://{host}:{self._http.server_port}/v1"

    @property
    def settings(self):
        return {"model": "scripted", "model_base_url": self.url, "model_api_key": KEY}

    @property
    def environment(self):
        return {f"HARROW_{name.upper()}": value for name, value in self.settings.items()}

    def asked(self, skill):
        return [request for request in self.requests if request.skill == skill]

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closed.set()
        self._http.shutdown()
        self._http.server_close()

    def step_for(self, asked):
        with self._lock:
            self.requests.append(asked)
            if refused := [name for name in self.refuses if name in asked.body]:
                return Status(400, f"Unsupported parameter: '{refused[0]}'")
            name = asked.skill if asked.skill in self.scripts else None
            steps = self.scripts[name] if isinstance(self.scripts[name], list) else [self.scripts[name]]
            step = steps[min(self._taken[name], len(steps) - 1)]
            self._taken[name] += 1
        return step(asked) if callable(step) else step


def skill_of(body):
    first = body["messages"][0]["content"]
    return next((name for name in skill_names() if first.startswith(load_skill(name).brief("concise"))), None)


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        headers = {name.lower(): value for name, value in self.headers.items()}
        step = self.server.model.step_for(Asked(skill_of(body), body, headers, self.path))
        with suppress(ConnectionError):
            self._play(step if self.path == "/v1/chat/completions" else Status(404, "No such route."), body)

    def _play(self, step, body):
        if isinstance(step, Status):
            self._begin(step.code, "application/json", step.headers)
            self.wfile.write(json.dumps({"error": {"message": step.message}}).encode())
        elif isinstance(step, Raw):
            self._begin(200, step.content_type)
            self.wfile.write(step.body)
        elif isinstance(step, Cut | Stall):
            self._begin(200, "text/event-stream")
            self._event({"choices": [{"delta": {"content": step.text}}]})
            while isinstance(step, Stall) and not self.server.model.closed.wait(0.05):
                self.wfile.write(b": alive\n\n" * step.keep_alive)
        else:
            self._reply(step, body)

    def _reply(self, step, body):
        if isinstance(step, Call) and "tools" not in body:
            step = {"tool": step.name, "arguments": step.arguments}
        if isinstance(step, Call):
            arguments, call = json.dumps(step.arguments), {"index": 0, "id": "call-1", "type": "function"}
            whole = {"tool_calls": [call | {"function": {"name": step.name, "arguments": arguments}}]}
            deltas = [{"tool_calls": [call | {"function": {"name": step.name}}]}]
            deltas += [{"tool_calls": [{"index": 0, "function": {"arguments": part}}]} for part in _parts(arguments)]
        else:
            whole = {"content": step if isinstance(step, str) else json.dumps(step)}
            deltas = [{"content": part} for part in _parts(whole["content"])]
        counts = {"prompt_tokens": PROMPT_TOKENS, "completion_tokens": COMPLETION_TOKENS}
        usage = {"usage": counts} if self.server.model.counts_tokens else {}
        if not body.get("stream"):
            self._begin(200, "application/json")
            self.wfile.write(json.dumps({"choices": [{"message": whole, "finish_reason": "stop"}], **usage}).encode())
            return
        self._begin(200, "text/event-stream")
        for delta in deltas:
            self._event({"choices": [{"delta": delta}]})
        self._event({"choices": [{"delta": {}, "finish_reason": "stop"}]})
        self._event({"choices": [], **usage})
        self.wfile.write(b"data: [DONE]\n\n")

    def _begin(self, status, content_type, headers=()):
        self.send_response(status)
        for name, value in {"Content-Type": content_type, **dict(headers)}.items():
            self.send_header(name, value)
        self.end_headers()

    def _event(self, data):
        self.wfile.write(f"data: {json.dumps(data)}\n\n".encode())


def _parts(text):
    size = len(text) // 3 + 1
    return [text[start : start + size] for start in range(0, len(text), size)]
