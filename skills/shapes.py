"""What passes between a session and a back end."""

import math
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, Protocol

from pydantic import BaseModel, ConfigDict, Field

# No tokenizer fits every model. Source code is dense, so this errs towards too many tokens.
CHARACTERS_PER_TOKEN = 3

Setback = Literal[
    "glitch",  # the same request may work the next time
    "too_long",  # for the model's context window
    "unavailable",  # after the back end's own retries
    "out_of_time",
    "fatal",  # no request will work
]


def estimate_tokens(text: str) -> int:
    return math.ceil(len(text) / CHARACTERS_PER_TOKEN)


class Shape(BaseModel):
    """What a model or its server writes. Fields that nobody asked for are ignored."""

    model_config = ConfigDict(
        extra="ignore", defer_build=True, allow_inf_nan=False, json_schema_serialization_defaults_required=True
    )
    # Whether the complete part of an answer that was cut off for length is worth having, as with a list of seeds.
    is_useful_in_part: ClassVar[bool] = False


class ToolCall(Shape):
    id: str = ""  # empty when the model wrote the call as text
    name: str
    arguments: str = "{}"  # JSON


class Message(Shape):
    role: Literal["system", "user", "assistant", "tool"]
    text: str = ""
    calls: list[ToolCall] = []
    call_id: str = ""  # the call that a tool's message answers


class Usage(Shape):
    prompt_tokens: int = Field(default=0, ge=0, le=10**9)
    completion_tokens: int = Field(default=0, ge=0, le=10**9)
    cost: float | None = Field(default=None, ge=0, le=10**6)  # US dollars
    estimated: bool = False  # the back end gave no counts

    @property
    def tokens(self) -> int:
        return self.prompt_tokens + self.completion_tokens


class Reply(Shape):
    text: str = ""
    calls: list[ToolCall] = []
    truncated: bool = False
    usage: Usage = Usage()


@dataclass(frozen=True)
class Request:
    messages: list[Message]
    max_tokens: int
    deadline: float  # on the monotonic clock
    tools: list[dict[str, Any]] = field(default_factory=list)  # each with name, description and parameters
    schema: dict[str, Any] | None = None  # for a back end that can enforce one
    temperature: float | None = None

    @property
    def prompt_tokens(self) -> int:
        texts = [text for message in self.messages for text in (message.text, *(c.arguments for c in message.calls))]
        return sum(map(estimate_tokens, [*texts, *map(str, self.tools)]))

    def estimate(self, characters_written: int) -> Usage:
        written = math.ceil(characters_written / CHARACTERS_PER_TOKEN)
        return Usage(prompt_tokens=self.prompt_tokens, completion_tokens=written, estimated=True)


class BackendError(Exception):
    def __init__(self, setback: Setback, message: str, usage: Usage | None = None) -> None:
        super().__init__(message)
        self.setback = setback
        self.usage = usage or Usage()  # a reply that broke off is paid for too


class Backend(Protocol):
    def complete(self, request: Request) -> Reply:
        """Ends by the request's deadline, and fails only with BackendError. Called from several threads."""
