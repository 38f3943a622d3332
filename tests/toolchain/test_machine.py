"""Finding LLVM, and learning whether sanitizers work here."""

import subprocess
import sys

import pytest

from stage_runner.contracts.base import ProblemError
from stage_runner.contracts.checkup import Checkup
from stage_runner.toolchain import runtime_facts
from stage_runner.toolchain.llvm import choose_llvm
from stage_runner.toolchain.process import run_bounded
from tests.support.tasks import REPOSITORY, write_files

# LeakSanitizer stops the world with ptrace, which fails in a process that is already being traced.
TRACER = """
import ctypes, os, sys
ptrace, TRACE_ME, CONTINUE = ctypes.CDLL(None).ptrace, 0, 7
if (child := os.fork()) == 0:
    ptrace(TRACE_ME, 0, 0, 0)
    os.execv(sys.argv[1], sys.argv[1:])
while os.WIFSTOPPED(os.waitpid(child, 0)[1]):
    ptrace(CONTINUE, child, 0, 0)
"""


def fake_llvm(tmp_path, version):
    root = tmp_path / f"llvm-{version}"
    write_files(root, {"bin/clang": "", f"lib/clang/{version}/include/stddef.h": ""})
    return root


def checks(prelude=":"):
    command = ["sh", "-c", f'{prelude}; exec "$0" -m stage_runner.toolchain', sys.executable]
    printed = subprocess.run(command, capture_output=True, cwd=REPOSITORY, check=True).stdout
    return {check.name: check for check in Checkup.model_validate_json(printed).checks}


def test_the_version_of_the_bindings_is_preferred_to_a_newer_one(tmp_path):
    assert choose_llvm([fake_llvm(tmp_path, version) for version in (14, 19, 21)]).version == 19


def test_a_clang_whose_asan_cannot_bear_high_aslr_entropy_is_refused(tmp_path):
    with pytest.raises(ProblemError, match="clang 14 is installed"):
        choose_llvm([fake_llvm(tmp_path, 14)])


def test_a_tool_of_another_version_is_refused_with_both_versions(tmp_path, monkeypatch):
    write_files(tmp_path / "path", {"llvm-cov": "#!/bin/sh\necho LLVM version 14.0.6\n"})
    monkeypatch.setenv("PATH", str(tmp_path / "path"))
    with pytest.raises(ProblemError, match=r"clang is version 19, but .* is version 14"):
        choose_llvm([fake_llvm(tmp_path, 19)]).tool("llvm-cov")


def test_this_machine_passes_and_a_missing_tool_comes_with_its_remedy():
    found = checks("export PATH=/nowhere")
    assert all(found[name].ok for name in ("clang", "libclang", "libFuzzer", "AddressSanitizer", "LeakSanitizer"))
    assert (found["ninja"].ok, found["ninja"].remedy) == (False, "Run: sudo apt-get install ninja-build")


def test_a_machine_where_asan_cannot_start_is_at_fault():
    check = checks("ulimit -v 8000000")["AddressSanitizer"]
    assert not check.ok
    assert "fault of this machine" in check.detail


def test_leak_detection_is_off_where_ptrace_is_not_to_be_had(monkeypatch):
    def traced(command, **options):
        return run_bounded([sys.executable, "-c", TRACER, *command] if "leak" in command else command, **options)

    monkeypatch.setattr(runtime_facts, "run_bounded", traced)
    assert runtime_facts.probe_sanitizers() is False
