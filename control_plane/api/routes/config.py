"""Settings that may change at run time. Secrets go in and never come out."""

from typing import Annotated, Any

from fastapi import APIRouter
from pydantic import AfterValidator, Field, HttpUrl, StringConstraints

from control_plane.api.admission import admit_webhook, origin_of
from control_plane.api.installation import Here
from control_plane.api.schemas import RequestBody
from control_plane.models import check_connection
from control_plane.settings import Budgets, KeepDays, ModelAddress, Price, RunningTasks, Settings
from stage_runner.contracts.base import Line, Model, ProblemError, Script
from stage_runner.contracts.models import ModelCheck, ModelName, PromptVariant, Temperature, TokenLimit

router = APIRouter(tags=["system"])

MAX_GIT_HOSTS = 100

Host = Annotated[
    str,
    StringConstraints(max_length=260, pattern=r"^([A-Za-z0-9_.-]+|\[[0-9A-Fa-f:.]+\])(:[0-9]{1,5})?$"),
    AfterValidator(str.lower),
]
WriteOnly = Field(json_schema_extra={"writeOnly": True})


class Config(Model):
    max_running_tasks: int
    keep_days: float
    default_budgets: Budgets
    webhook_origin: str | None  # the rest of a webhook's URL is its secret
    git_credential_hosts: list[str]
    model: str | None
    model_base_url: str | None
    model_api_key_set: bool
    model_temperature: float | None
    model_prompt: PromptVariant
    model_token_limit: int
    model_input_price: float | None  # US dollars for a million tokens
    model_output_price: float | None


class ConfigChange(RequestBody):
    """What is left out stays. Null clears an address, a secret, the model or a price, and resets the rest."""

    max_running_tasks: RunningTasks | None = None
    keep_days: KeepDays | None = None
    default_budgets: Budgets | None = None
    webhook_url: Annotated[HttpUrl | None, WriteOnly] = None
    git_credentials: Annotated[dict[Host, Script | None], WriteOnly] = {}
    model: ModelName | None = None
    model_base_url: ModelAddress | None = None
    model_api_key: Annotated[Line | None, WriteOnly] = None
    model_temperature: Temperature | None = None
    model_prompt: PromptVariant | None = None
    model_token_limit: TokenLimit | None = None
    model_input_price: Price | None = None
    model_output_price: Price | None = None


@router.get("/config")
def get_config(here: Here) -> Config:
    return _view(here.settings())


@router.put("/config")
def change_config(here: Here, change: ConfigChange) -> Config:
    """Merges. A new `model_base_url` clears the key, unless a key comes with it."""
    if change.webhook_url:
        admit_webhook(change.webhook_url, here.rules)
    environment = here.service.settings
    stored = here.service.update_config(lambda before: merge(before, change, environment))
    return _view(environment.overridden(stored))


@router.post("/config/model/test")
def check_model(here: Here) -> ModelCheck:
    """Sends one short request, which holds nothing of any task, to the model that the stored settings name."""
    return check_connection(here.settings())


def merge(stored: dict[str, Any], change: ConfigChange, environment: Settings) -> dict[str, Any]:
    before, given = environment.overridden(stored), change.model_dump(mode="json", exclude_unset=True)
    if change.model_base_url == before.model_base_url:
        given.pop("model_base_url", None)
    merged = stored | given
    if change.default_budgets:
        merged["default_budgets"] = before.default_budgets.model_dump() | given["default_budgets"]
    for name in ("max_running_tasks", "keep_days", "default_budgets", "model_prompt", "model_token_limit"):
        if name in merged and merged[name] is None:
            del merged[name]

    # An empty credential hides the one that the environment has for that host.
    credentials = stored.get("git_credentials", {}) | {
        host: (secret or "").strip() for host, secret in change.git_credentials.items()
    }
    merged["git_credentials"] = {
        host: secret for host, secret in credentials.items() if secret or host in environment.git_credentials
    }
    if len(merged["git_credentials"]) > MAX_GIT_HOSTS:
        raise ProblemError("bad_config", f"At most {MAX_GIT_HOSTS} hosts can have credentials.")

    # A key is only ever sent to the address that it was set for, even if the environment later names another.
    if change.model_api_key:
        merged["model_api_key"] = change.model_api_key.strip()
        merged.setdefault("model_base_url", before.model_base_url and str(before.model_base_url))
    elif "model_base_url" in given:
        merged["model_api_key"] = None
    return merged


def _view(settings: Settings) -> Config:
    return Config(
        max_running_tasks=settings.max_running_tasks,
        keep_days=settings.keep_days,
        default_budgets=settings.default_budgets,
        webhook_origin=origin_of(settings.webhook_url) if settings.webhook_url else None,
        git_credential_hosts=sorted(settings.git_credentials),
        model=settings.model,
        model_base_url=str(settings.model_base_url) if settings.model_base_url else None,
        model_api_key_set=bool(settings.model_api_key),
        model_temperature=settings.model_temperature,
        model_prompt=settings.model_prompt,
        model_token_limit=settings.model_token_limit,
        model_input_price=settings.model_input_price,
        model_output_price=settings.model_output_price,
    )
