"""How a stage is declared: its trust class, and the models that it takes and gives."""

from dataclasses import dataclass
from typing import Generic, TypeVar

from stage_runner.contracts.base import Model
from stage_runner.contracts.stage import TrustClass

Params = TypeVar("Params", bound=Model)
Output = TypeVar("Output", bound=Model)


class NoParams(Model):
    pass


@dataclass(frozen=True)
class Stage(Generic[Params, Output]):
    name: str
    params: type[Params]
    output: type[Output]
    trust: TrustClass = "execute"
