"""Prometheus metrics."""

import time

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, CollectorRegistry, Gauge, Histogram, ProcessCollector
from prometheus_client.exposition import generate_latest
from starlette.types import ASGIApp, Message, Receive, Scope, Send

CONTENT_TYPE = CONTENT_TYPE_PLAIN_0_0_4


class Metrics:
    def __init__(self) -> None:
        self._registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.tasks = Gauge("harrow_tasks", "Stored tasks", ["status"], registry=registry)
        self.findings = Gauge("harrow_findings", "Findings across tasks", ["status"], registry=registry)
        self.max_running_tasks = Gauge("harrow_max_running_tasks", "The queue's concurrency limit", registry=registry)
        self.volume_free_bytes = Gauge("harrow_volume_free_bytes", "Room on the output volume", registry=registry)
        self.executor_ready = Gauge("harrow_executor_ready", "Whether this replica can run stages", registry=registry)
        self.requests = Histogram(
            "harrow_http_request_seconds", "Time until a reply begins", ["operation", "status"], registry=registry
        )

    def render(self) -> bytes:
        return generate_latest(self._registry)


class TimeRequests:
    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app = app
        self._metrics = metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        began = time.perf_counter()

        async def send_timed(message: Message) -> None:
            if message["type"] == "http.response.start":
                # By route, never by path: a client must not be able to make up labels.
                operation = getattr(scope.get("route"), "name", "none")
                self._metrics.requests.labels(operation, message["status"]).observe(time.perf_counter() - began)
            await send(message)

        await self._app(scope, receive, send_timed)
