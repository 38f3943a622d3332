"""From what a user names to the files in source/: the real submission, and the real stage in this process."""

import io
import json
import os
import tarfile
import zipfile
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from control_plane.service.sources import repository_of
from stage_runner.__main__ import run_stage
from stage_runner.contracts.base import ProblemError
from stage_runner.contracts.folder import TaskFolder
from stage_runner.contracts.source import GitAddress, SourceBudget
from stage_runner.contracts.stage import StageRequest
from stage_runner.contracts.task import TaskSpec
from stage_runner.documents import save
from stage_runner.fetching.archives import unpack
from tests.support.git_server import GitServer, commit, git


class Fetched:
    def __init__(self, source, output):
        self.source, self.commit, self.warnings = source, output["commit"], output["warnings"]
        self.files = {str(path.relative_to(source)): path.read_bytes() for path in source.rglob("*") if path.is_file()}


@pytest.fixture
def fetch(small_plane):
    def fetch(code_url, ref=None, private_hosts=None, times=1, **settings):
        spec = TaskSpec(code_url=str(code_url), ref=ref)
        job = small_plane.new_service(**settings).submit([spec], private_hosts=private_hosts)
        folder, request = (
            TaskFolder(Path(job.output_dir)),
            StageRequest(stage="init", seconds=120, task_id="t", spec=job.spec),
        )
        save(folder.stage(request) / "request.json", request)
        for _ in range(times):
            result = run_stage(folder.stage(request) / "request.json")
        if result.error:
            raise ProblemError(**result.error.model_dump())
        return Fetched(folder.source, result.output)

    return fetch


@pytest.fixture
def new_server(tmp_path, request, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    def new_server():
        server = GitServer(tmp_path)
        request.addfinalizer(server.close)
        return server

    return new_server


def refusal(fetch, *arguments, **options):
    with pytest.raises(ProblemError) as failure:
        fetch(*arguments, **options)
    return failure.value.problem


def write_tar(path, *entries, mode="w:gz"):
    """Each entry is (name, bytes) for a file, or (name, tar type, target) for a link."""
    with tarfile.open(path, mode) as tar:
        for name, *rest in entries:
            entry = tarfile.TarInfo(name)
            if len(rest) == 2:
                entry.type, entry.linkname = rest
                tar.addfile(entry)
            else:
                entry.size, entry.mode, entry.mtime = len(rest[0]), 0o4755, 1000
                tar.addfile(entry, io.BytesIO(rest[0]))
    return path


def test_a_folder_is_copied_byte_for_byte_and_left_as_it_was(fetch, tmp_path):
    folder = tmp_path / "ma bibliothèque"
    head = commit(folder, {"a.h": "int f();"})
    (folder / os.fsdecode(b"caf\xe9.c")).write_bytes(b"/* caf\xe9 */\r\n")
    (folder / "inside.h").symlink_to(folder / "a.h")
    os.mkfifo(folder / "pipe")
    os.utime(folder / "a.h", (1000, 1000))
    before = {path: path.lstat().st_mtime_ns for path in folder.rglob("*")}
    fetched = fetch(folder)
    assert fetched.files == {"a.h": b"int f();", "inside.h": b"int f();", "caf\udce9.c": b"/* caf\xe9 */\r\n"}
    assert (fetched.commit, (fetched.source / "inside.h").readlink()) == (head, Path("a.h"))
    assert (fetched.source / "a.h").stat().st_mtime == 1000
    assert fetched.source.parent.name.startswith("ma-bibliotheque-")
    assert {path: path.lstat().st_mtime_ns for path in folder.rglob("*")} == before


def test_a_folder_that_holds_harrows_home_is_copied_without_it(fetch, tmp_path):
    (tmp_path / "a.c").touch()
    assert fetch(tmp_path).files.keys() == {"a.c"}


def test_a_link_out_of_the_folder_is_not_followed_and_is_warned_of(fetch, tmp_path):
    (tmp_path / "lib").mkdir()
    (tmp_path / "common.h").write_text("outside")
    (tmp_path / "lib" / "common.h").symlink_to("../common.h")
    fetched = fetch(tmp_path / "lib")
    assert fetched.files == {}
    assert "'common.h'" in fetched.warnings[0]


def test_a_missing_empty_or_oversized_folder_is_refused(fetch, tmp_path, small_plane):
    folder = tmp_path / "lib"
    assert refusal(fetch, folder).message == f"{folder} does not exist."
    folder.mkdir()
    for name in "abc":
        (folder / name).touch()
    assert "2 files" in refusal(fetch, folder, max_source_files=2).message
    assert refusal(fetch, folder, ref="main").code == "bad_ref"
    assert list(small_plane.settings.output.iterdir()) == []
    (folder / "empty").mkdir()
    assert "empty" in refusal(fetch, folder / "empty").message


@pytest.mark.parametrize("over_http", [False, True])
def test_a_ref_may_be_a_branch_a_tag_or_a_commit(fetch, tmp_path, new_server, over_http):
    old = commit(tmp_path / "lib", {"a.c": "old"})
    git(tmp_path / "lib", "tag", "-a", "-m", "First", "v1")
    new = commit(tmp_path / "lib", {"a.c": "new"})
    url = f"{new_server().url}/lib" if over_http else tmp_path / "lib"
    for ref, expected in {"main": new, "v1": old, old: old, old[:8]: old}.items():
        fetched = fetch(url, ref)
        assert (fetched.commit, fetched.files) == (expected, {"a.c": b"new" if expected == new else b"old"})
    for ref in ("mian", "deadbeef", "--upload-pack=x", "a:b"):
        assert refusal(fetch, url, ref).message == f"The repository has no branch, tag or commit {ref!r}."


def test_an_empty_missing_or_oversized_repository_is_named(fetch, tmp_path, new_server):
    url = new_server().url
    git(tmp_path, "init", "--quiet", "empty")
    commit(tmp_path / "big", {"a.c": "x" * (2 << 20)})
    assert "empty" in refusal(fetch, f"{url}/empty").message
    assert refusal(fetch, f"{url}/absent").code == "bad_url"
    assert "1 MB" in refusal(fetch, f"{url}/big", max_source_mb=1).message


def test_submodules_come_at_their_pinned_commits_and_a_local_one_is_left_out(fetch, tmp_path, new_server):
    inner = commit(tmp_path / "inner", {"i.c": "pinned"})
    commit(tmp_path / "inner", {"i.c": "later"})
    middle = commit(tmp_path / "middle", {}, [("deep", "../inner", inner)])
    commit(tmp_path / "lib", {}, [("third party", "../middle", middle), ("local", str(tmp_path / "inner"), inner)])
    fetched = fetch(f"{new_server().url}/lib", times=2)
    assert {name: text for name, text in fetched.files.items() if ".gitmodules" not in name} == {
        "third party/deep/i.c": b"pinned"
    }
    assert fetched.warnings == ["Submodule 'local' was left out. Its URL is a local path."]


def test_credentials_go_to_their_own_host_only(fetch, tmp_path, new_server, monkeypatch):
    commit(tmp_path / "lib", {"a.c": ""})
    ours, other = new_server(), new_server()
    ours.required_login = other.required_login = "me:p@ss/word"
    assert refusal(fetch, f"{ours.url}/lib").code == "bad_credentials"
    monkeypatch.setenv("HARROW_GIT_CREDENTIALS", json.dumps({ours.authority: "me:p@ss/word"}))
    assert fetch(f"{ours.url}/lib").files == {"a.c": b""}
    ours.redirect_to = other.url
    assert refusal(fetch, f"{ours.url}/lib").code == "bad_credentials"
    assert set(other.logins) == {""}


def test_a_task_from_the_api_reaches_no_private_host_by_submodule_or_redirect(fetch, tmp_path, new_server):
    allowed, private = new_server(), new_server()
    inner = commit(tmp_path / "inner", {"i.c": ""})
    commit(tmp_path / "lib", {"a.c": ""}, [("inner", f"https://{private.authority}/inner", inner)])
    (warning,) = fetch(f"{allowed.url}/lib", private_hosts=[allowed.authority]).warnings
    assert "private or loopback" in warning
    allowed.redirect_to = private.url
    assert "redirects" in refusal(fetch, f"{allowed.url}/lib", private_hosts=[allowed.authority]).message
    assert private.logins == []


@pytest.mark.parametrize("mode", ["w", "w:gz", "w:bz2", "w:xz"])
def test_a_tar_loses_its_wrapping_folder_and_keeps_times_and_links(fetch, tmp_path, mode):
    entries = [("./lib-1.0/configure", b"x"), ("._lib-1.0", b"finder"), ("lib-1.0/soft", tarfile.SYMTYPE, "configure")]
    archive = write_tar(tmp_path / "lib", *entries, ("lib-1.0/hard", tarfile.LNKTYPE, "lib-1.0/configure"), mode=mode)
    fetched = fetch(archive, times=2)
    assert fetched.files == dict.fromkeys(["configure", "soft", "hard"], b"x")
    status = (fetched.source / "configure").stat()
    assert (status.st_mode & 0o7777, status.st_mtime) == (0o755, 1000)


def test_a_zip_from_windows_or_macos_unpacks_like_a_clean_one(fetch, tmp_path):
    with closing(zipfile.ZipFile(tmp_path / "lib.zip", "w")) as archive:
        for name in ("lib\\src\\é.c", "lib/a.h", "__MACOSX/lib/._a.h"):
            archive.writestr(name, "x")
    assert fetch(tmp_path / "lib.zip").files.keys() == {"src/é.c", "a.h"}


def test_an_archive_that_escapes_explodes_or_is_damaged_is_refused(fetch, tmp_path):
    outside = tmp_path / "outside"
    outside.mkdir()
    for entries in (
        [("../../../../outside/x", b"x")],
        [(f"{outside}/x", b"x")],
        [("link", tarfile.SYMTYPE, str(outside)), ("link/x", b"x")],
        [("hard", tarfile.LNKTYPE, "../inputs/origin.json")],
    ):
        assert "outside" in refusal(fetch, write_tar(tmp_path / "a.tgz", *entries)).message
    assert list(outside.iterdir()) == []
    bomb = write_tar(tmp_path / "a.tgz", ("zeros", bytes(3 << 20)))
    assert "limit of 2 MB" in refusal(fetch, bomb, max_source_mb=2).message
    for mode in ("w", "w:gz", "w:bz2", "w:xz"):
        whole = write_tar(tmp_path / "a.tar", ("a.c", os.urandom(200_000)), mode=mode).read_bytes()
        for content in (whole[:100_000], b"<html>Not found</html>", b""):
            (tmp_path / "a.tar").write_bytes(content)
            assert refusal(fetch, tmp_path / "a.tar").code == "bad_archive"


NAMES = st.lists(st.sampled_from(["a", "b", "..", "."]), min_size=1, max_size=3).map("/".join)
LINKS = st.tuples(NAMES, st.sampled_from([tarfile.SYMTYPE, tarfile.LNKTYPE]), NAMES)


@given(entries=st.lists(st.tuples(NAMES, st.just(b"x")) | LINKS, max_size=4))
def test_no_archive_writes_outside_its_folder(tmp_path_factory, entries):
    base = tmp_path_factory.mktemp("unpack")
    try:
        unpack(write_tar(base / "tar", *entries, mode="w"), base / "out", SourceBudget(max_bytes=10**6, max_files=99))
    except ProblemError as failure:
        assert failure.problem.code == "bad_archive"
    assert {path.name for path in base.iterdir()} == {"tar", "out"}


def test_every_spelling_of_a_repository_is_one_repository(tmp_path):
    commit(tmp_path / "clone", {"a.c": ""})
    git(tmp_path / "clone", "remote", "add", "origin", "https://token@Example.invalid/o/lib.git")
    spellings = [
        "https://example.invalid/o/lib/",
        "git@example.invalid:o/lib.git",
        "ssh://git@example.invalid:22/o/lib",
    ]
    assert {repository_of(url) for url in [*spellings, str(tmp_path / "clone")]} == {"example.invalid/o/lib"}
    (tmp_path / "clone" / "untracked").mkdir()
    assert repository_of(str(tmp_path / "clone" / "untracked")) == str(tmp_path / "clone" / "untracked")
    assert {repository_of(name) for name in ("lib-1.2.tar.gz", "lib_1.3+ds.orig.tar.xz", "lib.zip")} == {"lib"}
    assert repository_of(str(tmp_path / "a" / "v1.2.tar.gz")) != repository_of(str(tmp_path / "b" / "v1.2.tar.gz"))


@given(st.sampled_from(["https", "ssh", "ftp"]), st.text(st.sampled_from("ab:@/[]-?#%. 1"), max_size=12))
def test_a_password_never_survives_parsing_a_url(scheme, rest):
    try:
        address = GitAddress.parse(f"{scheme}://me:hunter2@{rest}")
    except ProblemError as failure:
        assert "hunter2" not in str(failure)
    else:
        assert "hunter2" not in address.url + address.repository
