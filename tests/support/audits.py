"""Packages and advisories of our own making, and loopback servers that speak as a package index and as OSV do."""

import hashlib
import io
import json
import tarfile
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from textwrap import dedent

from packaging.utils import canonicalize_name

# `load` is at fault, and 1.1 fixes it.
SCROLL = """
def load(text):
    return _build(text, trusting=True)

def safe_load(text):
    return text.split()

def _build(text, trusting):
    return {%s}
"""
APP = {
    "requirements.txt": "scroll==1.0\nledger\n",
    "app.py": "import ledger\nimport scroll\n\n\ndef main(text):\n    ledger.total([])\n    return scroll.load(text)\n",
}


def zipped(files):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return content.getvalue()


def record(identifier, package, fixed="1.1", details="", introduced="0", **fields):
    events = [{"introduced": introduced}, *([{"fixed": fixed}] if fixed else [])]
    affected = {"package": {"name": package, "ecosystem": "PyPI"}, "ranges": [{"type": "ECOSYSTEM", "events": events}]}
    return {"id": identifier, "modified": "2024-05-01T00:00:00Z", "details": details, "affected": [affected], **fields}


def advisory_zip(path, records):
    path.write_bytes(zipped({f"{each['id']}.json": json.dumps(each) for each in records}))
    return path


class Server:
    """A context manager. Subclasses give `answer(path, body, headers)`: a status, headers and content."""

    def __init__(self, host="127.0.0.1", tls=None):
        self.requests = []
        self.failures = []  # statuses to answer with first
        outer = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                outer.requests.append(self.path)
                status, headers, content = (
                    (outer.failures.pop(0), {"Retry-After": "0"}, b"")
                    if outer.failures
                    else outer.answer(self.path, body, self.headers)
                )
                self.send_response(status)
                for name, value in {**headers, "Content-Length": len(content)}.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(content)

            do_POST = do_GET

            def log_message(self, *_):
                pass

        self._server = type("Listener", (ThreadingHTTPServer,), {"request_queue_size": 64})((host, 0), Handler)
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.address = f"{'https' if tls else 'http'}://{host}:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()


class Index(Server):
    def __init__(self, *, html=False, authorization=None, **options):
        super().__init__(**options)
        self.url = f"{self.address}/simple"
        self.html, self.authorization = html, authorization
        self.files, self.pages = {}, {}

    def publish(self, name, version, files, requires=(), *, source=False, entry_points="", **listing):
        """A wheel, or a source archive. `listing` goes on the index's page: requires_python, yanked."""
        metadata = f"Name: {name}\nVersion: {version}\n" + "".join(f"Requires-Dist: {each}\n" for each in requires)
        files = {path: dedent(text) for path, text in files.items()}
        if source:
            filename, content = f"{name}-{version}.tar.gz", io.BytesIO()
            with tarfile.open(fileobj=content, mode="w:gz") as archive:
                for path, text in {**files, "PKG-INFO": metadata}.items():
                    (entry := tarfile.TarInfo(f"{name}-{version}/{path}")).size = len(text.encode())
                    archive.addfile(entry, io.BytesIO(text.encode()))
            self.files[filename] = content.getvalue()
        else:
            stem = f"{name.replace('-', '_')}-{version}"
            filename = f"{stem}-py3-none-any.whl"
            info = {f"{stem}.dist-info/METADATA": metadata, f"{stem}.dist-info/entry_points.txt": entry_points}
            self.files[filename] = zipped(files | info)
        entry = {
            "url": f"../../files/{filename}",
            "hashes": {"sha256": hashlib.sha256(self.files[filename]).hexdigest()},
        }
        entry |= {key.replace("_", "-"): value for key, value in listing.items()}
        self.pages.setdefault(canonicalize_name(name), []).append(entry)

    def publish_examples(self):
        """Gives the advisories, of which APP reaches the first, cannot reach the second, and may reach the third."""
        for version, body in (("1.0", "text: trusting"), ("1.1", "text: False")):
            self.publish("scroll", version, {"scroll/__init__.py": SCROLL % body})
        self.publish("ledger", "2.0", {"ledger.py": "import quill\ndef total(rows):\n    return 0\n"}, ["quill<1.1"])
        for version, limit in (("1.0", 0), ("1.1", 80)):
            self.publish("quill", version, {"quill.py": f"def wrap(text):\n    return text[:{limit}]\n"})
        return [
            record("TEST-1", "scroll", details="The load() function runs code from its input.", aliases=["CVE-0000-1"]),
            record("TEST-2", "quill", details="Long lines make the wrap() function slow."),
            record("TEST-3", "ledger", fixed=None, details="Sums can be wrong."),
        ]

    def as_folder(self):
        """The files of a static site, for a server that runs elsewhere."""
        pages = {f"simple/{name}/index.html": self._html(name) for name in self.pages}
        return pages | {f"files/{name}": content for name, content in self.files.items()}

    def _html(self, name):
        return "".join(
            f'<a href="{each["url"]}#sha256={each["hashes"]["sha256"]}">file</a>' for each in self.pages[name]
        )

    def answer(self, path, body, headers):
        kind, _, name = path.strip("/").partition("/")
        if self.authorization and headers.get("Authorization") != self.authorization:
            return 401, {}, b""
        if kind == "files" and name in self.files:
            return 200, {}, self.files[name]
        if kind != "simple" or name not in self.pages:
            return 404, {}, b""
        if self.html:
            return 200, {"Content-Type": "text/html"}, self._html(name).encode()
        page = json.dumps({"files": self.pages[name]}).encode()
        return 200, {"Content-Type": "application/vnd.pypi.simple.v1+json"}, page


class Osv(Server):
    """As OSV documents its API: batches of at most 1,000, only ids, a page token for each query, and empty pages."""

    def __init__(self, records=(), page_size=2):
        super().__init__()
        self.records, self.page_size = list(records), page_size

    def answer(self, path, body, headers):
        if path == "/v1/querybatch":
            queries = json.loads(body)["queries"]
            if len(queries) > 1000 or any(each["package"]["ecosystem"] != "PyPI" for each in queries):
                return 400, {}, b""
            return 200, {}, json.dumps({"results": [self._page(each) for each in queries]}).encode()
        found = [each for each in self.records if path == f"/v1/vulns/{each['id']}"]
        return (200, {}, json.dumps(found[0]).encode()) if found else (404, {}, b"")

    def _page(self, query):
        name = query["package"]["name"]
        matches = [each for each in self.records if each["affected"][0]["package"]["name"] == name]
        if len(matches) > self.page_size and "page_token" not in query:
            return {"next_page_token": f"{name}:0"}
        owner, _, start = query.get("page_token", f"{name}:0").partition(":")
        assert owner == name, "a page token belongs to one query"
        end = int(start) + self.page_size
        page = {"vulns": [{"id": each["id"], "modified": each["modified"]} for each in matches[int(start) : end]]}
        return (page if matches else {}) | ({"next_page_token": f"{name}:{end}"} if end < len(matches) else {})
