import io
import json
import zipfile
from pathlib import Path

import pytest

from stage_runner.contracts.coverage import CoverageSummary, Frontier
from stage_runner.contracts.crashes import Sample
from stage_runner.documents import save
from tests.support.scripting import scripted


@pytest.fixture
def task(api, small_plane):
    job = small_plane.service.submit([scripted()])
    return Path(job.output_dir), lambda path, **query: api.get(f"/api/task/{job.job_id}/{path}", params=query)


def function(file, covered):
    return {"name": "f", "file": file, "line": 1, "entered": covered > 0, "branches": {"covered": covered, "total": 4}}


def test_coverage_by_file_comes_from_the_frontier_until_the_report_is_written(task):
    root, get = task
    assert get("coverage").json() is None
    save(root / "fuzz/coverage/frontier.json", Frontier(functions=[function("a.c", 3), function("a.c", 0)]))
    [file] = get("coverage").json()["files"]
    assert (file["branches"], file["functions"]) == ({"covered": 3, "total": 8}, {"covered": 1, "total": 2})

    (root / "source/a.c").write_text("int a;")
    assert get("source", file="a.c").json() == {"path": "source/a.c", "coverage": None}
    measured = {"file": "a.c", "source": "source/a.c", "covered_lines": [1]}
    save(root / "fuzz/coverage/summary.json", CoverageSummary(files=[measured]))
    assert get("coverage").json()["final"]
    assert get("source", file="a.c").json()["coverage"]["covered_lines"] == [1]


def test_a_damaged_report_is_named_and_none_leads_out_of_the_folder(task, tmp_path):
    root, get = task
    (secret := tmp_path / "secret").write_text("secret")
    save(root / "fuzz/coverage/summary.json", CoverageSummary(files=[{"file": "a.c", "source": str(secret)}]))
    for file in ("a.c", str(secret), "../../../secret"):
        assert get("source", file=file).status_code == 404
    (root / "fuzz/harness_index.json").write_text("{")
    assert "fuzz/harness_index.json" in get("harnesses").json()["error"]["message"]


def test_a_crash_that_was_never_judged_has_a_stack_and_a_bundle_without_links(task, tmp_path):
    root, get = task
    assert get("crashes/abcd").status_code == get("crashes/abcd/bundle").status_code == 404
    sample = Sample(
        name="s",
        harness="h",
        revision="r",
        binary="b",
        seen_at=0,
        signature={"version": 1, "family": "abort", "site": []},
        trace={"crash_type": "abort", "family": "abort", "stack": [{"function": "f"}]},
    )
    save(root / "crashes/abcd/samples/s/sample.json", sample)
    (root / "crashes/abcd/input").write_bytes(b"\0\xff")
    (tmp_path / "secret").write_text("secret")
    (root / "crashes/abcd/link").symlink_to(tmp_path / "secret")
    report = get("crashes/abcd").json()
    assert (report["finding"], report["trace"]["stack"][0]["function"], report["files"]) == (None, "f", ["input"])
    bundle = zipfile.ZipFile(io.BytesIO(get("crashes/abcd/bundle").content))
    assert {name: bundle.read(name) for name in bundle.namelist()} == {"abcd/input": b"\0\xff"}


def test_the_transcript_is_paged_and_a_line_still_being_written_is_left_out(task):
    root, get = task
    assert get("transcript").json() == {"items": [], "next_cursor": None}
    lines = [json.dumps({"skill": "plan", "question": name, "reply": {"text": "é"}}) + "\n" for name in "abc"]
    (root / "transcript.jsonl").write_text("".join(lines) + '{"skill":')
    first = get("transcript", limit=2).json()
    rest = get("transcript", cursor=first["next_cursor"]).json()
    assert [each["question"] for each in first["items"] + rest["items"]] == ["a", "b", "c"]
    assert rest["next_cursor"] is None
