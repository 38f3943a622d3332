"""What a user asks of a `harness` task."""

from typing import Annotated, Literal, get_args

from pydantic import Field, StringConstraints

from stage_runner.contracts.base import Line, Model

Artifact = Literal["report.json", "report.md", "source", "bundle", "calls", "params"]
ARTIFACTS: tuple[Artifact, ...] = get_args(Artifact)
TRIAL_SECONDS = 10.0

# A name, perhaps qualified, and perhaps with parameter types that choose among overloads.
FunctionName = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, max_length=512, pattern=r"^[ -~]+$")
]


class FunctionSpec(Model):
    function: FunctionName | None = None
    file: Line | None = None  # where it is defined: a path's end, perhaps with `:LINE`
    artifacts: list[Artifact] = Field(default=list(ARTIFACTS), max_length=len(ARTIFACTS))
    knowledge_dir: Line | None = None  # `task:ID`, that task's folder, or its knowledge/ as a zip or `upload:ID`
    knowledge_only: bool = False
    trial_seconds: float = Field(default=TRIAL_SECONDS, gt=0, le=86_400)
