"""How to reach a model. The control plane hands this to `think` stages in their environment."""

import json
from collections.abc import Mapping

from pydantic import BaseModel, Field, SecretStr

CONNECTION_VARIABLE = "HARROW_MODEL_CONNECTION"
KEY_VARIABLE = "HARROW_MODEL_API_KEY"
# Servers that need no key are given words such as "none", which must stay readable elsewhere in a transcript.
SHORTEST_SECRET = 8
LONGEST_EXPLANATION = 400
NOWHERE_TO_ASK = (
    "A model is named, but none of HARROW_MODEL_BASE_URL, HARROW_MODEL_API_KEY and HARROW_MODEL_AGENT is set."
)


class Connection(BaseModel):
    model: str
    base_url: str | None = None
    api_key: SecretStr | None = Field(default=None, exclude=True)
    agent: str | None = None  # "opencode", "claude" or a command, in place of an endpoint
    stream: bool = True
    tools: bool = True
    idle_seconds: float = 600
    context_tokens: int = 24_000  # the most data that one question is given
    answer_tokens: int = 16_000  # the longest reply, reasoning included
    parallel: int = 4
    # US dollars for a million tokens.
    input_price: float | None = None
    output_price: float | None = None

    @classmethod
    def from_environment(cls, environment: Mapping[str, str]) -> "Connection":
        return cls(**json.loads(environment[CONNECTION_VARIABLE]), api_key=SecretStr(environment.get(KEY_VARIABLE, "")))

    @property
    def environment(self) -> dict[str, str]:
        return {CONNECTION_VARIABLE: self.model_dump_json()} | ({KEY_VARIABLE: self.key} if self.key else {})

    @property
    def key(self) -> str:
        return self.api_key.get_secret_value().strip() if self.api_key else ""

    @property
    def leads_somewhere(self) -> bool:
        """Otherwise the source would go to the default address, which the user never chose."""
        return bool(self.base_url or self.key or self.agent)

    def explain(self, failure: Exception) -> str:
        """One printable line, whatever a server has said."""
        line = " ".join(self.without_key(str(failure)).split())[:LONGEST_EXPLANATION]
        return "".join(filter(str.isprintable, line))

    def without_key(self, text: str) -> str:
        """Servers echo a key in their errors, and a repository may hold it."""
        return text.replace(self.key, "[key]") if len(self.key) >= SHORTEST_SECRET else text
