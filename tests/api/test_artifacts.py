import os
from pathlib import Path

import pytest

from tests.support.scripting import scripted


@pytest.fixture
def task(api, small_plane):
    job = small_plane.service.submit([scripted()])
    root = Path(job.output_dir)
    for name in ("run_summary.json", "fuzz/a b é.c", "fuzz/corpus/x/1", "source/page.html", "source/x.svg", "work/o"):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(name)
    return root, lambda path="", **query: api.get(f"/api/task/{job.job_id}/artifacts{path}", params=query)


def paths(reply):
    return [item["path"] for item in reply.json()["items"]]


def test_the_listing_pages_through_the_output_and_enters_the_source_only_when_asked(task):
    _, get = task
    first = get(limit=2)
    assert paths(first) == ["run_summary.json", "fuzz/a b é.c"]
    assert paths(get(cursor=first.json()["next_cursor"])) == ["fuzz/corpus/x/1"]
    assert paths(get(folder="source")) == ["source/page.html", "source/x.svg"]
    assert paths(get(folder="fuzz", recursive=False)) == ["fuzz/a b é.c", "fuzz/corpus"]
    assert get("/fuzz/a b é.c").text == "fuzz/a b é.c"


def test_nothing_outside_the_folder_can_be_read_or_listed(task, tmp_path):
    root, get = task
    (tmp_path / "private").mkdir()
    (tmp_path / "private/key").write_text("secret")
    (root.parent / "sibling").write_text("secret")
    (root / "file-link").symlink_to(tmp_path / "private/key")
    (root / "folder-link").symlink_to(tmp_path / "private")
    os.mkfifo(root / "pipe")
    for path in (
        "file-link",
        "folder-link/key",
        "%2E%2E/sibling",
        f"{tmp_path}/private/key",
        "pipe",
        "fuzz",
        "x" * 300,
    ):
        assert get(f"/{path}").status_code == 404, path
    for folder in ("folder-link", "..", str(tmp_path), "pipe"):
        assert get(folder=folder).status_code == 404, folder
    assert paths(get()) == ["run_summary.json", "fuzz/a b é.c", "fuzz/corpus/x/1"]


def test_a_repositorys_page_can_run_no_script_and_other_types_are_downloads(task):
    _, get = task
    page, image = get("/source/page.html").headers, get("/source/x.svg").headers
    assert page["Content-Security-Policy"].startswith("sandbox allow-same-origin; default-src 'none';")
    assert page["X-Content-Type-Options"] == "nosniff"
    assert image["Content-Type"] == "application/octet-stream"
    assert image["Content-Disposition"].startswith("attachment")


def test_odd_names_and_dates_do_not_break_the_listing(task):
    root, get = task
    (root / os.fsdecode(b"caf\xe9")).touch()
    (root / 'line\r\nbreak"').write_text("odd")
    os.utime(root / "run_summary.json", (0, -(2**31)))
    assert paths(get())[:2] == ['line\r\nbreak"', "run_summary.json"]
