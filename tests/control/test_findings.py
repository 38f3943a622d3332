import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from control_plane.scheduler import webhook
from control_plane.views import FindingFilter, TaskFilter
from stage_runner.contracts.base import ProblemError
from stage_runner.contracts.folder import TaskFolder
from tests.support.scripting import ScriptedExecutor, scripted, write_result
from tests.support.waiting import wait_for


class Fuzzing(ScriptedExecutor):
    """`run` leaves a corpus, constraints, reports and a cache, with links among them."""

    def start(self, launch):
        folder = launch.folder
        if launch.request.stage == "run":
            for path in (folder.corpus("parse") / "seed", folder.constraint_memory, folder.crashes / "bug1" / "input"):
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(launch.request.task_id)
            (folder.corpus("parse") / "link").symlink_to(folder.inputs / "origin.json")
            (folder.corpus("linked")).symlink_to(folder.inputs)
            folder.cache.mkdir(parents=True)
            (folder.cache / "a.o").write_text(launch.request.task_id)
        super().start(launch)


def fuzz(plane, verdict="real_bug", **spec):
    found = [{"id": "bug1", "verdict": verdict, "crash_type": "overflow", "function": "<f>"}] if verdict else []
    return plane.ended(plane.submit(scripted("run-1-0", result={"findings": found}, **spec)))


def repro(plane, outcome):
    spec = scripted(kind="repro", finding="bug1", result={"finding": "bug1", "outcome": outcome, "detail": ""})
    return plane.ended(plane.submit(spec))


def inherited(job):
    earlier = TaskFolder(Path(job.output_dir)).earlier
    return {str(path.relative_to(earlier)): path.read_text() for path in earlier.rglob("*") if not path.is_dir()}


def test_a_finding_is_open_then_fixed_then_regressed_under_one_id(plane):
    plane.replica(executor=Fuzzing())
    first, second = fuzz(plane), fuzz(plane)
    (finding,) = plane.service.findings(FindingFilter()).items
    assert (finding.status, finding.first_job_id, finding.last_job_id) == ("open", first.job_id, second.job_id)
    fuzz(plane, verdict=None)
    assert inherited(repro(plane, "crashes_differently")) == {"crashes/bug1/input": second.job_id}
    assert plane.service.finding("bug1").status == "open"
    repro(plane, "fixed")
    assert plane.service.finding("bug1").status == "fixed"
    fuzz(plane)
    assert plane.service.finding("bug1").status == "regressed"


def test_a_dismissal_needs_a_reason_and_outlasts_later_tasks(plane):
    plane.replica(executor=Fuzzing())
    fuzz(plane)
    for reason in (" ", "a\0b"):
        with pytest.raises(ProblemError, match="reason"):
            plane.service.set_finding("bug1", "dismissed", reason)
    plane.service.set_finding("bug1", "dismissed", "Trusted input only.")
    fuzz(plane)
    assert plane.service.findings(FindingFilter(status="dismissed")).items[0].reason == "Trusted input only."
    assert plane.service.set_finding("bug1", "open").status == "open"


def test_a_dismissal_outlasts_a_task_that_takes_the_crash_for_misuse(small_plane):
    small_plane.replica(executor=Fuzzing())
    fuzz(small_plane, "unknown")
    small_plane.service.set_finding("bug1", "dismissed", "Trusted input only.")
    fuzz(small_plane, "false_positive")
    fuzz(small_plane, "unknown")
    assert small_plane.service.finding("bug1").status == "dismissed"


def test_a_proven_bug_keeps_its_report_and_a_false_positive_is_no_finding(small_plane):
    small_plane.replica(executor=Fuzzing())
    fuzz(small_plane, "unknown")
    fuzz(small_plane, "false_positive")
    assert small_plane.service.findings(FindingFilter()).items == []
    proof = fuzz(small_plane)
    fuzz(small_plane, "unknown")
    finding = small_plane.service.finding("bug1")
    assert (finding.verdict, finding.last_job_id) == ("real_bug", proof.job_id)


def test_a_finding_that_its_own_task_takes_back_is_gone(small_plane):
    executor = small_plane.replica(["synthesize-1-0"]).executor
    early, final = ({"findings": [{"id": name, "verdict": "unknown", "crash_type": "x"}]} for name in ("twin", "bug1"))
    job_id = small_plane.submit(scripted("synthesize-1-0", "run-1-0", interim=early, result=final))
    small_plane.running(job_id, "synthesize-1-0")
    assert small_plane.service.finding("twin").status == "open"
    write_result(executor.launches("synthesize-1-0")[0])
    small_plane.ended(job_id)
    assert [finding.id for finding in small_plane.service.findings(FindingFilter()).items] == ["bug1"]


def test_a_later_task_inherits_from_its_own_repository_only_and_through_no_link(plane):
    plane.replica(executor=Fuzzing())
    first = fuzz(plane)
    later = fuzz(plane, verdict=None, code_url="git@example.invalid:owner/lib")
    assert later.started_from == first.job_id
    names = ["corpus/parse/seed", "constraint_memory.json", "crashes/bug1/input"]
    assert inherited(later) == dict.fromkeys(names, first.job_id)
    same_url = fuzz(plane, verdict=None, code_url=later.spec.code_url)
    assert inherited(same_url)["cache/a.o"] == later.job_id
    assert inherited(fuzz(plane, verdict=None, fresh=True)) == {}
    assert inherited(fuzz(plane, verdict=None, code_url="https://example.invalid/other/lib")) == {}


def test_pruning_keeps_open_findings_the_latest_corpus_and_running_tasks(plane):
    plane.replica(executor=Fuzzing(["synthesize-1-0"]), max_running_tasks=9)
    with_bug, superseded, latest = fuzz(plane), fuzz(plane, verdict=None), fuzz(plane, verdict=None)
    stopped, running = (
        plane.submit(scripted("synthesize-1-0"), idempotency_key="k"),
        plane.submit(scripted("synthesize-1-0")),
    )
    for job_id in (stopped, running):
        plane.running(job_id, "synthesize-1-0")
    plane.service.stop(stopped)
    plane.ended(stopped)
    assert plane.service.prune(3600).removed == []
    rehearsal, report = plane.service.prune(0, dry_run=True), plane.service.prune(0)
    assert rehearsal.removed == report.removed == [superseded.job_id, stopped]
    assert report.kept.keys() == {with_bug.job_id, latest.job_id}
    left = plane.service.tasks(TaskFilter()).items
    assert {path.name for path in plane.settings.output.iterdir()} == {
        "_k8s_jobs",
        *(Path(job.output_dir).name for job in left),
    }
    assert {path.name for path in (plane.settings.output / "_k8s_jobs").iterdir()} == {job.job_id for job in left}
    with plane.service.store.read() as connection:
        assert set(connection.exec_driver_sql("SELECT thread_id FROM checkpoints").scalars()) == {running}
    assert plane.submit(scripted(), idempotency_key="k") != stopped
    repro(plane, "fixed")
    assert with_bug.job_id in plane.service.prune(0).removed
    assert plane.service.finding("bug1").status == "fixed"
    assert inherited(fuzz(plane, verdict=None))["crashes/bug1/input"] == with_bug.job_id


@pytest.fixture
def receiver():
    """Refuses the first request, and keeps the rest."""
    bodies = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            bodies.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(204 if len(bodies) > 1 else 503)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/hook", bodies
        server.shutdown()


def test_the_webhook_hears_of_new_and_regressed_bugs_once_and_is_retried(plane, receiver, monkeypatch):
    url, bodies = receiver
    monkeypatch.setattr(webhook, "FIRST_RETRY_SECONDS", 0)
    monkeypatch.setattr("control_plane.scheduler.loop.WEBHOOK_SECONDS", 0.05)
    plane.service.update_config(lambda _: {"webhook_url": url})
    replica = plane.replica(executor=Fuzzing())
    fuzz(plane)
    wait_for(lambda: len(bodies) == 2)
    fuzz(plane)
    repro(plane, "fixed")
    fuzz(plane)
    replica.close()
    assert [body["event"] for body in bodies] == ["finding.new", "finding.new", "finding.regressed"]
    assert (bodies[0]["finding"]["function"], "<" in bodies[0]["text"]) == ("<f>", False)
