import subprocess

import pytest

from control_plane.cli.fixes import kernel_named, read_fixes
from stage_runner.contracts.base import ProblemError
from tests.support.command import run_harrow
from tests.support.tasks import write_files

PATCH = "--- a/x.c\n+++ b/x.c\n@@ -1 +1 @@\n-old\n+new\n"
RELEASE = "6.1.0-1-cloud-amd64"


def test_a_list_names_fixes_of_every_form_from_its_own_folder(tmp_path):
    listed = (
        '\ufeff# Today\r\n\r\n"my fix.patch" --check it.c  # urgent\r\n cve-2024-1111, CVE-2024-2222\r\nABCDEF123\r\n'
    )
    write_files(tmp_path, {"l/list": listed + "CVE-2024-1111", "l/my fix.patch": PATCH, "l/it.c": "int main;"})
    patch, *others = read_fixes(["l/list"], tmp_path)
    assert (patch.id, patch.patch, patch.check.language) == ("my fix", PATCH, "c")
    assert [fix.cve or fix.commit for fix in others] == ["CVE-2024-1111", "CVE-2024-2222", "abcdef123"]


def test_a_folder_gives_its_patches_in_order(tmp_path):
    write_files(tmp_path, {"2.diff": PATCH, "1.patch": PATCH, "0000-cover-letter.patch": "Hello", "notes": "x"})
    assert [fix.id for fix in read_fixes([str(tmp_path)])] == ["1", "2"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("CVE-2024-1111\nmissing.patch\n", "line 2: 'missing.patch' is not a file"),
        ("list\n", "cannot name another list"),
        ("# Nothing yet\n", "names 0"),
        ("", "is empty"),
        (PATCH.encode("utf-16"), "not UTF-8"),
        (PATCH * 30_000, "longer than"),
        ("".join(f"CVE-2024-{1000 + n}\n" for n in range(501)), "more than 500"),
    ],
    ids=range(7),
)
def test_a_file_that_cannot_be_used_is_refused_with_the_cause(tmp_path, content, cause):
    write_files(tmp_path, {"list": content})
    with pytest.raises(ProblemError, match=cause):
        read_fixes(["list"], tmp_path)


def test_commits_and_ranges_come_from_a_git_tree(tmp_path):
    def git(*arguments):
        subprocess.run(["git", "-c", "user.name=T", "-c", "user.email=t@example.invalid", *arguments], cwd=tmp_path)

    git("init", "--quiet")
    for number in range(3):
        write_files(tmp_path, {"x.c": f"version {number}\n"})
        git("add", "x.c")
        git("commit", "--quiet", "--message", f"Step {number}")
    one, both = read_fixes(["HEAD~1", "HEAD~2..HEAD"], tmp_path, git_tree=tmp_path)
    assert "+version 1" in one.patch
    assert "version 2" not in one.patch
    assert both.patch.index("Step 1") < both.patch.index("Step 2")
    with pytest.raises(ProblemError, match="nor a commit"):
        read_fixes(["--all"], tmp_path, git_tree=tmp_path)


def test_a_kernel_is_a_release_or_a_folder(tmp_path):
    assert kernel_named(f"{RELEASE}=6.1.4-1\n") == f"{RELEASE}=6.1.4-1"
    assert kernel_named(str(tmp_path / ".")) == str(tmp_path)
    with pytest.raises(ProblemError, match="neither"):
        kernel_named("6.1")


def test_a_folder_that_holds_harrows_own_data_is_no_kernel(tmp_path):
    write_files(tmp_path, {"fix.patch": PATCH})
    status, said = run_harrow(tmp_path / "home", "livepatch", tmp_path / "fix.patch", "--kernel", tmp_path)
    assert status == 2
    assert "would show" in said
