"""The machine's Chromium, and a server for it to visit."""

import shutil
import socket
from contextlib import contextmanager
from pathlib import Path

import httpx
from playwright.sync_api import sync_playwright

from control_plane.views import ACTIVE
from tests.support.server import Server
from tests.support.waiting import wait_for

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples/inifile"
TOKEN = "the-token-of-the-browser-tests"
DESKTOP, PHONE = {"width": 1440, "height": 900}, {"width": 360, "height": 740}
QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@contextmanager
def chromium():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    assert program, "There is no Chromium on PATH. `scripts/setup --browser` installs it."
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program, args=QUIET) as browser:
        yield browser


class Site:
    """`harrow serve` at an address that outlasts a restart."""

    def __init__(self, home, **variables):
        self.home, self._variables = home, {"HARROW_TOKEN": TOKEN, **variables}
        # Bound but never listening, it keeps other programs off the port while the server is away.
        self._reservation = socket.socket()
        self._reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self._reservation.bind(("127.0.0.1", 0))
        self.start()
        self.url = self._server.url
        self._http = httpx.Client(
            base_url=f"{self.url}/api", headers={"Authorization": f"Bearer {TOKEN}"}, timeout=120, trust_env=False
        )

    def stop(self):
        self._server.close()

    def start(self):
        self._server = Server(self.home, self._reservation.getsockname()[1], **self._variables)

    def close(self):
        self._http.close()
        self.stop()
        self._reservation.close()

    def call(self, method, path, **options):
        reply = self._http.request(method, path, **options)
        assert reply.is_success, reply.text
        return reply.json()

    def upload(self, archive):
        return self.call("POST", "/uploads", params={"filename": archive.name}, content=archive.read_bytes())[
            "code_url"
        ]

    def submit(self, *jobs):
        return self.call("POST", "/task", json={"jobs": jobs})["job_id"]

    def job(self, job_id):
        return self.call("GET", f"/task/{job_id}")

    def ended(self, job_id):
        self._http.get(f"/task/{job_id}/events")  # it ends when the task does
        return wait_for(lambda: (job := self.job(job_id))["status"] not in ACTIVE and job)

    def log(self, job_id, stage):
        return self.home / "output/_k8s_jobs" / job_id / f"stage-{stage}.log"


def archive_of(folder, destination):
    """`destination` is the archive's path, without `.tar.gz`."""
    return Path(shutil.make_archive(str(destination), "gztar", folder.parent, folder.name))


def new_page(browser, site, *, signed_in=True):
    context = browser.new_context(
        base_url=site.url, viewport=DESKTOP, permissions=["clipboard-read", "clipboard-write"]
    )
    if signed_in:
        assert context.request.post("/api/session", headers={"Authorization": f"Bearer {TOKEN}"}).ok
    return context.new_page()
