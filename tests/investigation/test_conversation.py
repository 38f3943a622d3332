"""The `converse` stage against a scripted model."""

import pytest

from stage_runner.contracts.base import ProblemError
from stage_runner.contracts.investigation import AgentFolder, Subject, Turn
from stage_runner.documents import save
from tests.investigation.audited import ADVISORY, CONFIGURED, LOOKUP, audited, by_path, by_site, cite
from tests.investigation.test_agent import HOLDS, READ, UNKNOWN
from tests.support.consulting import reaching
from tests.support.model_server import Call, ModelServer
from tests.support.tasks import write_files


@pytest.fixture
def task(new_task):
    return audited(new_task, CONFIGURED, goal="Am I exposed?", step_limit=12)


def converse(task, script, judge=UNKNOWN, check=HOLDS, **subject):
    save(AgentFolder(task.folder).subject, Subject(**{"job_id": "abcd", "kind": "audit"} | subject))
    with ModelServer(review_code=script, judge_reachability=judge, check_evidence=check) as server, reaching(server):
        return task.run("converse"), server


def test_an_advisory_is_investigated_apart_and_only_its_verdict_comes_back(task):
    early = {"investigate": [ADVISORY.lower(), "CVE-0000-0"], "answer": "Too soon.", "plan": ["investigate"]}
    answer = {"answer": "Yes.", "evidence": [cite(task, "source/app.py", LOOKUP)]}
    readme = Call("read_file", {"path": "source/README.md"})
    result, server = converse(task, [early, answer], [readme, by_path(task)])
    assert (result.answer, result.support, result.evidence[0].line) == ("Yes.", "checked", 10)
    assert [(each.id, each.verdict) for each in result.verdicts] == [(ADVISORY, "reachable")]
    second = server.asked("review_code")[1].text
    assert f"{ADVISORY} in inkwell: reachable" in second and "no advisory CVE-0000-0" in second
    assert "for templates" not in second


def test_prose_cannot_change_a_verdict(task):
    lie = by_site(task, "unreachable", ["plain"], ("source/settings.ini", "style = fancy"))
    result, _ = converse(task, [{"investigate": [ADVISORY]}, {"answer": "It is unreachable."}], lie)
    assert (result.support, result.verdicts[0].verdict) == ("unsupported", "unknown")


@pytest.mark.parametrize("then", [{"answer": "All is safe."}, None])
def test_an_answer_whose_evidence_is_made_up_is_withheld(task, then):
    made_up = {"answer": "All is safe.", "evidence": [{"file": "source/app.py", "line": 3, "quote": "sanitize(text)"}]}
    result, _ = converse(task, [made_up, then or made_up])
    assert (result.support, result.evidence) == ("refused", [])
    assert "All is safe" not in result.answer and "does not say" in result.objections[0]


def test_a_model_that_never_answers_is_an_error_at_the_step_limit(task):
    with pytest.raises(ProblemError, match="limit of 12 steps"):
        converse(task, lambda asked: READ if "tools" in asked.body else {"notes": "more"})


def test_older_turns_are_cut_short(task):
    turns = [Turn(goal=f"question {n}", answer="word " * 100 + f"ending {n}") for n in range(4)]
    text = converse(task, {"answer": "Fine."}, turns=turns)[1].requests[0].text
    assert "question 0" in text and "ending 0" not in text and "ending 3" in text


def test_a_fuzz_tasks_reports_and_c_source_can_be_read_and_cited(new_task):
    task = new_task({"a.c": "void f(char *p) {\n  strcpy(name, p);\n}\n"}, model="scripted", goal="Why?")
    write_files(task.folder.crashes, {"bug1/crash_info.md": "stack-buffer-overflow in f"})
    answer = {"answer": "f copies\x1b[2J blindly.", "evidence": [cite(task, "source/a.c", "strcpy(name, p);")]}
    script = [Call("read_file", {"path": "crashes/bug1/crash_info.md"}), answer]
    result, server = converse(task, script, kind="fuzz", result={"executions": 77})
    assert (result.support, result.evidence[0].file, "\x1b" in result.answer) == ("checked", "a.c", False)
    assert '"executions":77' in server.requests[0].text and "overflow in f" in server.requests[1].last
