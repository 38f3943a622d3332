"""The control plane's own costs. Run from the checkout, one at a time:

python -m benchmarks.scheduling overhead SOURCE   from one stage's result to the next stage's first instruction
python -m benchmarks.scheduling stored            list and get over HTTP, with 100,000 stored tasks
python -m benchmarks.scheduling waiting           one replica's memory and CPU, with 1,000 waiting tasks
"""

import argparse
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path

import sqlalchemy as sa

from benchmarks.tasks import HARROW, served
from control_plane.service import Service
from control_plane.settings import Settings
from control_plane.store import schema
from stage_runner.contracts.stage import StageRecord, StageResult
from stage_runner.contracts.summary import FuzzResult
from stage_runner.contracts.task import TaskSpec
from stage_runner.documents import load
from tests.support.postgres import Postgres
from tests.support.waiting import wait_for

STORED, STAGES_EACH, REQUESTS, WAITING = 100_000, 12, 300, 1000
# The real server and graph, with the Kubernetes client loaded, over stages that never end.
IDLE_HARROW = """
import control_plane.executors.kubernetes.executor
from control_plane.cli.main import main
from control_plane.scheduler import loop
from tests.support.scripting import ScriptedExecutor
loop.executor_for = lambda *_, **__: ScriptedExecutor(held=["plan-1-0"])
main()
"""


def percentiles(seconds: list[float]) -> str:
    ordered = sorted(seconds)
    p95 = ordered[int(0.95 * (len(ordered) - 1) + 0.5)]
    return f"median {statistics.median(ordered) * 1e3:.1f} ms, p95 {p95 * 1e3:.1f} ms, max {ordered[-1] * 1e3:.1f} ms"


def hand_overs(results: list[StageResult]) -> list[tuple[float, str]]:
    """For each stage but the first, the seconds since the latest result before it."""
    ends = [result.started_at + result.wall_seconds for result in results]
    return [
        (result.started_at - max(earlier), result.key)
        for result in results
        if (earlier := [end for end in ends if end <= result.started_at])
    ]


def overhead(options: argparse.Namespace) -> None:
    """A stage's first instruction comes after its sandbox, Python and the contracts have started."""
    command = [*HARROW, "fuzz", options.source, "--fuzz-cpu", "10", "--fresh", "--json"]
    gaps = []
    for _ in range(options.runs):
        began = time.time()
        job = json.loads(subprocess.run(command, capture_output=True).stdout)
        records = Settings().output / "_k8s_jobs" / job["job_id"]
        results = [load(path, StageRecord).result for path in records.glob("*.json")]
        print(f"command to init: {min(result.started_at for result in results) - began:.2f} s")
        gaps += hand_overs(results)
    print(f"{len(gaps)} hand-overs: {percentiles([gap for gap, _ in gaps])} (before {max(gaps)[1]})")


def fill(service: Service) -> list[str]:
    chance = random.Random(0)
    ids = [f"{chance.getrandbits(64):016x}" for _ in range(STORED)]
    common = {
        "kind": "fuzz",
        "spec": TaskSpec(code_url="https://example.invalid/lib.git").model_dump(mode="json"),
        "result": FuzzResult(executions=10**7).model_dump(mode="json"),
        "created_at": time.time(),
    }
    rows = [
        {"id": id_, "folder": id_, "status": "success" if n % 100 else "error", "repository": f"lib{n % 500}", **common}
        for n, id_ in enumerate(ids)
    ]
    stage = {"stage": "run", "shard": 0, "params": {}, "seconds": 1, "cores": 1, "memory_mb": 1, "status": "success"}
    with service.store.write() as connection:
        connection.execute(schema.tasks.insert(), rows)
        for attempt in range(STAGES_EACH):
            values = stage | {"attempt": attempt + 1, "result": {"output": {}, "wall_seconds": 1}}
            constants = [sa.literal(value, schema.stages.c[name].type) for name, value in values.items()]
            each_task = sa.select(schema.tasks.c.id, *constants).order_by(schema.tasks.c.id)
            connection.execute(schema.stages.insert().from_select(["task_id", *values], each_task))
        if not service.store.is_sqlite:
            connection.exec_driver_sql("ANALYZE")  # as autovacuum would have, long before 100,000 tasks
    return ids


def stored(_: argparse.Namespace) -> None:
    with closing(Service(Settings())) as service:
        ids = fill(service)
    chance = random.Random(1)
    routes = {
        "get": lambda: f"/api/task/{chance.choice(ids)}",
        "list, first page": lambda: "/api/tasks",
        "list, any page": lambda: f"/api/tasks?cursor={chance.randrange(100, STORED)}",
        "list by status": lambda: f"/api/tasks?status=error&cursor={chance.randrange(STORED // 2, STORED)}",
        "list by repository": lambda: f"/api/tasks?repository=lib{chance.randrange(500)}&status=success&kind=fuzz",
    }
    with served(HARROW) as (client, server):
        wait_for(lambda: client.get("/readyz").is_success and server.cpu_percent(0.5) < 20)
        for name, route in routes.items():
            times = [client.get(route()).raise_for_status().elapsed.total_seconds() for _ in range(REQUESTS)]
            print(f"{name}: {percentiles(times)}")


def waiting(_: argparse.Namespace) -> None:
    os.environ["HARROW_MAX_RUNNING_TASKS"] = str(WAITING)
    spec = TaskSpec(code_url="https://example.invalid/lib.git", total_time_budget=0)
    stages = schema.stages.c
    in_plan = sa.select(sa.func.count()).where(stages.stage == "plan", stages.status == "running")
    with closing(Service(Settings())) as service, served([sys.executable, "-c", IDLE_HARROW]) as (client, server):
        began = time.monotonic()
        for _batch in range(WAITING // 100):
            service.submit([spec] * 100)
        with service.store.read() as connection:
            while connection.scalar(in_plan) < WAITING:
                connection.rollback()
                time.sleep(1)
        print(f"{WAITING} tasks reached their third stage in {time.monotonic() - began:.0f} s")
        cpu = server.cpu_percent(10)
        peak = next(line for line in Path(f"/proc/{server.pid}/status").read_text().splitlines() if "VmHWM" in line)
        print(f"peak resident memory {int(peak.split()[1]) >> 10} MB, {server.num_threads()} threads, {cpu}% of a core")
        times = [client.get("/api/tasks").raise_for_status().elapsed.total_seconds() for _ in range(100)]
        print(f"list meanwhile: {percentiles(times)}")


def help_seconds() -> list[float]:
    times = []
    for _run in range(20):
        began = time.monotonic()
        subprocess.run([*HARROW, "--help"], capture_output=True, check=True)
        times.append(time.monotonic() - began)
    return times


def main() -> None:
    benchmarks = {"overhead": overhead, "stored": stored, "waiting": waiting}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("benchmark", choices=benchmarks)
    parser.add_argument("source", nargs="?", default="examples/inifile")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--postgres", action="store_true", help="start one, in place of SQLite")
    options = parser.parse_args()
    with ExitStack() as stack:
        for name in [name for name in os.environ if name.startswith("HARROW_")]:
            del os.environ[name]
        os.environ.update(HARROW_HOME=stack.enter_context(tempfile.TemporaryDirectory()))
        if options.postgres:
            os.environ["HARROW_DATABASE_URL"] = stack.enter_context(closing(Postgres(durable=True))).new_database()
        benchmarks[options.benchmark](options)
        print(f"load average {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")


if __name__ == "__main__":
    main()
