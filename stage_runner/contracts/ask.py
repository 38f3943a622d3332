"""The stage that puts other stages' questions to a model."""

from stage_runner.contracts.declaration import Stage
from stage_runner.contracts.models import AskOutput, AskParams

ASK = Stage("ask", AskParams, AskOutput, "think")
