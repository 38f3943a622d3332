"""Fetching one commit of a repository, and of each submodule. Git runs no hook and reads no configuration but ours."""

import json
import logging
import os
import re
import shlex
import shutil
import subprocess
import time
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote

from stage_runner.contracts.base import ProblemError
from stage_runner.contracts.source import CREDENTIALS_VARIABLE, KNOWN_HOSTS_VARIABLE, GitAddress, SourceOrigin

log = logging.getLogger(__name__)

MAX_NESTING = 8
REF = re.compile(r"(?![-+])[^\s:*?\[\\^~]+")
COMMIT = re.compile(r"[0-9a-fA-F]{4,64}")
NO_SUCH_REF = re.compile(r"couldn't find remote ref|not our ref|unadvertised object|invalid refspec")
REFUSED = re.compile(r"Authentication failed|could not read (Username|Password)|Permission denied|error: 40[13]")
NO_SUCH_REPOSITORY = re.compile(r"not found|not appear to be a git|not valid|not exported|resolve host", re.IGNORECASE)


@dataclass
class Fetcher:
    origin: SourceOrigin
    scratch: Path  # for secrets: outside the task's folder, which later stages can read
    deadline: float
    warnings: list[str] = field(default_factory=list)

    def fetch(self, remote: GitAddress | Path, ref: str | None, tree: Path, nesting: int = 0) -> str:
        """Leaves the files of `ref` in `tree`, without .git, and returns its commit."""
        if ref is not None and not REF.fullmatch(ref):
            raise _bad_ref(ref)
        url = remote.url if isinstance(remote, GitAddress) else str(remote)
        log.info("Fetching %s of %s", ref or "HEAD", url)
        git = Git(tree, self._environment(remote, typed_by_user=nesting == 0), self.deadline)
        tree.mkdir(parents=True, exist_ok=True)
        git.output("init", "--quiet", "--template=")
        try:
            commit = _download(git, url, ref)
            submodules = self._measure(git, commit)
            git.output("checkout", "--quiet", "--detach", commit)
            git.output(
                "config", "remote.origin.url", url if isinstance(remote, GitAddress) else self.origin.remote or url
            )
            for path, pinned in submodules.items():
                self._fetch_submodule(git, path, pinned, nesting + 1)
        finally:
            shutil.rmtree(tree / ".git")
        return commit

    def _measure(self, git: "Git", commit: str) -> dict[str, str]:
        """Before the checkout, since a few kilobytes of nested trees can stand for billions of files."""
        submodules = {}
        with git.start("-c", "core.quotePath=false", "ls-tree", "-r", "-l", commit) as listing:
            assert listing.stdout
            try:
                for line in listing.stdout:
                    details, _, path = os.fsdecode(line).rstrip("\n").partition("\t")
                    _, kind, name, size = details.split()
                    self.origin.budget.spend(int(size) if size.isdigit() else 0)
                    if kind == "commit":
                        submodules[path] = name
            finally:
                listing.kill()
        return submodules

    def _fetch_submodule(self, git: "Git", path: str, commit: str, nesting: int) -> None:
        """Many are test data at addresses long dead, so one that fails is a warning: the build will tell."""
        try:
            if nesting > MAX_NESTING or not (git.tree / path).resolve().is_relative_to(git.tree.resolve()):
                raise ProblemError("bad_url", "It is nested too deeply, or lies outside the repository.")
            git.output("--literal-pathspecs", "submodule", "--quiet", "init", "--", path)
            key = git.output(
                "config", "-f", ".gitmodules", "--name-only", "--fixed-value", "--get-regexp", r"\.path$", path
            )
            url = git.output("config", "--get", key.partition("\n")[0].removesuffix(".path") + ".url")
            if (address := GitAddress.parse(url)) is None:
                raise ProblemError("bad_url", "Its URL is a local path.")
            self.fetch(address, commit, git.tree / path, nesting)
        except ProblemError as failure:
            if failure.problem.code in ("bad_source_size", "fetch_timeout"):
                raise
            self.warnings.append(f"Submodule {path!a} was left out. {failure}")
            log.warning("%s", self.warnings[-1])

    def _environment(self, remote: GitAddress | Path, *, typed_by_user: bool) -> dict[str, str]:
        """A submodule's URL is the repository's choice, and must not get a token sent in the clear."""
        settings = {"core.hooksPath": os.devnull, "gc.auto": "0", "maintenance.auto": "false"}
        environment = {name: value for name, value in os.environ.items() if not name.startswith("HARROW_")}
        environment |= {"GIT_CONFIG_NOSYSTEM": "1", "GIT_TERMINAL_PROMPT": "0", "LC_ALL": "C"}
        # A file, since git takes `safe.directory` from no other place: the volume's files may be another user's.
        environment["GIT_CONFIG_GLOBAL"] = str(self._file("config", "[safe]\ndirectory = *\n"))
        environment["GIT_ALLOW_PROTOCOL"] = "file"
        if isinstance(remote, GitAddress):
            allowed = self.origin.private_hosts
            # Connect to the very address that was checked, and follow no redirect away from it.
            checked = None if allowed is None else remote.require_public(allowed)
            if allowed is not None:
                settings["http.followRedirects"] = "false"
            if checked:
                address = f"[{checked}]" if ":" in checked else checked
                settings["http.curloptResolve"] = f"{remote.host}:{remote.port}:{address}"
            secret = remote.credentials or json.loads(os.environ.get(CREDENTIALS_VARIABLE, "{}")).get(remote.authority)
            environment["GIT_ALLOW_PROTOCOL"] = "http:https" if remote.scheme == "http" else remote.scheme
            if remote.scheme == "ssh":
                environment["GIT_SSH_COMMAND"] = self._ssh_command(remote, secret, checked)
            elif secret and "PRIVATE KEY" not in secret and (remote.scheme == "https" or typed_by_user):
                settings["credential.helper"] = self._credential_helper(remote, secret)
        environment["GIT_CONFIG_COUNT"] = str(len(settings))
        for index, (key, value) in enumerate(settings.items()):
            environment |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
        return environment

    def _credential_helper(self, remote: GitAddress, secret: str) -> str:
        """Git's own store matches the host, so a redirect elsewhere is offered nothing."""
        user, password = secret.split(":", 1) if ":" in secret else ("x-access-token", secret)
        location = remote.url.split("/")[2]
        line = f"{remote.scheme}://{quote(user, safe='')}:{quote(password.strip(), safe='')}@{location}\n"
        return f"store --file={shlex.quote(str(self._file('credentials', line)))}"

    def _ssh_command(self, remote: GitAddress, secret: str | None, checked: str | None) -> str:
        known_hosts = self._file("known_hosts", os.environ.get(KNOWN_HOSTS_VARIABLE, ""))
        options = {"BatchMode": "yes", "StrictHostKeyChecking": "accept-new", "UserKnownHostsFile": str(known_hosts)}
        if secret and "PRIVATE KEY" in secret:
            key = self._file("key", "\n".join(secret.strip().splitlines()) + "\n")
            options |= {"IdentityFile": str(key), "IdentitiesOnly": "yes"}
        if checked:
            alias = remote.host if remote.port == 22 else f"[{remote.host}]:{remote.port}"
            options |= {"HostName": checked, "HostKeyAlias": alias}
        return shlex.join(["ssh", "-F", os.devnull, *(f"-o{name}={value}" for name, value in options.items())])

    def _file(self, name: str, content: str) -> Path:
        path = self.scratch / name
        path.touch(mode=0o600)
        path.write_text(content)
        return path


@dataclass(frozen=True)
class Git:
    tree: Path
    environment: dict[str, str]
    deadline: float

    def start(self, *arguments: str) -> "subprocess.Popen[bytes]":
        if not shutil.which("git"):
            raise ProblemError("git_missing", "git is not installed.", "Run: sudo apt-get install git")
        pipe = subprocess.PIPE
        return subprocess.Popen(["git", *arguments], cwd=self.tree, env=self.environment, stdout=pipe, stderr=pipe)

    def output(self, *arguments: str) -> str:
        with self.start(*arguments) as process:
            try:
                text, complaint = process.communicate(timeout=max(1, self.deadline - time.monotonic()))
            except subprocess.TimeoutExpired:
                process.kill()
                remedy = "Allow more --time, or clone it yourself and give the folder."
                raise ProblemError("fetch_timeout", "The repository was not fetched in time.", remedy) from None
        if process.returncode:
            said = " ".join(complaint.decode(errors="replace").split())[-600:]
            raise ProblemError("fetch_failed", f"git failed: {said}", "Check the URL and the network, and try again.")
        return os.fsdecode(text).strip()


def _download(git: Git, url: str, ref: str | None) -> str:
    wanted = "FETCH_HEAD"
    try:
        try:
            git.output("fetch", "--quiet", "--no-tags", "--depth=1", "--", url, ref or "HEAD")
        except ProblemError as failure:
            # An abbreviated commit cannot be asked for by name, and some servers cannot cut history short.
            if ref and COMMIT.fullmatch(ref) and NO_SUCH_REF.search(str(failure)):
                git.output("fetch", "--quiet", "--tags", "--", url, "+refs/heads/*:refs/remotes/origin/*")
                wanted = ref
            elif "shallow" in str(failure):
                git.output("fetch", "--quiet", "--no-tags", "--", url, ref or "HEAD")
            else:
                raise
    except ProblemError as failure:
        raise _explain(failure, url, ref) from None
    try:
        return git.output("rev-parse", "--verify", f"{wanted}^{{commit}}")
    except ProblemError:
        raise _bad_ref(ref or "HEAD") from None


def _explain(failure: ProblemError, url: str, ref: str | None) -> ProblemError:
    said = str(failure)
    if NO_SUCH_REF.search(said):
        empty = "The repository is empty, or has no default branch."
        return _bad_ref(ref) if ref else ProblemError("bad_source", empty, "Name a branch with --ref.")
    if "Host key verification failed" in said:
        remedy = "If the change is genuine, update ~/.ssh/known_hosts, or the file in HARROW_GIT_KNOWN_HOSTS."
        return ProblemError("host_key_changed", f"The SSH host key at {url} is not the known one.", remedy)
    if REFUSED.search(said):
        remedy = "Check the URL. For a private repository, set HARROW_GIT_CREDENTIALS for its host."
        return ProblemError("bad_credentials", f"{url} does not exist, or refused access.", remedy)
    if re.search(r"error: 30\d", said):
        return ProblemError("bad_url", f"{url} redirects elsewhere.", "Give its final address, usually ending in .git.")
    if NO_SUCH_REPOSITORY.search(said):
        return ProblemError("bad_url", f"There is no git repository at {url}: {said}", "Check the URL.")
    return failure


def _bad_ref(ref: str) -> ProblemError:
    message = f"The repository has no branch, tag or commit {ref!r}."
    return ProblemError("bad_ref", message, "`git ls-remote` lists its branches and tags.")
