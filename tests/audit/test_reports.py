"""The stages together, and the files that they end with."""

import json

import pytest

from stage_runner.contracts.audit import AuditFolder
from stage_runner.reachability.outputs.caveats import BY_MODEL
from stage_runner.reachability.outputs.markdown import markdown_report
from stage_runner.reachability.outputs.openvex import openvex_document
from stage_runner.reachability.outputs.sarif import sarif_log
from tests.support.audits import APP, record


def finish(task):
    for stage in ("dependencies", "advisories", "reachability"):
        task.run(stage)
    return task.run("audit-report")


@pytest.fixture
def example(new_audit, index):
    task = new_audit(APP, index.publish_examples())
    return task.folder, finish(task)


def test_reachable_findings_come_first_and_their_evidence_is_in_the_folder(example):
    folder, result = example
    summary = [(each.verdict, each.package, each.fixed_in) for each in result.findings]
    assert summary == [("reachable", "scroll", "1.1"), ("unknown", "ledger", None), ("unreachable", "quill", "1.1")]
    for step in result.findings[0].evidence:
        assert (folder.root / step.path).read_text().splitlines()[step.line - 1].strip() == step.code


def test_sarif_has_the_call_path_and_suppresses_what_is_unreachable(example):
    reachable, unknown, unreachable = json.loads(example[0].sarif.read_text())["runs"][0]["results"]

    def place(location):
        return location["physicalLocation"]["artifactLocation"]["uri"], location["physicalLocation"]["region"][
            "startLine"
        ]

    assert (reachable["level"], place(reachable["locations"][0])) == ("error", ("app.py", 7))
    assert place(reachable["codeFlows"][0]["threadFlows"][0]["locations"][-1]["location"]) == ("scroll/__init__.py", 8)
    assert (unknown["level"], place(unknown["locations"][0])) == ("warning", ("requirements.txt", 2))
    assert [bool(each["suppressions"]) for each in (reachable, unknown, unreachable)] == [False, False, True]


def test_openvex_has_what_each_status_requires(example):
    affected, pending, cleared = json.loads(AuditFolder(example[0]).openvex.read_text())["statements"]
    assert (affected["status"], affected["action_statement"]) == ("affected", "Upgrade scroll to 1.1 or later.")
    assert affected["products"][0]["subcomponents"] == [{"@id": "pkg:pypi/scroll@1.0"}]
    assert pending["status"] == "under_investigation"
    assert (cleared["status"], cleared["justification"]) == ("not_affected", "vulnerable_code_not_in_execute_path")


def test_with_no_findings_there_is_no_openvex_document_since_it_needs_a_statement(new_audit, index):
    index.publish_examples()
    task = new_audit(APP, [record("TEST-1", "another")])
    assert finish(task).findings == []
    assert task.folder.sarif.exists() and not AuditFolder(task.folder).openvex.exists()


@pytest.mark.parametrize(
    "write", [markdown_report, openvex_document, lambda result, _: sarif_log(result)], ids=["md", "vex", "sarif"]
)
def test_every_format_marks_a_models_verdict_and_an_assumed_version(example, write):
    result = example[1]
    for finding in result.findings[::2]:
        alone = result.model_copy(update={"findings": [finding]})
        assert BY_MODEL not in str(write(alone, "shop"))
        finding.decided_by = "model"
        assert BY_MODEL in str(write(alone, "shop"))
        assert ("is not pinned" in str(write(alone, "shop"))) == (finding.package == "quill")


def test_sarif_carries_warnings_and_gives_no_score_to_what_is_unreachable(example):
    result = example[1]
    result.warnings = ["moth was not audited."]
    for finding in result.findings:
        finding.severity = "critical"
    (run,) = sarif_log(result)["runs"]
    assert ["security-severity" in rule["properties"] for rule in run["tool"]["driver"]["rules"]] == [True, True, False]
    assert run["invocations"][0]["toolExecutionNotifications"][0]["message"]["text"] == "moth was not audited."


def test_an_advisorys_text_stays_text_in_markdown(new_audit, index):
    index.publish_examples()
    task = new_audit(APP, [record("TEST-1", "scroll", summary="<img src=x> [a](b) | c\n# d")])
    finish(task)
    assert r"\<img src=x\> \[a\](b) \| c \# d" in AuditFolder(task.folder).markdown.read_text()


def test_a_dependency_whose_code_cannot_be_had_clears_nothing_that_it_might_call(new_audit, index):
    files = {"requirements.txt": "scroll==1.0\ninhouse==1", "app.py": "import inhouse"}
    result = finish(new_audit(files, [*index.publish_examples(), record("TEST-4", "inhouse")]))
    assert [(each.id, each.doubts[0].kind) for each in result.findings] == [
        ("TEST-4", "unreadable"),
        ("TEST-1", "unreadable"),
    ]


def test_each_locked_version_of_a_package_is_judged_by_its_own_code(new_audit, index):
    for version, body in [("1", "pass"), ("2", "_work()"), ("3", "_work()")]:
        index.publish(
            "worm", version, {"worm.py": f"def dig():\n    {body}\ndef _work():\n    return {version == '3'}"}
        )
    lock = "".join(f"[[package]]\nname = 'worm'\nversion = '{version}'\n" for version in "12")
    advisory = record("TEST-1", "worm", "3", "`_work` does not check its input.")
    result = finish(new_audit({"uv.lock": lock, "app.py": "import worm\nworm.dig()"}, [advisory]))
    assert [(each.version, each.verdict) for each in result.findings] == [("2", "reachable"), ("1", "unreachable")]
