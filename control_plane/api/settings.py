"""What the operator decides about the API. None of it can be changed through the API."""

from pydantic import Field, SecretStr
from pydantic_settings import BaseSettings, SettingsConfigDict

from control_plane.settings import UserPath


class ApiSettings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="HARROW_", env_ignore_empty=True)

    token: SecretStr | None = None
    allowed_hosts: list[str] = []  # on private or loopback addresses, as host or host:port
    allowed_paths: list[UserPath] = []
    allowed_images: list[str] = []  # a name that ends in * allows all that start so
    max_upload_mb: int = Field(default=512, ge=1)
    max_stored_uploads_mb: int = Field(default=8192, ge=1)
    max_queued_tasks: int = Field(default=10_000, ge=1)
    max_event_streams: int = Field(default=200, ge=1)
