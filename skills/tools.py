"""A function that a model may call."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from skills.replies import faults_of
from skills.shapes import Shape


class RefusedError(Exception):
    """The model is told why, and may try something else."""


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    arguments: type[Shape]
    run: Callable[[Any], str]  # takes an instance of `arguments`

    @property
    def declaration(self) -> dict[str, Any]:
        return {"name": self.name, "description": self.description, "parameters": self.arguments.model_json_schema()}

    def call(self, arguments: str) -> str:
        try:
            return self.run(self.arguments.model_validate_json(arguments or "{}"))
        except ValidationError as failure:
            return f"Wrong arguments. {faults_of(failure)}"
        except RefusedError as refusal:
            return f"Refused: {refusal}"
