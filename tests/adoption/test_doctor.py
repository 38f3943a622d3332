import os

import pytest

from control_plane.service.remedies import as_typed_here, packages_by_kind
from stage_runner.contracts.base import ProblemError
from stage_runner.contracts.checkup import Check
from stage_runner.toolchain import __main__ as toolchain
from tests.support.tasks import REPOSITORY

NO_SANDBOX = Check(name="sandbox", ok=False, remedy="Run: sudo apt-get install bubblewrap. Or go without one.")


@pytest.fixture
def bare_machine(monkeypatch):
    def no_llvm():
        raise ProblemError("toolchain_missing", "clang is not installed.", toolchain.install_remedy())

    monkeypatch.setattr(toolchain, "find_llvm", no_llvm)
    monkeypatch.setattr(toolchain.shutil, "which", lambda *_: None)
    return packages_by_kind([NO_SANDBOX, *toolchain.check_toolchain().checks])


def packages(checks, kind):
    [check] = [each for each in checks if kind in each.kinds]
    return set(check.remedy.partition("--no-install-recommends ")[2].split())


@pytest.mark.parametrize(
    ("kind", "listed"), [("fuzz", "toolchain"), ("harness", "toolchain"), ("livepatch", "livepatch")]
)
def test_one_command_installs_all_that_the_image_has_for_a_kind(bare_machine, kind, listed):
    assert packages(bare_machine, kind) > set((REPOSITORY / f"scripts/{listed}-packages.txt").read_text().split())


def test_an_audit_asks_for_no_compiler(bare_machine):
    assert packages(bare_machine, "audit") == {"bubblewrap", "git", "openssh-client", "ca-certificates"}


def test_no_command_is_offered_for_what_no_package_cures():
    assert packages_by_kind([Check(name="output", ok=False, remedy="Make room."), Check(name="git", ok=True)]) == []


@pytest.mark.parametrize(("user", "has_sudo"), [(0, False), (1000, True)])
def test_root_is_not_told_to_use_sudo(monkeypatch, user, has_sudo):
    monkeypatch.setattr(os, "getuid", lambda: user)
    assert ("sudo" in as_typed_here(NO_SANDBOX).remedy) == has_sudo


def test_a_busybox_that_is_linked_dynamically_does_not_count(tmp_path, monkeypatch):
    (tmp_path / "busybox").symlink_to("/bin/sh")
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    [busybox] = [each for each in toolchain.check_toolchain().checks if each.name == "busybox"]
    assert (busybox.ok, busybox.remedy) == (False, "Run: sudo apt-get install busybox-static")
