"""Asking a model: what a task chooses, what a stage asks, and what it all took."""

from typing import Annotated, Literal

from pydantic import Field, JsonValue, StringConstraints

from stage_runner.contracts.base import Document, Line, Model, Name

PromptVariant = Literal["concise", "few-shot", "step-by-step"]
# It becomes an argument of a coding agent's command, so it cannot look like an option.
ModelName = Annotated[str, StringConstraints(max_length=2048, pattern=r"^[^\x00-\x20\x7f-][^\x00-\x1f\x7f]*$")]
Temperature = Annotated[float, Field(ge=0, le=2, allow_inf_nan=False)]
TokenLimit = Annotated[int, Field(ge=0, le=10**12)]

NO_MODEL = "none"
REPLAY = "replay:"  # followed by a task's id, or the path of a transcript
TRANSCRIPT = "transcript.jsonl"  # in the task's folder; in inputs/, the one to replay
MAX_QUESTIONS = 64


class ModelChoice(Model):
    """Part of a task's spec. What is left out is taken from the settings at submission."""

    model: ModelName | None = None  # after submission, None means that no model is asked
    temperature: Temperature | None = None
    prompt: PromptVariant | None = None
    token_limit: TokenLimit | None = None  # 0 is unlimited


class ModelUsage(Model):
    """Of one stage in its progress, and of the whole task in the job view."""

    name: str = ""
    requests: int = 0
    tokens: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0
    estimated: bool = False  # the back end did not count some of them
    cost: float | None = None  # US dollars; None when no price is known
    stopped: str = ""  # why the task carried on without the model

    def __add__(self, other: "ModelUsage") -> "ModelUsage":
        costs = [cost for cost in (self.cost, other.cost) if cost is not None]
        return ModelUsage(
            name=self.name or other.name,
            requests=self.requests + other.requests,
            tokens=self.tokens + other.tokens,
            prompt_tokens=self.prompt_tokens + other.prompt_tokens,
            completion_tokens=self.completion_tokens + other.completion_tokens,
            estimated=self.estimated or other.estimated,
            cost=sum(costs) if costs else None,
            stopped=self.stopped or other.stopped,
        )


class Consulting(Model):
    """The base of the parameters of a stage that can use a model. The graph fills these in."""

    may_ask: bool = False
    answers: Name | None = None  # the key of the `ask` stage that answered this stage's last questions


class Asking(Model):
    """The base of its output, which is complete even when there are questions: they may never be answered."""

    questions: int = 0


class Question(Model):
    id: Name  # the same in every run on the same source, since a replay finds the answer by it
    skill: Name
    context: dict[Name, str]  # by the sections that the skill names
    folders: list[Line] = Field(default=["source"], max_length=16)  # of the task, that the model's tools may read


class Questions(Document):
    """stages/<the stage that asks>/questions.json"""

    questions: list[Question] = Field(default=[], max_length=MAX_QUESTIONS)


class Proposal(Model):
    question: Name
    skill: Name
    answer: dict[str, JsonValue]


class Proposals(Document):
    """stages/ask-*/proposals.json"""

    proposals: list[Proposal] = []


class AskParams(Model):
    asker: Name  # a stage's key


class AskOutput(Model):
    answered: int = 0
    stopped: str = ""  # why the model should be asked nothing more
    warnings: list[str] = []


class ModelCheck(Model):
    """What a test of the connection found."""

    ok: bool
    model: str | None
    seconds: float = 0
    message: str
