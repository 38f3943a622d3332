"""kpatch-build's logs and a model's answers, each brought down to one cause."""

import pytest

from skills.rewrite_patch.schema import Answer
from stage_runner.contracts.base import ProblemError
from stage_runner.contracts.livepatch import REWRITABLE
from stage_runner.livepatch.kpatch import diagnose
from stage_runner.livepatch.rewriting import patch_from
from tests.support.tasks import write_files

ORIGINAL = "Testing patch file(s)\nBuilding original source\n"
PATCHED = ORIGINAL + "Building patched source\n"
EXTRACTING = PATCHED + "Extracting new and modified ELF sections\n"
VERDICT = "ERROR: a.o: 1 unsupported section change(s)\ncreate-diff-object: unreconcilable difference\n"
COMPILER = "fs/a.c:3:1: error: 'x' undeclared\nmake: *** [Makefile:1: fs] Error 2\n"


@pytest.mark.parametrize(
    ("output", "log", "code", "is_retried"),
    [
        ("ERROR: /t/fix.patch file failed to apply.", "1 out of 1 hunk FAILED", "does_not_apply", True),
        (PATCHED, COMPILER, "does_not_compile", True),
        (ORIGINAL, COMPILER, "kpatch_failed", False),
        (PATCHED, "cc1: fatal error: closing a.d: No space left on device", "kpatch_failed", False),
        ("ERROR: gcc/kernel version mismatch", "", "kernel_mismatch", False),
        (EXTRACTING + "ERROR: no functional changes found.", "", "no_change", False),
        (
            EXTRACTING + VERDICT + "a.o: changed section .data.limit not selected for inclusion",
            "",
            "changed_data",
            True,
        ),
        (
            EXTRACTING + VERDICT + "a.o: changed section .rela.init.text not selected for inclusion",
            "",
            "init_code",
            True,
        ),
        (EXTRACTING + VERDICT + "a.o: changed section .rela.call_sites not selected", "", "special_section", True),
        (EXTRACTING + "a.o: function f has no fentry/mcount call, unable to patch", "", "not_hookable", True),
        (EXTRACTING + "a.o: Found a jump label at f+0x20, key: k.", "", "jump_label", True),
        (EXTRACTING + "ERROR: Undefined symbols: came_later .", "", "undefined_symbol", True),
    ],
)
def test_kpatch_builds_failures_are_told_apart(output, log, code, is_retried):
    assert diagnose(output, log).problem.code == code
    assert (code in REWRITABLE) == is_retried


@pytest.mark.parametrize(
    ("file", "old", "new", "cause"),
    [
        ("../secret.c", "key", "x", "not a C file of this kernel"),
        ("fs/Makefile", "obj", "x", "not a C file of this kernel"),
        ("fs/a.c", "step();", "x", "2 times"),
        ("fs/a.c", "missing", "x", "0 times"),
        ("fs/a.c", "last();", "last();", "changes nothing"),
    ],
)
def test_a_models_edit_must_name_one_place_in_the_kernel(tmp_path, file, old, new, cause):
    write_files(tmp_path, {"secret.c": "key", "k/fs/Makefile": "obj", "k/fs/a.c": "\tstep();\n\tstep();\n\tlast();\n"})
    with pytest.raises(ProblemError, match=cause):
        patch_from(Answer(explanation="", edits=[{"file": file, "old": old, "new": new}]), tmp_path / "k")
