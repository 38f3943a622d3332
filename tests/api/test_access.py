import re
import time

import pytest
from fastapi.testclient import TestClient

from control_plane.api.access import LIFETIMES, stored_token
from control_plane.api.schemas import MAX_BODY_MB

OWN_PAGE = {"Sec-Fetch-Site": "same-origin"}


@pytest.fixture
def browser(api):
    return TestClient(api.app, follow_redirects=False)


def ticket(api):
    return api.app.state.installation.access.issue("link")


def test_every_route_under_api_needs_the_token(api, browser):
    paths = api.get("/openapi.json").json()["paths"]
    assert {path for path in paths if not path.startswith("/api/")} == {"/healthz", "/readyz"}
    for path, methods in (paths | {"/api/not-written-yet": ["get"]}).items():
        for method in methods:
            for headers in ({}, {"Authorization": "Bearer wrong"}, {"Authorization": "Bearer é".encode()}):
                reply = browser.request(method, re.sub(r"{\w+}", "x", path), headers=headers, content=b"{")
                assert reply.status_code == (401 if path.startswith("/api/") else 200), (method, path)


def test_the_link_signs_a_browser_in_on_any_replica_until_the_token_changes(api, new_api, browser):
    reply = browser.get("/signin", params={"ticket": ticket(api)})
    assert reply.status_code == 303
    assert re.search("HttpOnly.*SameSite=strict", reply.headers["Set-Cookie"])
    assert TestClient(new_api().app, cookies=browser.cookies).get("/api/tasks").status_code == 200
    assert TestClient(new_api(token="another").app, cookies=browser.cookies).get("/api/tasks").status_code == 401
    assert browser.delete("/api/session", headers=OWN_PAGE).status_code == 204
    assert browser.get("/api/tasks").status_code == 401


def test_an_old_or_altered_ticket_is_refused(api, browser, monkeypatch):
    good = ticket(api)
    for bad in ("", "x", f"9{good}", "é.é"):
        assert browser.get("/signin", params={"ticket": bad}).status_code == 401
    assert browser.get("/api/tasks", headers={"Cookie": f"harrow_session={good}"}).status_code == 401
    later = time.time() + LIFETIMES["link"] + 1
    monkeypatch.setattr(time, "time", lambda: later)
    assert browser.get("/signin", params={"ticket": good}).status_code == 401


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        (OWN_PAGE, 200),
        ({"Origin": "http://testserver"}, 200),
        ({"Sec-Fetch-Site": "same-site"}, 403),
        ({"Origin": "http://testserver:3000"}, 403),
        ({}, 403),
    ],
)
def test_a_session_changes_things_only_from_our_own_pages(api, browser, headers, status):
    browser.post("/api/session", headers=api.headers)
    assert browser.put("/api/config", json={}, headers=headers).status_code == status
    assert browser.post("/api/session", headers=OWN_PAGE).status_code == 401


def test_the_token_is_made_once_and_kept_private(tmp_path):
    assert stored_token(tmp_path / "new") == stored_token(tmp_path / "new") != stored_token(tmp_path / "other")
    assert [(file.name, file.stat().st_mode & 0o777) for file in (tmp_path / "new").iterdir()] == [("token", 0o600)]


@pytest.mark.parametrize("announced", [True, False])
def test_a_large_body_is_refused_whether_or_not_it_gives_its_length(api, announced):
    body = b" " * (MAX_BODY_MB << 20) + b"{}"
    reply = api.put("/api/config", content=body if announced else iter([body]))
    assert (reply.status_code, reply.json()["error"]["code"]) == (413, "too_large")


@pytest.mark.parametrize(
    "body", [b"{", b"[" * 100_000, b"\xff\xfe\xfd", b'{"\\ud800": 1}', b'{"model": "\\ud800"}', b'{"keep_days": NaN}']
)
def test_a_body_that_is_not_sound_json_gets_an_ordinary_refusal(api, body):
    reply = api.put("/api/config", content=body, headers={"Content-Type": "application/json"})
    assert reply.status_code in (400, 422)
    assert reply.json()["error"]["code"] == "bad_request"


def test_json_sent_as_a_form_is_told_what_header_it_lacks(api):
    reply = api.put("/api/config", content=b"{}", headers={"Content-Type": "application/x-www-form-urlencoded"})
    assert "Content-Type: application/json" in reply.json()["error"]["message"]
