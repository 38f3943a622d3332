import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stage_runner.contracts.base import ProblemError
from stage_runner.cve import look_up, look_up_commit
from stage_runner.cve.records import read_pairs, read_record
from stage_runner.fetching import web
from tests.support.cve_server import INTRODUCED, STABLE, CveServer, cve_record, osv_record

CVE = "CVE-2031-10001"
RELEASES = ["5.4.291", "5.15.179", "6.1.129", "6.12.14", "6.14"]


def diff(release):
    return f"--- a/lib/demo.c\n+++ b/lib/demo.c\n@@ -1 +1 @@\n-old\n+new in {release}\n"


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(web, "FIRST_PAUSE_SECONDS", 0)
    with CveServer() as server:
        for name, value in server.environment.items():
            monkeypatch.setenv(name, value)
        server.commits = server.publish(CVE, {release: diff(release) for release in RELEASES})
        yield server


def edit_record(server, change):
    record = json.loads(server.pages[server.record_path(CVE)])
    change(record, record["containers"]["cna"])
    server.pages[server.record_path(CVE)] = json.dumps(record).encode()


def refusal(*arguments):
    with pytest.raises(ProblemError) as caught:
        look_up(*arguments)
    return caught.value.problem


@pytest.mark.parametrize("path", ["/published/{year}/{id}.json", "/v1/vulns/{id}"])
@pytest.mark.parametrize(
    ("kernel", "release", "noted"),
    [
        ("6.1.0-18-cloud-amd64", "6.1.129", False),
        ("6.12", "6.12.14", False),
        (None, "6.14", False),
        ("5.10.134-16.an8.x86_64", "5.15.179", True),
        ("6.13.1", "6.14", True),
        ("7.0", "6.14", True),
    ],
)
def test_the_fix_for_the_kernels_own_series_or_the_next_is_chosen(server, monkeypatch, path, kernel, release, noted):
    monkeypatch.setenv("HARROW_CVE_URL", server.url + path)
    found = look_up(CVE, kernel)
    (chosen,) = found.chosen
    assert (chosen.commit, chosen.subject) == (server.commits[release], "demo: check the length")
    assert f"+new in {release}\n" in chosen.patch
    assert (len(found.fixes), bool(found.notes)) == (len(RELEASES), noted)


@pytest.mark.parametrize("typed", [" cve-2031-10001\r\n", "CVE\u20112031\u201110001"])
def test_an_id_reads_as_people_paste_it(server, typed):
    assert look_up(typed).id == CVE


@pytest.mark.parametrize("typed", ["", "2031-10001", "CVE-2031-1", "CVE-2031-10001/../x", "CVE-2031-10001?a"])
def test_what_is_no_id_is_refused_before_anything_is_asked(server, typed):
    assert (refusal(typed).code, server.asked) == ("bad_cve", [])


def test_lists_that_do_not_add_up_are_not_paired_by_guessing(server):
    edit_record(server, lambda _, container: container["affected"][1]["versions"].pop(2))
    found = look_up(CVE, "6.1")
    assert [patch.commit for patch in found.chosen] == [server.commits["6.14"]]
    assert "does not say which series" in found.notes[0]


def test_the_kernels_table_of_pairs_gives_a_fix_of_two_commits_in_order(server):
    server.add_commit("b" * 40, "demo: and the offset", diff("6.1.130"))
    rows = [f"4.1:{INTRODUCED}:{release}:{commit}" for release, commit in server.commits.items()]
    table = ["# dyad version: 0", f"4.1:{INTRODUCED}:6.1.130:{'b' * 40}", *rows, f"4.19.7:{'c' * 40}:0:0"]
    server.pages[server.record_path(CVE, "dyad")] = "\n".join(table).encode()
    assert [patch.release for patch in look_up(CVE, "6.1").chosen] == ["6.1.129", "6.1.130"]


def test_abbreviated_commits_are_completed_from_the_references(server):
    def abbreviate(_, container):
        for span in container["affected"][0]["versions"]:
            span["lessThan"] = span["lessThan"][:12]

    edit_record(server, abbreviate)
    assert look_up(CVE, "6.1").chosen[0].commit == server.commits["6.1.129"]


def test_an_older_record_gives_its_linked_commit_and_not_a_release_tag(server):
    fix = server.commits["6.14"]
    links = [
        f"https://git.kernel.org/cgit/linux/kernel/git/torvalds/linux.git/commit/?id={fix}",
        f"https://github.com/torvalds/linux/commit/{fix[:12]}",
        f"https://git.kernel.org/linus/{INTRODUCED}",
        f"https://github.com/someone/exploit/commit/{'e' * 40}",
    ]
    span = {"type": "GIT", "repo": STABLE, "events": [{"introduced": INTRODUCED}, {"fixed": "7" * 40}]}
    record = {"id": CVE, "affected": [{"ranges": [span]}], "references": [{"url": link} for link in links]}
    server.pages[server.record_path(CVE)] = json.dumps(record).encode()
    found = look_up(CVE, "6.1")
    assert [patch.commit for patch in found.chosen] == [fix]
    assert "check them" in found.notes[0]


def test_a_commit_is_fetched_by_its_hash_alone(server):
    assert "+new in 6.14" in look_up_commit(server.commits["6.14"]).patch
    with pytest.raises(ProblemError, match="not a commit's hash"):
        look_up_commit("HEAD&id2=1")


def test_unknown_rejected_and_foreign_cves_each_say_so(server):
    assert "is not published at" in refusal("CVE-2031-99999").message
    edit_record(server, lambda _, container: container.update(affected=[], references=[]))
    assert "no commit of the Linux kernel" in refusal(CVE).message
    edit_record(server, lambda record, _: record["cveMetadata"].update(state="REJECTED"))
    assert "rejected" in refusal(CVE).message


def test_the_next_address_is_tried_and_an_outage_is_not_called_an_unknown_id(server, monkeypatch):
    monkeypatch.setenv("HARROW_CVE_URL", f"{server.url}/down/{{id}} {server.url}/v1/vulns/{{id}}")
    server.pages[f"/down/{CVE}"] = server.pages["/down/CVE-2031-99999"] = [(503, {}, b"")]
    assert look_up(CVE).url.endswith(f"/v1/vulns/{CVE}")
    assert refusal("CVE-2031-99999").code == "cve_unavailable"


def test_a_busy_server_and_a_cut_reply_are_tried_again(server):
    path = server.record_path(CVE)
    whole = server.pages[path]
    cut = (200, {"Content-Length": len(whole)}, whole[:50])
    server.pages[path] = [(429, {"Retry-After": "0"}, b""), cut, (200, {}, whole)]
    assert look_up(CVE).chosen
    assert server.asked.count(path) == 3


def test_a_pause_longer_than_the_time_allowed_is_not_waited_for(server):
    server.pages[server.record_path(CVE)] = [(429, {"Retry-After": "86400"}, b"")]
    assert "429" in refusal(CVE).message


@pytest.mark.parametrize("page", [b"<!doctype html>Are you a robot?", b"From " + b"9" * 40 + b"\n\ndiff --git a b\n"])
def test_a_page_or_another_commit_is_not_taken_for_the_patch(server, page):
    server.pages[f"/patch/?id={server.commits['6.14']}"] = page
    assert "did not send the patch" in refusal(CVE).message


@pytest.mark.parametrize("page", [b"<html>", b"[]", b'{"id": "CVE-2031-2222"}', b"[" * 100_000])
def test_what_is_not_this_cves_record_is_refused(server, page):
    server.pages[server.record_path(CVE)] = page
    assert refusal(CVE).code == "cve_unavailable"


def test_an_endless_patch_is_refused(server):
    server.pages[f"/patch/?id={server.commits['6.14']}"] += b"+\n" * (3 << 20)
    assert "limit of 4 MB" in refusal(CVE).message


def test_a_mirrors_password_is_in_no_result_or_message(server, monkeypatch):
    for name, value in server.environment.items():
        monkeypatch.setenv(name, value.replace("//", "//mirror:hunter2@"))
    assert "hunter2" not in look_up(CVE).model_dump_json() + refusal("CVE-2031-99999").model_dump_json()


def test_an_address_with_no_place_for_the_id_is_refused(server, monkeypatch):
    monkeypatch.setenv("HARROW_CVE_URL", server.url)
    assert "HARROW_CVE_URL must be" in refusal(CVE).message


@given(st.sets(st.tuples(st.integers(4, 7), st.integers(0, 20)), min_size=1, max_size=9), st.booleans())
def test_every_commit_is_paired_with_its_own_release(series, osv):
    *stable, mainline = (f"{major}.{minor}" for major, minor in sorted(series))
    releases = [*(f"{each}.{300 - 30 * index}" for index, each in enumerate(stable)), mainline]
    commits = {release: f"{index + 2:x}" * 40 for index, release in enumerate(releases)}
    fixes = read_record((osv_record if osv else cve_record)(CVE, commits)).fixes
    assert [fix.commit for fix in fixes] == list(commits.values())
    assert [fix.release for fix in fixes] == [*releases[:-1], None if osv else mainline]


KEYS = st.sampled_from(["id", "cveMetadata", "containers", "cna", "affected", "ranges", "type", "references", "url"])


@given(st.recursive(st.none() | st.text(max_size=3), lambda inner: st.lists(inner) | st.dictionaries(KEYS, inner)))
def test_any_json_is_read_or_refused_and_names_no_fix_by_accident(document):
    with suppress(ValueError):
        assert read_record(document).fixes == []
    assert read_pairs(str(document)) == []
