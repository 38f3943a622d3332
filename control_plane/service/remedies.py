"""The commands that `harrow doctor` prints, each of which can be pasted as it is on this machine."""

import json
import os
import shlex
import shutil
import sys
from importlib import metadata
from pathlib import Path
from urllib.parse import unquote, urlsplit

from stage_runner.contracts.checkup import INSTALL, Check

DASHBOARD = Path(__file__).parents[1] / "api/export"
KINDS = ("fuzz", "harness", "audit", "livepatch")
# A new machine has no package lists, and what QEMU recommends is a desktop.
INSTALL_ALL = "sudo apt-get update && sudo apt-get install --no-install-recommends"


def packages_by_kind(checks: list[Check]) -> list[Check]:
    """One command for all that a kind of task lacks. Kinds that lack the same share it."""
    lacking: dict[str, list[str]] = {}
    for kind in KINDS:
        remedies = (check.remedy for check in checks if kind in (check.kinds or KINDS))
        named = (each.removeprefix(INSTALL).partition(". ")[0] for each in remedies if each.startswith(INSTALL))
        if packages := " ".join(dict.fromkeys(" ".join(named).split())):
            lacking.setdefault(packages, []).append(kind)
    return [
        Check(
            name=f"for {', '.join(kinds)}",
            ok=False,
            required=False,
            detail="one command installs all that is missing",
            remedy=f"Run: {INSTALL_ALL} {packages}",
            kinds=kinds,
        )
        for packages, kinds in lacking.items()
    ]


def as_typed_here(check: Check) -> Check:
    """Where one works as root, as in a container, there is often no sudo."""
    return check.model_copy(update={"remedy": check.remedy.replace("sudo ", "")}) if os.getuid() == 0 else check


def check_dashboard() -> Check:
    if (DASHBOARD / "index.html").exists():
        return Check(name="dashboard", ok=True, required=False, detail=str(DASHBOARD))
    detail = "was not built, which needs npm; all else works without it"
    return Check(name="dashboard", ok=False, required=False, detail=detail, remedy=_dashboard_remedy())


def _dashboard_remedy() -> str:
    installed = metadata.distribution("harrow")
    origin = json.loads(installed.read_text("direct_url.json") or "{}")  # PEP 610
    if "vcs_info" in origin:
        source = f"git+{origin['url']}@{origin['vcs_info']['commit_id']}"
    elif "dir_info" in origin:
        source = unquote(urlsplit(origin["url"]).path)
        if origin["dir_info"].get("editable"):
            return f"Run: {shlex.join(['make', '-C', source, 'setup'])}"
    else:
        return "Install from a clone, a git URL, or a wheel that was built where there is npm."
    is_uv = (installed.read_text("INSTALLER") or "").strip() == "uv"
    pip = ["uv", "pip", "install", "--python", sys.executable] if is_uv else [sys.executable, "-m", "pip", "install"]
    again = shlex.join([*pip, "--force-reinstall", "--no-deps", "--no-cache-dir", source])
    npm = "" if shutil.which("npm") else f"{INSTALL_ALL} npm && "
    return f"Run: {npm}HARROW_REQUIRE_DASHBOARD=1 {again}"
