"""Where the source comes from, and what was fetched."""

import ipaddress
import re
import socket
from dataclasses import dataclass
from typing import Literal
from urllib.parse import unquote, urlsplit

from stage_runner.contracts.base import Document, Model, ProblemError

# The environment of a `fetch` stage: a JSON object of credentials by host, and the text of an SSH known_hosts file.
CREDENTIALS_VARIABLE = "HARROW_GIT_CREDENTIALS"
KNOWN_HOSTS_VARIABLE = "HARROW_GIT_KNOWN_HOSTS"

ORIGIN_FILE = "origin.json"
PLACED_NAME = "source"

DEFAULT_PORTS = {"https": 443, "http": 80, "ssh": 22, "git": 9418}
SCP_STYLE = re.compile(r"(?P<login>[\w.-]+@[\w.-]+|[\w-]+(?:\.[\w-]+)+):(?!//)(?P<path>.+)")


class SourceBudget(Model):
    max_bytes: int
    max_files: int
    bytes_spent: int = 0
    files_spent: int = 0

    def spend(self, size: int, files: int = 1) -> None:
        """Count more files, before they are written."""
        self.files_spent += files
        self.bytes_spent += size
        if self.files_spent > self.max_files:
            raise _too_large(f"{self.max_files:,} files", "HARROW_MAX_SOURCE_FILES")
        if self.bytes_spent > self.max_bytes:
            raise _too_large(f"{self.max_bytes >> 20:,} MB", "HARROW_MAX_SOURCE_MB")


class SourceOrigin(Document):
    """inputs/origin.json.

    An archive or a bare repository lies beside it as inputs/source; a folder is already in source/.
    """

    form: Literal["url", "folder", "archive", "repository"]
    commit: str | None = None  # of a folder that is a git checkout
    fingerprint: str | None = None  # of a folder: the same only while no file of it has changed
    remote: str | None = None  # what a repository's relative submodule URLs start from
    # For a task from the API: the private hosts that it and its submodules may use. None restricts nothing.
    private_hosts: list[str] | None = None
    budget: SourceBudget


class InitOutput(Model):
    commit: str | None = None
    files: int
    warnings: list[str] = []


@dataclass(frozen=True)
class GitAddress:
    url: str  # as given, without its credentials
    scheme: str
    host: str
    port: int
    path: str
    credentials: str | None = None  # "user:password" or a token

    @classmethod
    def parse(cls, text: str) -> "GitAddress | None":
        """None for what is no URL, such as a path."""
        if short := SCP_STYLE.fullmatch(text):
            return cls(text, "ssh", short["login"].rpartition("@")[2].lower(), 22, short["path"])._checked()
        if not re.match(r"[A-Za-z][\w+.-]*://", text):
            return None
        try:
            parts = urlsplit(text)
            port = parts.port or DEFAULT_PORTS[parts.scheme]
        except (ValueError, KeyError):
            raise _bad_url() from None
        login, _, location = parts.netloc.rpartition("@")
        if parts.query or parts.fragment:
            raise _bad_url()
        if parts.scheme == "ssh" and parts.username:
            login, location = "", f"{parts.username}@{location}"
        url = f"{parts.scheme}://{location}{parts.path}"
        return cls(url, parts.scheme, parts.hostname or "", port, parts.path, unquote(login) or None)._checked()

    def _checked(self) -> "GitAddress":
        if not re.fullmatch(r"[\w:][\w.:-]*", self.host, re.ASCII) or self.url.startswith("-"):
            raise _bad_url()
        return self

    @property
    def authority(self) -> str:
        """The host, with its port where that is not the scheme's own: what credentials are filed under."""
        host = f"[{self.host}]" if ":" in self.host else self.host
        return host if self.port == DEFAULT_PORTS[self.scheme] else f"{host}:{self.port}"

    @property
    def repository(self) -> str:
        """The same for every way of writing one repository's address."""
        return f"{self.authority}/{self.path.strip('/').removesuffix('.git')}"

    def require_public(self, private_hosts: list[str]) -> str | None:
        """Refuse what a stranger may not make us fetch. Returns the address checked; None for an allowed host."""
        if self.host in private_hosts or self.authority in private_hosts:
            return None
        if self.scheme not in ("https", "ssh"):
            raise ProblemError("bad_url", f"{self.url} is not an https or ssh URL.", "Use the repository's https URL.")
        try:
            found = [str(entry[4][0]) for entry in socket.getaddrinfo(self.host, self.port, type=socket.SOCK_STREAM)]
        except (OSError, UnicodeError):
            raise ProblemError("bad_url", f"The host {self.host} is unknown.", "Check its spelling.") from None
        if not all(ipaddress.ip_address(address).is_global for address in found):
            remedy = "The operator can add it to the allowed hosts."
            raise ProblemError("bad_url", f"{self.host} is on a private or loopback address.", remedy)
        return found[0]


def _bad_url() -> ProblemError:
    # The URL itself stays out of the message: it may hold a password.
    remedy = "Write it as https://host/owner/name.git or git@host:owner/name.git."
    return ProblemError("bad_url", "That is not an https, ssh, http or git URL of a repository.", remedy)


def _too_large(limit: str, variable: str) -> ProblemError:
    remedy = f"Give the library's own folder, or raise {variable}."
    return ProblemError("bad_source_size", f"The source is past the limit of {limit}.", remedy)
