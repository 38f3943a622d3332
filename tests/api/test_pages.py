import pytest
from fastapi.testclient import TestClient

from control_plane.api import pages

HTML = {"Accept": "text/html"}


@pytest.fixture
def export(tmp_path, monkeypatch):
    folder = tmp_path / "export"
    for name in ("index.html", "tasks.html", "404.html", "_next/static/a.js"):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(name)
    monkeypatch.setattr(pages, "EXPORT", folder)
    return folder


@pytest.fixture(params=["with the API", "alone"])
def visitor(request, export, new_api):
    return TestClient(pages.pages_alone() if request.param == "alone" else new_api().app, follow_redirects=False)


def test_pages_need_no_token_and_allow_no_inline_script(visitor):
    assert [visitor.get(path).text for path in ("/", "/tasks?search=a.b")] == ["index.html", "tasks.html"]
    headers = visitor.get("/").headers
    assert "script-src 'self';" in headers["Content-Security-Policy"]
    assert "unsafe" not in headers["Content-Security-Policy"]
    assert headers["Cache-Control"] == "no-cache"
    assert "immutable" in visitor.get("/_next/static/a.js").headers["Cache-Control"]


def test_what_is_no_page_is_not_found(visitor, tmp_path):
    (tmp_path / "secret.txt").write_text("secret")
    for path in ("/nothing", "/%2e%2e/secret.txt", "/_next", "/a%00", "/" + "x" * 300):
        reply = visitor.get(path, headers=HTML)
        assert (reply.status_code, reply.text) == (404, "404.html"), path
    assert visitor.post("/tasks").status_code == 404


def test_the_api_keeps_its_own_refusals(export, new_api):
    api = new_api()
    assert api.get("/api/nothing", headers=HTML).json()["error"]["code"] == "not_found"
    assert api.delete("/api/tasks").status_code == 405


def test_a_server_without_the_export_says_how_to_build_it(export, visitor):
    (export / "index.html").unlink()
    assert "make setup" in visitor.get("/").text


def test_a_browser_with_an_expired_link_is_sent_to_the_sign_in_form(api):
    reply = api.get("/signin?ticket=old", headers=HTML)
    assert (reply.headers["Location"], reply.headers.get("Set-Cookie")) == ("./?link=expired", None)
