"""The kernel's CVE records, OSV's and cgit's patches on a loopback port, in their published formats."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

STABLE = "https://git.kernel.org/pub/scm/linux/kernel/git/stable/linux.git"
INTRODUCED = "1" * 40


class CveServer(ThreadingHTTPServer):
    """`with CveServer() as server: server.publish(...)`, with `server.environment` set for the code under test."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.pages = {}  # by path: bytes, or a list of (status, headers, bytes) that is used up but for its last
        self.asked = []
        threading.Thread(target=self.serve_forever, kwargs={"poll_interval": 0.02}, daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    @property
    def environment(self):
        return {
            "HARROW_CVE_URL": self.url + "/published/{year}/{id}.json",
            "HARROW_PATCH_URL": self.url + "/patch/?id={commit}",
        }

    def record_path(self, cve, suffix="json"):
        return f"/published/{cve.split('-')[1]}/{cve}.{suffix}"

    def publish(self, cve, diffs, subject="demo: check the length"):
        """`diffs` maps each release to its fix's diff, oldest first. The last is mainline's. Gives their commits."""
        commits = {release: hashlib.sha1(f"{cve} {release}".encode()).hexdigest() for release in diffs}
        *stable, mainline = commits
        for release, commit in commits.items():
            body = f"[ Upstream commit {commits[mainline]} ]\n\n" if release in stable else ""
            self.add_commit(commit, subject, diffs[release], body)
        self.pages[self.record_path(cve)] = json.dumps(cve_record(cve, commits, subject)).encode()
        self.pages[f"/v1/vulns/{cve}"] = json.dumps(osv_record(cve, commits, subject)).encode()
        return commits

    def add_commit(self, commit, subject, diff, body=""):
        heading = "" if diff.startswith("diff --git ") else "diff --git {} {}\n".format(*diff.split()[1:4:2])
        self.pages[f"/patch/?id={commit}"] = (
            f"From {commit} Mon Sep 17 00:00:00 2001\nFrom: Tests <tests@example.invalid>\n"
            f"Date: Wed, 7 Feb 2024 18:49:51 +0100\nSubject: {subject}\n\n{body}Why.\n---\n\n"
            f"{heading}{diff}-- \ncgit 1.2.3-korg\n\n"
        ).encode()


def cve_record(cve, commits, subject="demo: check the length"):
    *stable, mainline = commits
    in_git = [
        {"version": INTRODUCED, "lessThan": commit, "status": "affected", "versionType": "git"}
        for commit in commits.values()
    ]
    unaffected = {"status": "unaffected", "versionType": "semver"}
    in_releases = [
        {"version": "4.1", "status": "affected"},
        {"version": "0", "lessThan": "4.1", **unaffected},
        *({"version": each, "lessThanOrEqual": each.rpartition(".")[0] + ".*", **unaffected} for each in stable),
        {"version": mainline, "lessThanOrEqual": "*", **unaffected, "versionType": "original_commit_for_fix"},
    ]
    linux = {"product": "Linux", "vendor": "Linux", "repo": STABLE, "programFiles": ["lib/demo.c"]}
    container = {
        "title": subject,
        "descriptions": [{"lang": "en", "value": f"{subject}\n\nWhy."}],
        "affected": [
            {**linux, "defaultStatus": "unaffected", "versions": in_git},
            {**linux, "defaultStatus": "affected", "versions": in_releases},
        ],
        "references": [{"url": f"https://git.kernel.org/stable/c/{commit}"} for commit in commits.values()],
    }
    return {"cveMetadata": {"cveID": cve, "state": "PUBLISHED"}, "containers": {"cna": container}}


def osv_record(cve, commits, subject="demo: check the length"):
    """OSV leaves the mainline release out of its ranges."""
    in_git = [
        {"type": "GIT", "repo": STABLE, "events": [{"introduced": INTRODUCED}, {"fixed": commit}]}
        for commit in commits.values()
    ]
    in_releases = [
        {"type": "ECOSYSTEM", "events": [{"introduced": "0"}, {"fixed": release}]} for release in list(commits)[:-1]
    ]
    return {
        "id": cve,
        "summary": subject,
        "affected": [{"ranges": in_git}, {"package": {"ecosystem": "Linux", "name": "Kernel"}, "ranges": in_releases}],
        "references": [{"type": "WEB", "url": f"https://git.kernel.org/stable/c/{each}"} for each in commits.values()],
    }


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        page = self.server.pages.get(self.path, [(404, {}, b"")])
        status, headers, body = (200, {}, page) if isinstance(page, bytes) else page.pop(0) if page[1:] else page[0]
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
