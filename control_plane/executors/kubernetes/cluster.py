"""The calls that Harrow makes to the Kubernetes API, as plain JSON.

The client's generated API classes cost over a second and 90 MB to import, so only its transport and its
credential handling are used.
"""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal

import urllib3
from kubernetes import client, config

from stage_runner.contracts.base import ProblemError

Json = dict[str, Any]
Kind = Literal["jobs", "pods", "events", "secrets", "services"]

CONNECT_SECONDS = 3
REPLY_SECONDS = 10
PAGE = 500


class ClusterError(Exception):
    """`status` is the HTTP status, or 0 if the API server did not answer."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Cluster:
    def __init__(self, namespace: str) -> None:
        self.namespace = namespace
        configuration = client.Configuration()
        try:
            if "KUBERNETES_SERVICE_HOST" in os.environ:
                config.load_incluster_config(client_configuration=configuration)
            else:
                config.load_kube_config(os.environ.get("KUBECONFIG"), client_configuration=configuration)
        except config.ConfigException as error:
            raise ProblemError(
                "cluster_not_configured",
                f"No Kubernetes credentials were found: {error}",
                "Run Harrow inside the cluster, or set KUBECONFIG.",
            ) from error
        configuration.retries = 1
        # Each running stage holds a connection for its log.
        configuration.connection_pool_maxsize = 256
        self._client = client.ApiClient(configuration)

    def create(self, kind: Kind, manifest: Json) -> Json:
        return self._json("POST", kind, body=manifest)

    def get(self, kind: Kind, name: str) -> Json:
        return self._json("GET", kind, name)

    def patch(self, kind: Kind, name: str, changes: Json) -> Json:
        return self._json("PATCH", kind, name, body=changes)

    def delete_jobs(self, selector: str) -> list[Json]:
        """Returns the Jobs that were still there. Each goes only after its pods; by default they would be orphaned."""
        deleted = self._json("DELETE", "jobs", labelSelector=selector, propagationPolicy="Foreground")
        return deleted["items"] or []

    def list(self, kind: Kind, **query: str) -> tuple[list[Json], str]:
        """The objects, and the resource version that a watch can go on from."""
        items: list[Json] = []
        while True:
            page = self._json("GET", kind, body=None, limit=str(PAGE), **query)
            items += page["items"] or []
            if not page["metadata"].get("continue"):
                return items, page["metadata"]["resourceVersion"]
            query["continue"] = page["metadata"]["continue"]

    def watch(self, kind: Kind, seconds: int, **query: str) -> Iterator[Json]:
        """Events for about `seconds`. The server's time-out does not end a dead connection, so ours does."""
        query |= {"watch": "true", "timeoutSeconds": str(seconds)}
        with self._request("GET", kind, "", query, silence=seconds + CONNECT_SECONDS) as response:
            for line in response:
                yield json.loads(line)

    def log_lines(self, pod: str, silence: float, **query: str) -> Iterator[bytes]:
        with self._request("GET", "pods", f"{pod}/log", query, silence=silence) as response:
            yield from response

    def _json(self, method: str, kind: Kind, name: str = "", *, body: Json | None = None, **query: str) -> Json:
        with self._request(method, kind, name, query, body) as response:
            reply: Json = json.loads(response.data)
            return reply

    @contextmanager
    def _request(
        self,
        method: str,
        kind: Kind,
        name: str,
        query: dict[str, str],
        body: Json | None = None,
        silence: float = REPLY_SECONDS,
    ) -> Iterator[urllib3.HTTPResponse]:
        group = "apis/batch/v1" if kind == "jobs" else "api/v1"
        request = self._client.param_serialize(
            method,
            f"/{group}/namespaces/{self.namespace}/{kind}/{name}".rstrip("/"),
            query_params=list(query.items()),
            header_params={"Content-Type": "application/merge-patch+json" if method == "PATCH" else "application/json"},
            body=body,
            auth_settings=["BearerToken"],
        )
        try:
            response = self._client.call_api(*request, _request_timeout=(CONNECT_SECONDS, silence)).response
            with response:
                if response.status >= 400:
                    is_status = "json" in response.headers.get("Content-Type", "")
                    raise ClusterError(response.status, response.json()["message"] if is_status else response.reason)
                yield response
        except (urllib3.exceptions.HTTPError, client.ApiException, json.JSONDecodeError) as error:
            raise ClusterError(0, f"The Kubernetes API did not answer: {error}") from error
