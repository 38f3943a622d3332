"""How the operator configures stage pods."""

from pathlib import Path
from typing import Literal

from pydantic import Field, JsonValue
from pydantic_settings import BaseSettings, SettingsConfigDict

OWN_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")


class KubernetesSettings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="HARROW_K8S_")

    namespace: str = Field(
        default_factory=lambda: OWN_NAMESPACE.read_text().strip() if OWN_NAMESPACE.exists() else "harrow"
    )
    image: str = "harrow"
    image_pull_policy: Literal["Always", "IfNotPresent", "Never"] = "IfNotPresent"
    service_account: str = "stage"
    # The claim that the control plane has mounted at its output folder.
    volume_claim: str = "output"
    # The control plane's own Service, which the isolation canary tries to reach.
    service: str = "control-plane"
    allow_unenforced_network_policy: bool = False
    model_secret: str = "stage-model-key"
    git_secret: str = "stage-git-credentials"
    user: int = Field(default=10001, gt=0)
    # Requests as a share of the limits. Below 1, stages are packed closer and slow each other down.
    cpu_request_share: float = Field(default=1, gt=0, le=1)
    memory_request_share: float = Field(default=0.5, gt=0, le=1)
    scratch_mb: int = Field(default=4096, gt=0)
    node_selector: dict[str, str] = {}
    tolerations: list[dict[str, JsonValue]] = []
    runtime_class: str | None = None
    # How long a Job may wait for quota, a node and its image.
    start_seconds: float = Field(default=600, gt=0)
    list_seconds: int = Field(default=10, gt=0)
