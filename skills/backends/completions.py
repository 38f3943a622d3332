"""The chat-completions format: the body of a request, and a reply put together from its pieces."""

import json
from collections.abc import Set
from typing import Any

from pydantic import JsonValue

from skills.backends.plain import in_plain_text
from skills.shapes import Message, Reply, Request, Shape, ToolCall, Usage

LONGEST_ENFORCED = 1500


def request_body(model: str, request: Request, refused: Set[str]) -> dict[str, Any]:
    """Without the parameters that the endpoint has refused."""
    written_as_text = any(not call.id for message in request.messages for call in message.calls)
    native_tools = bool(request.tools) and "tools" not in refused and not written_as_text
    schema = {"type": "json_schema", "json_schema": {"name": "answer", "schema": _enforceable(request.schema)}}
    optional = {
        "tools": [{"type": "function", "function": tool} for tool in request.tools] if native_tools else None,
        "response_format": schema if request.schema else None,
        "temperature": request.temperature,
        "max_completion_tokens" if "max_tokens" in refused else "max_tokens": request.max_tokens,
        "stream_options": None if "stream" in refused else {"include_usage": True},
        "stream": True,
    }
    messages = request.messages if native_tools else in_plain_text(request)
    return {"model": model, "messages": [_on_the_wire(message) for message in messages]} | {
        name: value for name, value in optional.items() if value is not None and name not in refused
    }


def _enforceable(schema: Any) -> Any:
    """Without long limits on length: llama.cpp cannot unroll them into a grammar, and then enforces nothing at all."""
    if isinstance(schema, list):
        return list(map(_enforceable, schema))
    if not isinstance(schema, dict):
        return schema
    is_long = isinstance(limit := schema.get("maxLength"), int) and limit > LONGEST_ENFORCED
    return {key: _enforceable(value) for key, value in schema.items() if not (is_long and key == "maxLength")}


def _on_the_wire(message: Message) -> dict[str, Any]:
    wire: dict[str, Any] = {"role": message.role, "content": message.text}
    if message.calls:
        wire["tool_calls"] = [
            {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
            for call in message.calls
        ]
    if message.role == "tool":
        wire["tool_call_id"] = message.call_id
    return wire


class _Function(Shape):
    name: str | None = None
    arguments: str | dict[str, JsonValue] | None = None


class _Call(Shape):
    index: int | None = None
    id: str | None = None
    function: _Function = _Function()


class _Delta(Shape):
    content: str | None = None
    reasoning_content: str | None = None
    reasoning: str | None = None
    tool_calls: list[_Call] | None = None


class _Choice(Shape):
    delta: _Delta | None = None
    message: _Delta | None = None
    finish_reason: str | None = None


class _Piece(Shape):
    choices: list[_Choice] | None = None
    usage: dict[str, JsonValue] | None = None


class Assembly:
    """Takes the chunks of a stream, or one whole completion. A piece of the wrong form raises ValueError."""

    def __init__(self, request: Request) -> None:
        self._request = request
        self._text: list[str] = []
        self._calls: list[ToolCall] = []
        self._by_index: dict[int | None, ToolCall] = {}
        self._usage = Usage()
        self.characters = 0  # reasoning included
        self.finish_reason: str | None = None

    def add(self, piece: object) -> None:
        parsed = _Piece.model_validate(piece)
        if parsed.usage:
            counts = {name: value for name, value in parsed.usage.items() if isinstance(value, int | float)}
            self._usage = Usage.model_validate(counts)
        for choice in (parsed.choices or [])[:1]:
            self.finish_reason = choice.finish_reason or self.finish_reason or ("stop" if choice.message else None)
            delta = choice.delta or choice.message or _Delta()
            self._text.append(delta.content or "")
            self.characters += len(delta.content or "") + len(delta.reasoning_content or delta.reasoning or "")
            for call in delta.tool_calls or []:
                self._add_call(call)

    def _add_call(self, part: _Call) -> None:
        call = self._by_index.get(part.index)
        # Some servers number every call 0, or not at all, and send each whole.
        if call is None or (part.function.name and call.name and part.id != call.id):
            call = self._by_index[part.index] = ToolCall(id=part.id or f"call{len(self._calls)}", name="", arguments="")
            self._calls.append(call)
        arguments = part.function.arguments
        more = json.dumps(arguments) if isinstance(arguments, dict) else arguments or ""
        call.name = part.function.name or call.name
        call.arguments += more
        self.characters += len(more) + 1

    @property
    def usage(self) -> Usage:
        return self._usage if self._usage.tokens else self._request.estimate(self.characters)

    @property
    def reply(self) -> Reply:
        calls = [
            ToolCall(id=_whole(call.id), name=_whole(call.name), arguments=_whole(call.arguments) or "{}")
            for call in self._calls
        ]
        truncated = self.finish_reason == "length"
        return Reply(text=_whole("".join(self._text)), calls=calls, truncated=truncated, usage=self.usage)


def _whole(text: str) -> str:
    """JSON can carry half of a character, and a stream can split one between two chunks."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
