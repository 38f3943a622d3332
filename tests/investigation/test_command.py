"""The real command and sandbox, from an audit to a conversation about it."""

import json
import os
import subprocess
from pathlib import Path
from textwrap import dedent
from types import SimpleNamespace

import pytest

from tests.api.conftest import new_api  # noqa: F401
from tests.control.conftest import new_plane, own_environment, small_plane  # noqa: F401
from tests.investigation.audited import ADVISORY, CONFIGURED, INKWELL, LOOKUP, PATCHED
from tests.investigation.test_agent import HOLDS
from tests.support.audits import Index, advisory_zip, record
from tests.support.command import HARROW, run_harrow
from tests.support.model_server import KEY, ModelServer
from tests.support.scripting import scripted
from tests.support.tasks import write_files

SITE = {"file": "source/app.py", "line": 10, "quote": LOOKUP}
SETTING = {"file": "source/settings.ini", "line": 2, "quote": "style = fancy"}
SCRIPTS = {
    "judge_reachability": {"verdict": "reachable", "sites": [SITE | {"names": ["fancy"], "limited_at": [SETTING]}]},
    "check_evidence": HOLDS,
}


@pytest.fixture(scope="module")
def audit(tmp_path_factory):
    base = tmp_path_factory.mktemp("asked")
    files = {name: dedent(text) for name, text in CONFIGURED.items()}
    write_files(base / "shop", files | {"requirements.txt": "inkwell==1.0\n"})
    advisories = advisory_zip(base / "osv.zip", [record(ADVISORY, "inkwell", details="`expand` leaks data.")])
    with Index() as index, ModelServer(**SCRIPTS) as server:
        for version, text in {"1.0": INKWELL, "1.1": PATCHED}.items():
            index.publish("inkwell", version, {"inkwell/__init__.py": text})
        command = ["audit", base / "shop", "--advisories", advisories]
        runs = [run_harrow(base / "home", *command, HARROW_PACKAGE_INDEX=index.url, **server.environment) for _ in "12"]
    return SimpleNamespace(home=base / "home", runs=runs, requests=server.requests, job=runs[0][1])


def test_an_audit_reports_what_the_agent_settled_and_the_next_one_reuses_it(audit):
    for status, job in audit.runs:
        (finding,) = job["result"]["findings"]
        assert (status, finding["verdict"], finding["decided_by"]) == (1, "reachable", "model")
        assert (
            json.loads(Path(job["output_dir"], "audit/openvex.json").read_text())["statements"][0]["status"]
            == "affected"
        )
    assert [request.skill for request in audit.requests] == ["judge_reachability", "check_evidence"]
    assert KEY not in Path(audit.job["output_dir"], "transcript.jsonl").read_text()


def test_a_conversation_remembers_its_turns_changes_nothing_and_replays_with_no_model(audit):
    def files():
        return {path: path.read_bytes() for path in Path(audit.job["output_dir"]).rglob("*") if path.is_file()}

    before = files()
    turns = [{"investigate": [ADVISORY]}, {"answer": "Through fancy.", "evidence": [SETTING]}, {"answer": "Take 1.1."}]
    with ModelServer(review_code=turns, **SCRIPTS) as server:
        talk = subprocess.run(
            [HARROW, "ask", audit.job["job_id"][:6]],
            input="How is it reached?\n\nWhat do I do?\n",
            env={"PATH": os.environ["PATH"], "HARROW_HOME": str(audit.home), **server.environment},
            capture_output=True,
            text=True,
        )
    assert talk.returncode == 1, talk.stderr
    assert all(said in talk.stdout for said in ("Through fancy.", "source/settings.ini:2", "concluded earlier"))
    assert "Take 1.1.\nThis answer cites no code" in talk.stdout
    assert "How is it reached?\nAnswer: Through fancy." in server.asked("review_code")[-1].text
    assert not server.asked("judge_reachability") and files() == before

    first_turn = next(line.split()[1] for line in talk.stderr.splitlines() if line.startswith("Task "))
    status, again = run_harrow(audit.home, "ask", audit.job["job_id"], "--model", f"replay:{first_turn}")
    assert (status, again["result"]["answer"], again["model"]["tokens"]) == (1, "Through fancy.", 0)


def test_asking_with_no_model_says_so(audit):
    status, said = run_harrow(audit.home, "ask", audit.job["job_id"], "--goal", "Why?")
    assert status == 2 and "needs a model" in said


def test_the_route_queues_a_question_about_a_task_that_has_ended(new_api, small_plane):  # noqa: F811
    task, question = small_plane.submit(scripted()), {"goal": "Why?", "step_limit": 5}
    assert new_api().post(f"/api/task/{task}/ask", json=question).json()["error"]["code"] == "bad_model"
    with ModelServer() as server:
        client = new_api(small_plane.new_service(**dict(type(small_plane.settings)(**server.settings))))
    assert client.post(f"/api/task/{task}/ask", json=question).status_code == 409
    assert client.post("/api/task/ffffffffffff/ask", json=question).status_code == 404
    assert client.post(f"/api/task/{task}/ask", json={"goal": " "}).status_code == 422
    stray = {"kind": "ask", "code_url": str(Path.cwd()), "goal": "Why?"}
    assert client.post("/api/task", json={"jobs": [stray]}).json()["error"]["code"] == "bad_task"

    small_plane.service.stop(task)
    receipt = client.post(f"/api/task/{task[:6]}/ask", json=question).json()
    spec = small_plane.service.get(receipt["job_id"]).spec
    assert (spec.kind, spec.code_url, spec.goal, spec.step_limit) == ("ask", f"task:{task}", "Why?", 5)
