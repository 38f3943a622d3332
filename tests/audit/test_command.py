"""`harrow audit` with real stages in their sandboxes, and the settings that reach them."""

import json
import os
import ssl
import subprocess
import sys

import pytest

from control_plane import package_index
from tests.api.conftest import TOKEN, api, new_api, new_plane, small_plane  # noqa: F401
from tests.support.audits import APP, Index, advisory_zip
from tests.support.tasks import write_files


@pytest.fixture
def harrow(index, tmp_path):
    def run(*arguments, **variables):
        command = [sys.executable, "-m", "control_plane.cli", *arguments]
        environment = os.environ | {"HARROW_HOME": str(tmp_path / "home"), **variables}
        return subprocess.run(command, env=environment, capture_output=True, text=True, cwd=tmp_path)

    write_files(tmp_path / "shop", APP)
    return run


def test_a_reachable_vulnerability_exits_with_1_and_a_second_audit_downloads_nothing(harrow, index, tmp_path):
    advisory_zip(tmp_path / "all.zip", index.publish_examples())
    first = harrow("audit", "shop", "--advisories", "all.zip")
    assert first.returncode == 1, first.stderr
    for expected in ("1 reachable, 1 unknown, 1 unreachable", "app.py:7", "Assumed quill 1.0", "as of 2024-05-01"):
        assert expected in first.stdout

    index.requests.clear()
    write_files(tmp_path / "shop", {"app.py": "import scroll\nscroll.safe_load('')"})
    second = harrow("audit", "shop", "--advisories", "all.zip", "--json")
    assert second.returncode == 0, second.stderr
    assert {each["verdict"] for each in json.loads(second.stdout)["result"]["findings"]} == {"unreachable"}
    assert not index.requests
    assert not index.osv.requests
    assert sorted(path.name for path in (tmp_path / "shop").iterdir()) == sorted(APP)


def test_pips_index_and_certificate_are_used_and_a_refusing_osv_exits_with_3(harrow, index, tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    request = ["openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=index", "-keyout", key]
    subprocess.run(
        [*request, "-addext", "subjectAltName=IP:127.0.0.1", "-out", certificate], check=True, capture_output=True
    )
    (tls := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(certificate, key)
    index.osv.failures = [403]
    with Index(tls=tls) as private:
        private.publish_examples()
        (tmp_path / "pip.conf").write_text(
            f"[install]\nindex-url = {private.url}\nextra-index-url = {private.url}\ncert = {certificate}"
        )
        unset = dict.fromkeys(
            ["HARROW_PACKAGE_INDEX", *(name for name in os.environ if name.startswith(("PIP_", "UV_")))], ""
        )
        done = harrow("audit", "shop", "--json", **unset | {"PIP_CONFIG_FILE": str(tmp_path / "pip.conf")})
    job = json.loads(done.stdout)
    assert (done.returncode, job["error"]["code"], job["result"]) == (3, "advisories_unavailable", None)
    assert "/files/scroll-1.0-py3-none-any.whl" in private.requests


def test_a_missing_zip_is_wrong_input(harrow):
    done = harrow("audit", "shop", "--advisories", "gone.zip")
    assert (done.returncode, "gone.zip" in done.stderr) == (2, True)


def test_the_api_takes_an_uploaded_zip_and_no_path_of_the_servers(api, index, tmp_path):  # noqa: F811
    def submit(advisories):
        return api.post("/api/task", json={"jobs": [{"kind": "audit", "code_url": upload, "advisories": advisories}]})

    path = advisory_zip(tmp_path / "all.zip", index.publish_examples())
    upload = api.post("/api/uploads", content=path.read_bytes()).json()["code_url"]
    job = api.get(f"/api/task/{submit(upload).json()['job_id']}").json()
    assert api.get(f"/api/task/{job['job_id']}/artifacts/inputs/advisories.zip").content == path.read_bytes()
    assert submit(str(path)).is_client_error


def test_variables_come_before_pips_file_and_netrc_gives_the_login(monkeypatch, tmp_path):
    for name in list(os.environ):
        if name.startswith(("PIP_", "UV_", "HARROW_")):
            monkeypatch.delenv(name)
    write_files(tmp_path, {"pip.conf": "[install]\nindex-url = https://a.invalid\nextra-index-url = https://b.invalid"})
    write_files(tmp_path, {"netrc": "machine c.invalid login me password p@ss"})
    for name, value in {"PIP_CONFIG_FILE": tmp_path / "pip.conf", "NETRC": tmp_path / "netrc"}.items():
        monkeypatch.setenv(name, str(value))
    assert package_index.index_urls() == ["https://b.invalid", "https://a.invalid"]
    monkeypatch.setenv("UV_DEFAULT_INDEX", "mine=https://c.invalid")
    assert "https://me:p%40ss@c.invalid" in package_index.audit_environment()["HARROW_PACKAGE_INDEXES"]
