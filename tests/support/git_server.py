"""Repositories of a test's own, and git's real HTTP back end serving them on loopback."""

import base64
import os
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def git(folder, *arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    environment = {"PATH": os.environ["PATH"]}
    done = subprocess.run(
        ["git", "-C", folder, *identity, *arguments], env=environment, check=True, capture_output=True
    )
    return done.stdout.decode().strip()


def commit(folder, files, submodules=()):
    """`submodules` holds (path, URL, commit). Returns the new commit."""
    folder.mkdir(parents=True, exist_ok=True)
    git(folder, "init", "--quiet", "--template=", "--initial-branch=main")
    for name, content in files.items():
        (folder / name).write_text(content)
    for path, url, _ in submodules:
        git(folder, "config", "-f", ".gitmodules", f"submodule.{path}.path", path)
        git(folder, "config", "-f", ".gitmodules", f"submodule.{path}.url", url)
    git(folder, "add", "--all")
    for path, _, pinned in submodules:
        git(folder, "update-index", "--add", "--cacheinfo", f"160000,{pinned},{path}")
    git(folder, "commit", "--quiet", "--allow-empty", "--message=Change")
    return git(folder, "rev-parse", "HEAD")


class GitServer(ThreadingHTTPServer):
    def __init__(self, root):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.root = root
        self.authority = f"127.0.0.1:{self.server_port}"
        self.url = f"http://{self.authority}"
        self.required_login = None
        self.redirect_to = None
        self.logins = []  # one for each request
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        login = base64.b64decode(self.headers.get("Authorization", "").removeprefix("Basic ")).decode()
        self.server.logins.append(login)
        if self.server.redirect_to:
            reply = f"Status: 302 Found\r\nLocation: {self.server.redirect_to}{self.path}\r\n\r\n".encode()
        elif self.server.required_login not in (None, login):
            reply = b'Status: 401 Unauthorized\r\nWWW-Authenticate: Basic realm="git"\r\n\r\n'
        else:
            reply = self._ask_git()
        status, _, rest = (reply if reply.startswith(b"Status:") else b"Status: 200 OK\r\n" + reply).partition(b"\r\n")
        self.wfile.write(b"HTTP/1.0 " + status.removeprefix(b"Status: ") + b"\r\n" + rest)

    do_POST = do_GET

    def _ask_git(self):
        path, _, query = self.path.partition("?")
        environment = {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": str(self.server.root),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": self.headers.get("Git-Protocol", ""),
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "REQUEST_METHOD": self.command,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
        }
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        return subprocess.run(["git", "http-backend"], env=environment, input=body, capture_output=True).stdout
