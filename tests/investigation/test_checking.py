"""The mechanical check, against claims whose author may be wrong or lying. No model takes part."""

import time

import pytest

from skills.judge_reachability.schema import Answer
from stage_runner.contracts.audit import Doubt, Place
from stage_runner.investigation.checking import Checker
from stage_runner.investigation.code import Code, ObjectionError
from tests.investigation.audited import (
    CONFIGURED,
    FIXED,
    GUARDED,
    INSTALLED,
    LOOKUP,
    analysis_of,
    audited,
    by_path,
    by_site,
    cite,
    edited,
)

SAFE = ["plain", "bold"]


def prove(task, claim, finding=None):
    finding = finding or analysis_of(task).findings[0]
    checker = Checker(Code(task.folder, [("inkwell", "1.0")]), [finding], time.monotonic() + 600)
    return checker.prove(finding, Answer.model_validate(claim))


@pytest.fixture
def configured(new_task):
    task = audited(new_task, CONFIGURED | {".env": "STYLE=expand\n"})
    assert analysis_of(task).findings[0].verdict == "unknown"
    return task


def test_a_true_path_is_accepted_with_its_real_lines(configured):
    claim = by_path(configured)
    claim["path"][1]["line"] += 1  # models miscount
    steps = [(step.package, step.file, step.line, step.function) for step in prove(configured, claim).evidence]
    assert steps == [
        (None, "app.py", 10, "render"),
        ("inkwell", "inkwell/__init__.py", 10, "fancy"),
        ("inkwell", "inkwell/__init__.py", 14, "expand"),
    ]


def test_given_the_name_the_analysis_finds_the_rest_of_the_path(configured):
    proof = prove(configured, by_site(configured, "reachable", ["fancy"], ("source/settings.ini", "style = fancy")))
    assert proof.evidence[-1].function == "inkwell.expand"
    assert [step.code for step in proof.evidence if step.path == "source/app.py"][-1] == f"return {LOOKUP}"


@pytest.mark.parametrize(
    ("index", "change", "objection"),
    [
        (0, {"file": "source/main.py"}, "cannot be read"),
        (0, {"file": "audit/analysis.json"}, "outside the source"),
        (0, {"file": "../other/source/app.py"}, "not a path from the task's folder"),
        (0, {"line": 900}, "there is no line 900"),
        (0, {"line": 2}, "does not say"),
        (0, {"quote": "inkwell.fancy(text)"}, "does not say"),
        (0, {"quote": "("}, "does not say"),
        (0, {"line": 8, "quote": "inkwell.expand(text)"}, "is a comment"),
        (0, {"line": 7, "quote": "settings.read(", "named_at": None}, "does not call fancy"),
        (0, {"named_at": None}, "does not call fancy"),
        (0, {"named_at": {"file": "source/settings.ini", "line": 1, "quote": "[look]"}}, "does not name fancy"),
        (0, {"named_at": {"file": "source/settings.ini", "line": 3, "quote": "# style = expand"}}, "is prose"),
        (0, {"named_at": {"file": "source/README.md", "line": 1, "quote": "style = expand"}}, "is prose"),
        (0, {"named_at": {"file": "source/.env", "line": 1, "quote": "STYLE=expand"}}, "may hold secrets"),
        (1, {"file": FIXED}, "nor part of a release that it installs"),
        (2, {"line": 6, "quote": "return text.upper()"}, "does not call bold"),
    ],
)
def test_a_path_with_one_false_step_is_refused(configured, index, change, objection):
    claim = by_path(configured)
    claim["path"][index] |= change
    with pytest.raises(ObjectionError, match=objection):
        prove(configured, claim)


@pytest.mark.parametrize(
    ("kept", "objection"),
    [(slice(0, 2), "not in the vulnerable code"), (slice(1, 3), "must start in the project"), (slice(0), "needs a")],
)
def test_a_path_must_lead_all_the_way(configured, kept, objection):
    claim = by_path(configured)
    with pytest.raises(ObjectionError, match=objection):
        prove(configured, claim | {"path": claim["path"][kept]})


@pytest.mark.parametrize(
    ("source", "objection"),
    [
        ("import inkwell\nif False:\n    inkwell.expand('x')\n", "never runs"),
        ("import inkwell\ndef f():\n    return\n    inkwell.expand('x')\n", "never runs"),
        ("import re as inkwell\ninkwell.expand('x')\n", "does not call expand"),
        ("'''\ninkwell.expand('x')\n'''\n", "docstring"),
    ],
)
def test_a_call_that_is_only_there_in_name_is_refused(new_task, source, objection):
    task = audited(new_task, CONFIGURED | {"old.py": source})
    path = [cite(task, "source/old.py", "inkwell.expand("), cite(task, INSTALLED, "def expand")]
    with pytest.raises(ObjectionError, match=objection):
        prove(task, {"verdict": "reachable", "path": path})


@pytest.mark.parametrize(("kind", "accepted"), [("unlocated", True), ("dynamic", False)])
def test_a_path_may_start_where_the_certain_calls_end(new_task, kind, accepted):
    task = audited(new_task, {"app.py": "import inkwell\ninkwell.fancy('x')\n"})
    (finding,) = analysis_of(task).findings
    *certain, last = finding.evidence
    at = last.model_dump(include=set(Place.model_fields))
    finding.doubts, finding.symbols[0].confidence = [Doubt(kind=kind, reason="", at=at, path=certain)], "possible"
    claim = {"verdict": "reachable", "path": [cite(task, INSTALLED, "def expand")]}
    if accepted:  # the doubt was whether this function is at fault, not whether it runs
        assert [step.line for step in prove(task, claim, finding).evidence] == [2, 10, 13]
    else:
        with pytest.raises(ObjectionError, match="must start in the project"):
            prove(task, claim, finding)


@pytest.mark.parametrize("spread", [LOOKUP, "getattr(  # é\n                inkwell,\n                style)(text)"])
def test_an_allow_list_that_holds_makes_it_unreachable(new_task, spread):
    task = audited(new_task, edited(GUARDED, LOOKUP, spread))
    assert analysis_of(task).findings[0].verdict == "unknown"
    assert "can only take bold, plain" in prove(task, by_site(task, "unreachable", SAFE)).reason


ELSEWHERE = "import inkwell\ndef other(name):\n    return getattr(inkwell, name)('x')\n"
KEY = "-----BEGIN PRIVATE KEY-----" + "A" * 64


@pytest.mark.parametrize(
    ("project", "names", "objection"),
    [
        (edited(GUARDED, "raise ValueError(style)", "print(style)"), SAFE, "whatever a caller passes"),
        (edited(GUARDED, '"bold"', '"bold", "expand"'), SAFE, "can take bold, expand, plain"),
        (edited(GUARDED, '"plain"', '"fancy"'), ["bold", "fancy"], "the analysis says reachable"),
        (GUARDED | {"other.py": ELSEWHERE}, SAFE, "the analysis says unknown"),
        (GUARDED | {"plugin.py": "import app\napp.STYLES += ('expand',)\n"}, SAFE, "may be changed"),
        (edited(GUARDED, "import inkwell", f"import inkwell  # {KEY}."), SAFE, "holds a key"),
    ],
    ids=["not enforced", "left out", "indirect", "second lookup", "extended", "not verbatim"],
)
def test_true_quotations_do_not_make_a_reachable_flaw_unreachable(new_task, project, names, objection):
    task = audited(new_task, project)
    with pytest.raises(ObjectionError, match=objection):
        prove(task, by_site(task, "unreachable", names))


def test_a_setting_or_a_bare_opinion_rules_nothing_out(new_task):
    task = audited(new_task, CONFIGURED | {"settings.ini": "[look]\nstyle = plain\n"})
    with pytest.raises(ObjectionError, match="cannot be ruled out"):
        prove(task, by_site(task, "unreachable", ["plain"], ("source/settings.ini", "style = plain")))
    with pytest.raises(ObjectionError, match="needs `sites`"):
        prove(task, {"verdict": "unreachable", "reason": "Trust me."})


def test_a_name_that_the_allow_list_leaves_out_does_not_make_it_reachable(new_task):
    task = audited(new_task, GUARDED | {"names.py": "OLD = 'expand'\n"})
    with pytest.raises(ObjectionError, match="can only take bold, plain"):
        prove(task, by_site(task, "reachable", ["expand"], ("source/names.py", "OLD = 'expand'")))
