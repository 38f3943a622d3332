"""Downloading and unpacking a Debian kernel, as any user. Apt checks the signatures, and nothing is installed."""

import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from stage_runner.contracts.base import ProblemError
from stage_runner.contracts.livepatch import MIRROR_VARIABLE
from stage_runner.contracts.livepatch_spec import DEBIAN_RELEASE
from stage_runner.livepatch.kernel.files import PACKAGE_VERSION
from stage_runner.livepatch.programs import Programs, last_lines

KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")
SUITE_OF_SERIES = {"5.10": "bullseye", "6.1": "bookworm"}
SUITE_OF_NUMBER = {"11": "bullseye", "12": "bookworm", "13": "trixie", "14": "forky"}
ELSEWHERE = (
    f"Debian's mirrors keep only recent kernels. For an older one, name snapshot.debian.org in {MIRROR_VARIABLE}."
)
# The release is named exactly, so an old index can do no harm, and snapshots have no other kind.
CONFIGURATION = """
Dir "{root}/";
Dir::State::status "{root}/status";
Dir::Etc::trusted "{keyring}";
APT::Architecture "amd64";
APT::Architectures {{ "amd64"; }};
APT::Sandbox::User "root";
APT::Update::Error-Mode "any";
Acquire::Languages "none";
Acquire::Retries "3";
Acquire::Check-Valid-Until "false";
Acquire::Check-Date "false";
"""


def fetch(name: str, folder: Path, programs: Programs) -> None:
    """Leaves source/, build/, modules/ and vmlinuz in `folder`."""
    named = DEBIAN_RELEASE.fullmatch(name)
    assert named
    release, series = named["release"], ".".join(name.split(".")[:2])
    apt = Apt.set_up(folder / "apt", sources(release, series), programs)

    headers = f"linux-headers-{release}"
    offered = apt.versions(headers)
    version = named["version"] or next(iter(offered), "")
    if version not in offered:
        remedy = f"It has {', '.join(apt.releases(release)) or 'no kernel like it'}. {ELSEWHERE}"
        raise ProblemError("bad_kernel", f"The Debian archive has no kernel {name}.", remedy)
    images = [f"linux-image-{release}-unsigned", f"linux-image-{release}"]
    image = next((each for each in images if version in apt.versions(each)), images[0])
    wanted = [f"{package}={version}" for package in (headers, image, f"linux-source-{series}")]
    wanted += re.findall(r"linux-kbuild-[\w.+-]+", apt.ask("show", wanted[0]))[:1]

    packages = folder / "packages"
    for archive in apt.download(wanted):
        programs.require("kernel_unavailable", ["dpkg-deb", "--extract", archive, packages])
    (folder / "source").mkdir()
    tarball = packages / f"usr/src/linux-source-{series}.tar.xz"
    unpack = ["tar", "--extract", "--no-same-owner", "--strip-components=1", f"--file={tarball}"]
    programs.require("kernel_unavailable", unpack, cwd=folder / "source", env={"XZ_OPT": f"-T{programs.cores}"})
    tarball.unlink()
    shutil.rmtree(apt.root)

    modules = next(
        path for top in ("usr/lib", "lib") if (path := packages / top / "modules" / release / "kernel").exists()
    )
    links = {
        "build": packages / "usr/src" / headers,
        "vmlinuz": packages / f"boot/vmlinuz-{release}",
        "modules": modules,
    }
    for link, target in links.items():
        (folder / link).symlink_to(target.relative_to(folder))
    (folder / PACKAGE_VERSION).write_text(version)


def sources(release: str, series: str) -> list[str]:
    if given := os.environ.get(MIRROR_VARIABLE):
        return [f"deb {entry.strip().removeprefix('deb ')}" for entry in re.split(r"[,\n]", given) if entry.strip()]
    number = re.search(r"deb(\d+)", release)
    suite = SUITE_OF_NUMBER.get(number[1]) if number else SUITE_OF_SERIES.get(series)
    if suite is None:
        remedy = f"Name its archive in {MIRROR_VARIABLE}, or give the kernel's source tree."
        raise ProblemError("bad_kernel", f"{release} is not a kernel of a stable Debian release.", remedy)
    return [
        f"deb http://deb.debian.org/debian {suite} main",
        f"deb http://deb.debian.org/debian-security {suite}-security main",
    ]


@dataclass(frozen=True)
class Apt:
    """With its own configuration and state, so that it neither needs root nor reads the machine's."""

    root: Path
    programs: Programs

    @classmethod
    def set_up(cls, root: Path, entries: list[str], programs: Programs) -> "Apt":
        if not KEYRING.exists():
            remedy = "Run: sudo apt-get install debian-archive-keyring"
            raise ProblemError("missing_tool", "Debian's packages cannot be checked without its keys.", remedy)
        for part in ("etc/apt/apt.conf.d", "etc/apt/preferences.d", "var/lib/apt/lists", "var/cache/apt", "debs"):
            (root / part).mkdir(parents=True)
        (root / "status").touch()
        (root / "apt.conf").write_text(CONFIGURATION.format(root=root, keyring=KEYRING))
        (root / "etc/apt/sources.list").write_text("\n".join(entries) + "\n")
        apt = cls(root, programs)
        apt.get(f"Check the network, or name a mirror in {MIRROR_VARIABLE}.", "update")
        return apt

    @property
    def _environment(self) -> dict[str, str]:
        return {"APT_CONFIG": str(self.root / "apt.conf")}

    def get(self, remedy: str, *arguments: str) -> None:
        done = self.programs.run(["apt-get", "-qq", *arguments], cwd=self.root / "debs", env=self._environment)
        if not done.ok:
            raise ProblemError("kernel_unavailable", f"apt-get {arguments[0]} failed: {last_lines(done.text)}", remedy)

    def ask(self, *arguments: str) -> str:
        return self.programs.run(["apt-cache", *arguments], env=self._environment).text

    def versions(self, package: str) -> list[str]:
        """The newest first."""
        return re.findall(rf"^ *{re.escape(package)} \| +(\S+) \|", self.ask("madison", package), re.MULTILINE)

    def releases(self, like: str) -> list[str]:
        flavour = re.search(r"(-[a-z]+)?-amd64$", like)
        assert flavour
        pattern = rf"^linux-headers-(\d+\.\d+\.\S*\d{flavour[0]})$"
        return sorted(re.findall(pattern, self.ask("pkgnames", "linux-headers-"), re.MULTILINE))

    def download(self, packages: list[str]) -> list[Path]:
        self.get(ELSEWHERE, "download", *packages)
        return sorted((self.root / "debs").glob("*.deb"))
