"""What a stage can see and do, by its trust class, as a bubblewrap command. Nothing is visible unless listed here."""

import os
import shutil
import site
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import skills
import stage_runner
from control_plane.executors.base import Launch
from control_plane.settings import Settings
from stage_runner.contracts.base import ProblemError
from stage_runner.contracts.catalog import STAGES
from stage_runner.contracts.folder import MOUNT_POINT

PACKAGE = Path(stage_runner.__file__).parent
PACKAGES = [PACKAGE, Path(skills.__file__).parent]
NOBODY = "65534"
SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin:/usr/local/sbin:/usr/sbin:/sbin"
SYSTEM = ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64"]
SYSTEM_ETC = ["alternatives", "ld.so.cache", "ld.so.conf", "ld.so.conf.d", "passwd", "group", "os-release", "localtime"]
TOOLS_ETC = ["autoconf", "automake", "debian_version", "magic", "perl", "xml"]
NETWORK_ETC = [
    "resolv.conf",
    "hosts",
    "nsswitch.conf",
    "gai.conf",
    "services",
    "ssl/certs",
    "pki/ca-trust",
    "pki/tls/certs",
]
PROXY_VARIABLES = ["http_proxy", "https_proxy", "all_proxy", "no_proxy", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"]
CERTIFICATE_VARIABLES = ["SSL_CERT_FILE", "SSL_CERT_DIR", "GIT_SSL_CAINFO"]
WITHOUT = "To run a repository that you trust with no sandbox, pass --no-sandbox or set HARROW_NO_SANDBOX=1."


@dataclass(frozen=True)
class Sandbox:
    bwrap: str
    options: str  # its help text: Debian and Ubuntu releases carry versions years apart
    settings: Settings

    @classmethod
    def find(cls, settings: Settings) -> "Sandbox":
        """Tries one, so that a machine that forbids them is known before any task starts."""
        bwrap = shutil.which("bwrap")
        if bwrap is None:
            remedy = f"Run: sudo apt-get install bubblewrap. {WITHOUT}"
            raise ProblemError("no_sandbox", "Builds and fuzzers run in a sandbox, but bubblewrap is missing.", remedy)
        sandbox = cls(bwrap, subprocess.run([bwrap, "--help"], capture_output=True, text=True).stdout, settings)
        trial = subprocess.run([*sandbox.bare(memory_mb=64), "true"], capture_output=True, text=True, errors="replace")
        if trial.returncode:
            remedy = (
                "Allow unprivileged user namespaces. On Ubuntu 24.04 and later, load AppArmor's bwrap-userns-restrict "
                f"profile; in a container, use the Kubernetes executor, where the pod is the sandbox. {WITHOUT}"
            )
            raise ProblemError("no_sandbox", f"This machine refuses a sandbox: {trial.stderr.strip()}", remedy)
        return sandbox

    def bare(self, memory_mb: int) -> list[str]:
        """The system's programs and Harrow's Python, read-only, with no network and no task."""
        command = [self.bwrap, "--unshare-all", "--unshare-user", "--cap-drop", "ALL", "--hostname", "localhost"]
        command += ["--die-with-parent", "--new-session", "--proc", "/proc", "--dev", "/dev"]
        if os.getuid() == 0:
            command += ["--uid", NOBODY, "--gid", NOBODY]
        if "--disable-userns" in self.options:
            command.append("--disable-userns")
        size = ["--size", str(memory_mb << 19)] if "--size" in self.options else []  # half of its memory
        command += [*size, "--tmpfs", "/tmp", *size, "--tmpfs", "/dev/shm", "--remount-ro", "/dev"]
        for path in map(Path, SYSTEM):
            command += ["--symlink", str(path.readlink()), str(path)] if path.is_symlink() else _read_only(path)
        etc = [Path("/etc", name) for name in SYSTEM_ETC + TOOLS_ETC]
        shown = [*_python_paths(), *self.settings.sandbox_paths]
        command += _read_only(*etc, *shown)
        for private in sorted({self.settings.home.resolve(), self.settings.output.resolve()}):
            if private.is_dir() and any(private.is_relative_to(path) for path in [*map(Path, SYSTEM), *shown]):
                command += ["--tmpfs", str(private)]
        return command

    def around(self, launch: Launch, environment: dict[str, str]) -> list[str]:
        request, folder = launch.request, launch.folder
        command = self.bare(request.memory_mb)
        read_only = [folder.inputs, folder.stages]
        if STAGES[request.stage].trust != "fetch":
            read_only.append(folder.source)
        if STAGES[request.stage].trust == "execute":
            if prefix := request.spec.dependency_prefix:
                command += _read_only(Path(prefix))
            if request.spec.kind == "livepatch":
                command += _read_only(*map(Path, request.spec.kernel_paths))
        else:
            named = [
                Path(environment[name]) for name in [*CERTIFICATE_VARIABLES, "SSH_AUTH_SOCK"] if name in environment
            ]
            command += ["--share-net", *_read_only(*(Path("/etc", name) for name in NETWORK_ETC), *named)]
        if cache := launch.kernel_cache:
            option = "--bind" if launch.writes_kernel_cache else "--ro-bind"
            command += [option, str(cache), str(MOUNT_POINT.with_name(cache.name))]
        # Mount points cannot be renamed, so a stage cannot swap one of these for a link either.
        command += ["--bind", str(folder.root), str(MOUNT_POINT)]
        for option, path in [*(("--ro-bind", path) for path in read_only), ("--bind", folder.stage(request))]:
            command += [option, str(path), str(MOUNT_POINT / path.relative_to(folder.root))]
        return [*command, "--remount-ro", "/", "--chdir", str(MOUNT_POINT)]


def base_environment(settings: Settings) -> dict[str, str]:
    tools = [Path(sys.executable).parent, *(path / "bin" for path in settings.sandbox_paths)]
    return {
        "PATH": os.pathsep.join([*map(str, tools), SYSTEM_PATH]),
        "PYTHONPATH": os.pathsep.join([str(PACKAGE.parent), *_user_site()]),
        "PYTHONSAFEPATH": "1",  # or a build could leave a `stage_runner` of its own in the task's folder
        "PYTHONUNBUFFERED": "1",
        "HOME": "/tmp",
        "LANG": "C.UTF-8",
    }


def stage_environment(launch: Launch, settings: Settings, *, share_ssh_agent: bool) -> dict[str, str]:
    trust = STAGES[launch.request.stage].trust
    if trust == "execute":
        return base_environment(settings)
    passed = (
        PROXY_VARIABLES + CERTIFICATE_VARIABLES + (["SSH_AUTH_SOCK"] if share_ssh_agent and trust == "fetch" else [])
    )
    inherited = {name: value for name in passed if (value := os.environ.get(name))}
    return base_environment(settings) | inherited | dict(launch.secrets)


def _read_only(*paths: Path) -> list[str]:
    return [word for path in paths for word in ("--ro-bind-try", str(path), str(path))]


def _user_site() -> list[str]:
    return [site.getusersitepackages()] if site.getusersitepackages() in sys.path else []


def _python_paths() -> list[Path]:
    """Python may live in the user's home, so only the parts that it needs are shown."""
    prefixes = {Path(sys.prefix), Path(sys.base_prefix)}
    link = Path(sys.executable)
    while link.is_symlink():
        link = Path(os.path.normpath(link.parent / link.readlink()))
        prefixes.add(link.parents[1])
    paths = [prefix / part for prefix in sorted(prefixes) for part in ("bin", "lib", "lib64", "pyvenv.cfg")]
    paths += [*map(Path, _user_site()), *PACKAGES]
    return [path for path in paths if not any(path.is_relative_to(system) for system in SYSTEM)]
