import pytest

from control_plane.store import tasks
from control_plane.views import Progress
from stage_runner.contracts.summary import FuzzResult
from tests.control.conftest import database_url  # noqa: F401
from tests.support.scripting import scripted


@pytest.fixture
def plane(new_plane, database_url):  # noqa: F811
    return new_plane(database_url)


@pytest.fixture
def api(new_api, plane):
    return new_api(plane.service)


def repositories(api, route, **query):
    return [item["repository"] for item in api.get(f"/api/{route}", params=query).json()["items"]]


def test_tasks_are_found_by_part_of_the_repository_or_the_start_of_an_id(api, plane):
    ids = [plane.submit(scripted(repository=name)) for name in ("org/LibPNG", "org/100%_c", "png-tools")]
    batch = plane.submit(scripted(repository="one"), scripted(repository="two"))
    assert repositories(api, "tasks", search=" png ") == ["png-tools", "org/LibPNG"]
    assert repositories(api, "tasks", search="%") == repositories(api, "tasks", search="_") == ["org/100%_c"]
    assert repositories(api, "tasks", search=ids[0][:8].upper()) == ["org/LibPNG"]
    assert repositories(api, "tasks", search=batch) == ["two", "one"]
    assert repositories(api, "tasks", search="png", status="error") == []
    cursor = api.get("/api/tasks", params={"search": "png", "limit": 1}).json()["next_cursor"]
    assert repositories(api, "tasks", search="png", cursor=cursor) == ["org/LibPNG"]


def test_a_bug_that_two_forks_share_is_dismissed_only_in_the_one_named(api, plane):
    plane.replica()
    found = {"id": "bug1", "verdict": "real_bug", "crash_type": "overflow", "function": "read_Quoted"}
    for fork in ("first", "second"):
        result = FuzzResult(findings=[found]).model_dump(mode="json")
        plane.ended(plane.submit(scripted("run-1-0", result=result, repository=fork)))
    api.patch("/api/findings/bug1?repository=first", json={"status": "dismissed", "reason": "Known."})
    assert repositories(api, "findings", status="unresolved") == ["second"]
    assert repositories(api, "findings", search="quoted") == ["second", "first"]
    assert repositories(api, "findings", search="verdict") == []
    assert api.get("/api/findings/bug1?repository=third").status_code == 404


def test_the_speed_counts_only_tasks_that_are_being_driven_and_tokens_count_all(api, plane):
    ids = [plane.submit(scripted()) for _ in range(3)]
    common = {"progress": Progress(executions_per_second=100).model_dump(), "tokens_used": 7}
    with plane.service.store.write() as connection:
        tasks.update(connection, ids[0], status="running", holder="elsewhere/1/a", expires_at=2**40, **common)
        tasks.update(connection, ids[1], status="running", holder="elsewhere/1/a", expires_at=0, **common)
        tasks.update(connection, ids[2], status="stopped", **common)
    system = api.get("/api/system").json()
    assert (system["executions_per_second"], system["tokens_used"]) == (100, 21)


def test_a_refusal_at_submission_names_the_job_and_its_field(api):
    jobs = [{"code_url": "https://example.invalid/a.git"}, {"code_url": "upload:gone"}]
    assert [fault["field"] for fault in api.post("/api/task", json={"jobs": jobs}).json()["faults"]] == [
        "jobs.1.code_url"
    ]
