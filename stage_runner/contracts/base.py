"""What every contract shares."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, StringConstraints

# Safe as a file name, a C identifier's tail and a command argument.
Name = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_][A-Za-z0-9_-]{0,119}$")]
Line = Annotated[str, StringConstraints(min_length=1, max_length=2048, pattern=r"^[^\x00-\x1f\x7f]+$")]
Script = Annotated[str, StringConstraints(min_length=1, max_length=16_384, pattern=r"^[^\x00]+$")]


class Model(BaseModel):
    # Schemas are built on first use, so a stage pays only for the models that it touches.
    model_config = ConfigDict(extra="forbid", defer_build=True, json_schema_serialization_defaults_required=True)


class Document(Model):
    """A model that is stored as a JSON file of its own."""

    schema_version: Literal[1] = 1


class Problem(Model):
    """Why something could not be done, and what to try next."""

    code: str
    message: str
    remedy: str = ""


class ProblemError(Exception):
    """An expected failure: users see its problem, never a traceback."""

    def __init__(self, code: str, message: str, remedy: str = "") -> None:
        super().__init__(message)
        self.problem = Problem(code=code, message=message, remedy=remedy)
