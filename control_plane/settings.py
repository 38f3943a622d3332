"""Settings: `HARROW_*` variables, a few of which can be overridden at run time through the database."""

import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import platformdirs
from pydantic import AfterValidator, BaseModel, Field, HttpUrl, SecretStr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict, SettingsError

from stage_runner.contracts.base import Model, ProblemError
from stage_runner.contracts.models import PromptVariant, Temperature, TokenLimit
from stage_runner.contracts.task import Budget, TaskSpec

S = TypeVar("S", bound=BaseSettings)

UserPath = Annotated[Path, AfterValidator(lambda path: path.expanduser().absolute())]
RunningTasks = Annotated[int, Field(ge=0, le=100_000)]
Price = Annotated[float, Field(ge=0, le=100_000)]  # US dollars for a million tokens
KeepDays = Annotated[float, Field(ge=0, le=36_500)]


def _without_secrets(url: HttpUrl) -> HttpUrl:
    if url.username or url.password or url.query or url.fragment:
        raise ValueError("the address is shown to others, so it takes no credentials and no query")
    return url


def _a_command(line: str) -> str:
    if not shlex.split(line):
        raise ValueError("it names no command")
    return line.strip()


ModelAddress = Annotated[HttpUrl, AfterValidator(_without_secrets)]


class Budgets(Model):
    """For jobs that come through the API and leave them out."""

    total_time_budget: Budget = TaskSpec.model_fields["total_time_budget"].default
    run_time_budget: Budget = 0
    fuzz_cpu_budget: Budget = 0


class RuntimeSettings(BaseModel):
    """What may change while replicas run. The stored configuration overrides the environment."""

    max_running_tasks: RunningTasks = 2
    keep_days: KeepDays = 0  # 0 keeps finished tasks for ever
    webhook_url: HttpUrl | None = None
    # By host, or host:port: a token, "user:password", or the text of an SSH private key.
    git_credentials: dict[str, SecretStr] = {}
    default_budgets: Budgets = Budgets()
    model: str | None = None
    model_base_url: ModelAddress | None = None
    model_api_key: SecretStr | None = None
    model_temperature: Temperature | None = None
    model_prompt: PromptVariant = "concise"
    model_token_limit: TokenLimit = 500_000  # for each task; 0 is unlimited
    model_input_price: Price | None = None
    model_output_price: Price | None = None


class Settings(BaseSettings, RuntimeSettings):
    model_config = SettingsConfigDict(env_prefix="HARROW_", env_ignore_empty=True)

    home: UserPath = Field(default_factory=lambda: platformdirs.user_data_path("harrow"))
    database_url: SecretStr | None = None
    output_dir: UserPath | None = None
    executor: Literal["local", "kubernetes"] = "local"
    lease_seconds: float = Field(default=15, ge=1)
    git_known_hosts: UserPath = Field(default=Path("~/.ssh/known_hosts"))
    max_source_mb: int = Field(default=2048, ge=1)
    max_source_files: int = Field(default=500_000, ge=1)

    stage_cores: int | None = Field(default=None, ge=1)
    stage_memory_mb: int | None = Field(default=None, ge=64)
    stage_processes: int = Field(default=1024, ge=8)
    stage_log_mb: float = Field(default=16, gt=0)
    stage_grace_seconds: float = Field(default=30, ge=0)
    stage_retries: int = Field(default=2, ge=0)
    task_disk_mb: int = Field(default=20_480, ge=1)

    # A command to run, so only the environment can set it.
    model_agent: Annotated[str, AfterValidator(_a_command)] | None = None
    model_stream: bool = True
    model_tools: bool = True
    model_idle_seconds: float = Field(default=600, gt=0, le=86_400)
    model_context_tokens: int = Field(default=24_000, ge=100)
    model_answer_tokens: int = Field(default=16_000, ge=16)
    model_parallel: int = Field(default=4, ge=1, le=64)

    debian_sources: str | None = None  # apt entries, apart by commas, in place of deb.debian.org
    cve_url: str | None = None
    patch_url: str | None = None

    no_sandbox: bool = False
    sandbox_paths: list[UserPath] = []

    @property
    def output(self) -> Path:
        return self.output_dir or self.home / "output"

    @property
    def database(self) -> str:
        return self.database_url.get_secret_value() if self.database_url else f"sqlite:///{self.home / 'harrow.db'}"

    def private_folder_in(self, shown: Path) -> Path | None:
        """What a stage must not see, and would if it were shown this folder."""
        private = (Path.home(), self.home, self.output)
        return next((each for each in private if each.resolve().is_relative_to(shown.resolve())), None)

    def overridden(self, stored: Mapping[str, Any]) -> "Settings":
        runtime = RuntimeSettings.model_validate(stored)
        changes = {name: getattr(runtime, name) for name in runtime.model_fields_set}
        # Credentials are overridden host by host, and an empty one removes its host.
        credentials = self.git_credentials | runtime.git_credentials
        changes["git_credentials"] = {host: secret for host, secret in credentials.items() if secret}
        return self.model_copy(update=changes)


def load_settings(*, no_sandbox: bool = False) -> Settings:
    """Without the option, HARROW_NO_SANDBOX still decides."""
    return from_environment(Settings, no_sandbox=True) if no_sandbox else from_environment(Settings)


def from_environment(kind: type[S], **overrides: Any) -> S:
    try:
        return kind(**overrides)
    except ValidationError as failure:
        prefix = kind.model_config["env_prefix"]
        faults = "; ".join(f"{prefix}{str(fault['loc'][0]).upper()}: {fault['msg']}" for fault in failure.errors())
        raise ProblemError("bad_setting", faults, "Correct or unset the variable.") from None
    except SettingsError as failure:
        raise ProblemError("bad_setting", str(failure), "Write lists and tables as JSON.") from None
