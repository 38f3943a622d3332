"""What the parts of the scheduler share: about the replica, and about one task that it holds."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from sqlalchemy import Connection

from control_plane.executors.base import Executor
from control_plane.models import connection_for
from control_plane.output import OutputFolder
from control_plane.package_index import audit_environment
from control_plane.scheduler.graphs import Graphs
from control_plane.settings import Settings
from control_plane.store.leases import Holder, Lease
from control_plane.store.schema import Record
from stage_runner.contracts.models import REPLAY
from stage_runner.contracts.source import CREDENTIALS_VARIABLE, KNOWN_HOSTS_VARIABLE, GitAddress
from stage_runner.contracts.stage import TrustClass
from stage_runner.contracts.task import TaskSpec


@dataclass
class Replica:
    settings: Settings  # replaced whenever the stored configuration is read
    holder: Holder
    executor: Executor
    graphs: Graphs
    output: OutputFolder


class HeldTask:
    def __init__(self, replica: Replica, lease: Lease, row: Record) -> None:
        self.replica = replica
        self.lease = lease
        self.id = lease.task_id
        self.spec = TaskSpec.model_validate(row.spec)
        self.folder = replica.output.task(row.folder)
        self._url_credentials: str | None = row.credentials
        self._clock = (row.elapsed_seconds, time.monotonic())

    @property
    def elapsed(self) -> float:
        stored, when = self._clock
        return float(stored) + time.monotonic() - when

    @contextmanager
    def write(self) -> Iterator[Connection]:
        with self.replica.holder.fenced(self.lease) as (connection, elapsed):
            self._clock = (elapsed, time.monotonic())
            yield connection

    def secrets(self, trust: TrustClass) -> dict[str, str]:
        settings = self.replica.settings
        if trust == "think" and self.spec.model and not self.spec.model.startswith(REPLAY):
            return connection_for(settings, self.spec.model).environment
        if trust != "fetch":
            return {}
        credentials = {host.lower(): secret.get_secret_value() for host, secret in settings.git_credentials.items()}
        if self._url_credentials and (address := GitAddress.parse(self.spec.code_url)):
            credentials[address.authority] = self._url_credentials
        secrets = {CREDENTIALS_VARIABLE: json.dumps(credentials)} if credentials else {}
        addresses = {"HARROW_CVE_URL": settings.cve_url, "HARROW_PATCH_URL": settings.patch_url}
        addresses["HARROW_DEBIAN_SOURCES"] = settings.debian_sources
        secrets |= {name: address for name, address in addresses.items() if address}
        if self.spec.kind == "audit":
            secrets |= audit_environment()
        with suppress(OSError):
            known_hosts = settings.git_known_hosts.read_text(errors="replace")
            if len(known_hosts) < 100_000:  # the kernel refuses a variable past 128 KiB
                secrets[KNOWN_HOSTS_VARIABLE] = known_hosts
        return secrets
