from typing import Annotated, Literal

from pydantic import Field

from skills.working import Evidence, Working


class Call(Evidence):
    named_at: Evidence | None = Field(default=None, description="For a dynamic call: where its target comes from")


class Site(Evidence):
    """A getattr, import_module or __import__ whose name is computed."""

    names: list[Annotated[str, Field(max_length=200)]] = Field(max_length=64)
    limited_at: list[Evidence] = Field(default=[], max_length=6)


class Answer(Working):
    verdict: Literal["continue", "reachable", "unreachable", "unknown"]
    reason: str = Field(default="", max_length=800)
    path: list[Call] = Field(default=[], max_length=30)
    sites: list[Site] = Field(default=[], max_length=12)
