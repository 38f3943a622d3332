"""Matching advisories, from the bulk zip and from an OSV on loopback."""

from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stage_runner.contracts.audit import AuditFolder, Matches
from stage_runner.contracts.base import ProblemError
from stage_runner.documents import load
from stage_runner.fetching.osv import OsvApi
from stage_runner.reachability.advisories.records import Record
from tests.support.audits import record, zipped

PROJECT = {"requirements.txt": "Big_Bird==1.0"}


def matches(task):
    task.run("dependencies")
    task.run("advisories")
    return load(AuditFolder(task.folder).matches, Matches)


@given(data=st.data(), bounds=st.sets(st.integers(1, 30), min_size=1, max_size=6), version=st.integers(0, 31))
def test_ranges_hold_whatever_the_order_of_their_events(data, bounds, version):
    events = [{("introduced", "fixed")[at % 2]: f"1.{bound}"} for at, bound in enumerate(sorted(bounds))]
    stored = record("TEST-1", "bird")
    stored["affected"][0]["ranges"][0]["events"] = data.draw(st.permutations(events))
    is_inside = sum(bound <= version for bound in bounds) % 2 == 1
    assert Record.model_validate(stored).affects("bird", f"1.{version}.0") == is_inside


def test_last_affected_includes_its_version_and_a_list_of_versions_counts_too():
    stored = record("TEST-1", "bird", fixed=None)
    stored["affected"][0]["ranges"][0]["events"].append({"last_affected": "2"})
    stored["affected"][0]["versions"] = ["5.0", "2013-odd"]
    affected = [
        each for each in ("0a1", "2.0", "2.1", "5", "2013-odd") if Record.model_validate(stored).affects("bird", each)
    ]
    assert affected == ["0a1", "2.0", "5", "2013-odd"]


def test_aliases_are_merged_and_withdrawn_records_skipped(new_audit):
    records = [
        record("GHSA-1", "big-bird", "1.1", aliases=["CVE-1"]),
        record("PYSEC-1", "Big.Bird", "1.2", aliases=["CVE-2"]),
        record("OTHER-1", "big-bird", "1.1", aliases=["CVE-1", "CVE-2"]),
        record("GONE-1", "big-bird", withdrawn="2024-01-01T00:00:00Z"),
        record("OLD-1", "big-bird", "0.9", modified="1-01-01T00:00:00Z"),
    ]
    found = matches(new_audit(PROJECT, records))
    (advisory,) = found.advisories
    assert (advisory.id, advisory.aliases) == ("PYSEC-1", ["CVE-1", "CVE-2", "GHSA-1", "OTHER-1"])
    assert advisory.fixed_in == "1.2"
    assert found.data.as_of.startswith("2024-05-01")
    assert found.data.age_days > 300


def test_a_summary_says_what_is_wrong_and_not_what_the_package_is(new_audit):
    stored = record(
        "TEST-1", "big-bird", details="Big Bird is a library for singing. Long songs use all memory. Sorry."
    )
    assert matches(new_audit(PROJECT, [stored])).advisories[0].summary == "Long songs use all memory"


def test_the_fix_is_compared_with_the_last_final_release_before_it(new_audit, index):
    for version in ("1.0", "1.4", "1.5rc1", "1.5.1", "2"):
        index.publish("big-bird", version, {"bird.py": ""})
    assert matches(new_audit(PROJECT, [record("TEST-1", "big-bird", "1.5")])).advisories[0].compared == ("1.4", "1.5.1")


@pytest.mark.parametrize(
    ("details", "compared"),
    [
        ("Bird before 1.2 is slow.", ("1.1", "1.3")),
        ("This was patched in Bird version 1.4.", ("1.2", "1.4")),
        ("Bird before 1.9, which was never published, is slow.", ("1.2", "1.3")),
        ("Bird before 2.1, whose fix the older branch got too, is slow.", ("1.2", "1.3")),
    ],
)
def test_where_the_text_disputes_the_records_fix_the_comparison_spans_both(new_audit, index, details, compared):
    for version in ("1.0", "1.1", "1.2", "1.3", "1.4", "2.0", "2.1"):
        index.publish("big-bird", version, {"bird.py": ""})
    stored = record("TEST-1", "big-bird", "1.3", details)
    stored["affected"][0]["ranges"][0]["events"] += [{"introduced": "2.0"}, {"fixed": "2.1"}]
    (advisory,) = matches(new_audit(PROJECT, [stored])).advisories
    assert (advisory.fixed_in, advisory.compared) == ("1.3", compared)


@pytest.mark.parametrize(
    "content", [b"not a zip", zipped({}), zipped({"A.json": "{"}), zipped({"A.json": '{"id": "A"}'})]
)
def test_a_zip_without_usable_records_is_an_error_and_not_a_clean_result(new_audit, content):
    task = new_audit(PROJECT, [record("TEST-1", "bird")])
    AuditFolder(task.folder).advisory_zip.write_bytes(content)
    with pytest.raises(ProblemError, match="advisory zip cannot be used"):
        matches(task)


def test_every_page_of_every_query_is_read_in_batches_of_a_thousand(index):
    index.osv.records = [
        record(f"TEST-{name}-{n}", name) for name, count in [("p7", 5), ("p1100", 3), ("p9", 1)] for n in range(count)
    ]
    with closing(OsvApi(30)) as api:
        found = api.affecting([(f"p{number}", "1") for number in range(1200)])
    assert {at: len(ids) for at, ids in enumerate(found) if ids} == {7: 5, 9: 1, 1100: 3}


def test_a_busy_osv_is_asked_again_and_its_answers_are_kept(new_audit, index):
    index.osv.records, index.osv.failures = [record("TEST-1", "big-bird")], [429, 503]
    task = new_audit(PROJECT)
    assert [each.id for each in matches(task).advisories] == ["TEST-1"]
    index.osv.requests.clear()
    assert matches(task).data.age_days == 0
    assert not index.osv.requests


@pytest.mark.parametrize("failures", [[500] * 9, [404], [200]])
def test_an_osv_that_gives_no_answer_is_an_error_and_not_a_clean_result(new_audit, index, failures):
    index.osv.failures = failures
    with pytest.raises(ProblemError) as caught:
        matches(new_audit(PROJECT))
    assert caught.value.problem.code == "advisories_unavailable"


def test_a_local_build_has_the_advisories_of_its_release():
    stored = record("TEST-1", "bird", fixed=None)
    stored["affected"][0]["ranges"][0]["events"].append({"last_affected": "2.1"})
    assert Record.model_validate(stored).affects("bird", "2.1+cpu")


def test_a_range_ends_at_its_limit_and_counts_after_a_range_of_commits():
    stored = record("TEST-1", "bird", fixed=None)
    ranges = stored["affected"][0]["ranges"]
    ranges[0]["events"].append({"limit": "2"})
    ranges.insert(0, {"type": "GIT", "events": [{"introduced": "0"}, {"fixed": "9abc"}]})
    assert [Record.model_validate(stored).affects("bird", each) for each in ("1.9", "2")] == [True, False]
