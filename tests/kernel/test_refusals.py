"""What stands in the way is said, with its cause, and nothing is built."""

import shutil

import pytest

from stage_runner.livepatch.kernel.files import INDEX
from stage_runner.livepatch.patches import overlay
from stage_runner.livepatch.patches.applying import Line, Sources, split, unified_diff
from tests.support.kernels import before, cached_kernel, fix

CMDLINE, UTIL = "fs/proc/cmdline.c", "fs/proc/util.c"
PRINTS_CMDLINE = "\tseq_puts(m, saved_command_line);"

REFUSED = {
    "a file that is not built": ("not_in_config", "minix", before("fs/minix/dir.c", '#include "minix.h"', "int x;")),
    "lines that are left out": (
        "not_in_config",
        "leaves out",
        before(CMDLINE, PRINTS_CMDLINE, "#ifdef CONFIG_MINIX_FS\n\tm = NULL;\n#endif"),
    ),
    "a comment": ("no_change", "same code", before(UTIL, "\tunsigned n = 0;", "\t/* So far. */")),
    "init code": ("init_code", "proc_cmdline_init()", (CMDLINE, '"cmdline", 0,', '"cmdline", 0400,')),
    "a call of init code": (
        "init_code",
        "proc_root_init",
        before(CMDLINE, PRINTS_CMDLINE, "\tproc_root_init();"),
    ),
    "existing data": ("changed_data", "numdummies", ("drivers/net/dummy.c", "numdummies = 1;", "numdummies = 2;")),
    "a struct": (
        "changed_layout",
        "struct seq_file, from `extra`",
        before("include/linux/seq_file.h", "\tsize_t pad_until;", "\tint extra;"),
        before(CMDLINE, PRINTS_CMDLINE, "\tm->extra = 1;"),
    ),
    "code with no hook": ("not_hookable", "_bcd2bin()", ("lib/bcd.c", "(val & 0x0f)", "(val & 0x07)")),
    "a Makefile": ("changed_build", "fs/proc/Makefile", ("fs/proc/Makefile", "+= cmdline.o", "+= cmdline.o more.o")),
    "a symbol that the kernel lacks": (
        "undefined_symbol",
        "came_later",
        before(CMDLINE, PRINTS_CMDLINE, "\textern void came_later(void);\n\tcame_later();"),
    ),
    "a compile error": (
        "does_not_compile",
        "fs/proc/util.c:8:",
        before(UTIL, "\tunsigned n = 0;", "\tint later = qstr->came_later;"),
    ),
}


@pytest.mark.parametrize("what", REFUSED)
def test_a_fix_is_refused_with_its_reason(patcher, what):
    code, named, *edits = REFUSED[what]
    problem = patcher.refusal(*edits)
    assert problem.code == code, problem
    assert named in problem.message


def test_a_fix_that_the_kernel_has_is_told_apart_from_one_that_does_not_apply(patcher):
    fixed = (cached_kernel().source / UTIL).read_text()
    faulty = fixed.replace("\t\tif (c > 9)\n\t\t\tgoto out;\n", "")
    assert patcher.attempt(unified_diff(UTIL, faulty, fixed)).attempt.problem.code == "already_fixed"
    other = unified_diff(UTIL, faulty, fixed).replace("n *= 10", "n *= 16").replace("*name++", "*text++")
    assert patcher.attempt(other).attempt.problem.code == "does_not_apply"


def test_a_changed_inline_function_that_the_whole_kernel_sees_is_too_wide(patcher):
    problem = patcher.refusal(("include/linux/seq_file.h", "m->count == m->size;", "m->count >= m->size;"))
    assert problem.code == "too_wide"


def test_source_that_did_not_build_the_kernel_is_found_out(patcher, tmp_path):
    kernel = cached_kernel()
    sources = Sources(kernel.source)
    sources.changed[UTIL] = [Line(text, None) for text in split(sources.original(UTIL).replace("c > 9", "c > 7"))]
    overlay.link_tree(sources, tmp_path / "tree", every_folder=False)
    overlay.write_files(sources, tmp_path / "tree", keep_numbers=False)
    paths = {"kernel_build": kernel.build, "kernel_image": kernel.image, "kernel": tmp_path / "tree"}
    task = patcher.new_task(fix((UTIL, "n += c;", "n += c + 1;")), **{name: str(path) for name, path in paths.items()})
    shutil.copytree(kernel.index, task.folder.work / INDEX)
    assert patcher.run_build().attempt.problem.code == "kernel_mismatch"
