"""`harrow tune` over the real scheduler, with a graph whose result depends on the recipe."""

import json

import pytest
from langgraph.graph import END, START, StateGraph
from langgraph.types import interrupt

from control_plane.tuning.measuring import fits
from control_plane.tuning.report import Measure, Recipe, Report, figures_of, rank
from control_plane.tuning.search import _only_one
from stage_runner.contracts.models import ModelUsage
from stage_runner.contracts.stage import StageProgress
from stage_runner.documents import save
from tests.control.conftest import new_plane, own_environment, small_plane  # noqa: F401
from tests.control.test_cli import harrow  # noqa: F401
from tests.support.model_server import ModelServer
from tests.support.scripting import ScriptedExecutor, State, write_result
from tests.support.tasks import write_files
from workflow.graphs import GRAPHS
from workflow.opening import OPENINGS

TOKENS = {"concise": 100, "few-shot": 300, "step-by-step": 200}
GRID = ["--temperatures", "0,0.8", "--prompts", "concise,few-shot"]


def graph():
    """Every recipe solves `easy`. Only few-shot at 0 solves `hard`."""

    def work(state):
        spec = state["spec"]
        if spec["model"]:
            interrupt({"calls": [{"stage": "ask", "seconds": 600}]})
        solved = spec["code_url"].endswith("easy") or (spec["prompt"], spec["temperature"]) == ("few-shot", 0)
        return {"result": {"executions": int(solved), "coverage": {"branches": {"covered": int(solved), "total": 2}}}}

    graph = StateGraph(State)
    graph.add_node("work", work)
    graph.add_edge(START, "work")
    graph.add_edge("work", END)
    return graph


class Thinking(ScriptedExecutor):
    def __init__(self):
        super().__init__()
        self.interfere = lambda launch: None  # gives why the model stopped, or False to leave the stage running

    def start(self, launch):
        self.started.append(launch)
        if (stopped := self.interfere(launch)) is not False:
            usage = ModelUsage(requests=1, tokens=TOKENS[launch.request.spec.prompt], stopped=stopped or "")
            save(launch.folder.stage(launch.request) / "progress.json", StageProgress(model=usage))
            write_result(launch, output={})
        self._wake()


@pytest.fixture
def thinking(harrow, monkeypatch, tmp_path):  # noqa: F811
    executor = Thinking()
    monkeypatch.setattr("control_plane.scheduler.loop.executor_for", lambda *_, **__: executor)
    monkeypatch.setattr("tests.support.scripting.OUTPUTS", {"ask": {}})
    monkeypatch.setitem(GRAPHS, "fuzz", graph)
    monkeypatch.setitem(OPENINGS, "fuzz", [])
    write_files(tmp_path, {"easy/a.c": "", "hard/a.c": "", "cases.txt": "easy\nhard\n"})
    monkeypatch.chdir(tmp_path)
    with ModelServer() as server:
        for name, value in server.environment.items():
            monkeypatch.setenv(name, value)
        yield executor


@pytest.fixture
def tune(harrow, thinking):  # noqa: F811
    return lambda *options: harrow("tune", "cases.txt", *GRID, *options)


def stored(tmp_path):
    return json.loads((tmp_path / "optimization_report.json").read_text())


def test_the_best_recipe_is_reported_and_a_task_can_use_it(tune, harrow, thinking, tmp_path):  # noqa: F811
    status, printed, _ = tune()
    report = stored(tmp_path)
    assert (status, report["complete"], report["best"]) == (0, True, {"prompt": "few-shot", "temperature": 0})
    ranking = [(each["success_rate"], each["mean_tokens"]) for each in report["recipes"]]
    assert ranking == [(1, 300), (0.5, 100), (0.5, 100), (0.5, 300)]
    assert (report["without_model"]["successes"], report["without_model"]["tokens"]) == (1, 0)
    assert "Best: few-shot at 0" in printed and "may be chance" in printed
    assert all(launch.request.spec.fresh and "tuning:" in launch.request.spec.repository for launch in thinking.started)

    def recipe_of(*options):
        spec = json.loads(harrow("fuzz", "hard", "--json", "--recipe", "optimization_report.json", *options)[1])["spec"]
        return spec["prompt"], spec["temperature"]

    assert (recipe_of(), recipe_of("--temperature", "1")) == (("few-shot", 0), ("few-shot", 1))

    before = len(thinking.started)
    assert json.loads(tune("--json", "--prompts", "few-shot,step-by-step")[1])["best"] == report["best"]
    assert {launch.request.spec.prompt for launch in thinking.started[before:]} == {"step-by-step"}


def test_a_stopped_search_carries_on_with_the_very_task_that_was_running(tune, thinking, small_plane, tmp_path):  # noqa: F811
    def stop_the_sixth(launch):
        if len(thinking.started) == 6:
            thinking.observe = lambda launch: small_plane.service.stop(launch.request.task_id) and running(launch)
            return False
        return None

    running, thinking.interfere = thinking.observe, stop_the_sixth
    status, _, said = tune("--no-baseline")
    partial = stored(tmp_path)
    assert (status, partial["complete"], partial["cases_measured"]) == (3, False, 1)
    assert "carries on" in said and {each["trials"] for each in partial["recipes"]} == {1}

    thinking.observe = running
    assert tune("--no-baseline")[0] == 0
    assert [each["job_id"] for each in stored(tmp_path)["trials"][:6]] == [each["job_id"] for each in partial["trials"]]
    assert small_plane.service.counts()["success"] == 8


def test_an_outage_is_not_held_against_a_recipe_but_its_own_appetite_is(tune, thinking, tmp_path):
    thinking.interfere = lambda _: "The endpoint answered 503." if len(thinking.started) == 2 else None
    status, _, said = tune()
    assert (status, len(stored(tmp_path)["trials"])) == (3, 1) and "503" in said

    thinking.interfere = lambda _: "The limit of 100 tokens is reached."
    assert (tune("--prompts", "concise")[0], stored(tmp_path)["complete"]) == (0, True)


def test_there_is_nothing_to_tune_without_a_model(tune, monkeypatch, tmp_path):
    monkeypatch.delenv("HARROW_MODEL")
    status, _, said = tune()
    assert status == 2 and "no model to tune" in said and not (tmp_path / "optimization_report.json").exists()


def test_one_report_never_mixes_two_models(tune, monkeypatch):
    assert tune("--temperatures", "0", "--prompts", "concise", "--no-baseline")[0] == 0
    monkeypatch.setenv("HARROW_MODEL", "another")
    assert "has the trials of scripted" in tune()[2]
    assert "has the trials of scripted" in tune("--temperatures", "0", "--prompts", "concise", "--model", "third")[2]


def test_another_file_or_another_searchs_report_is_not_overwritten(tune, harrow, tmp_path):  # noqa: F811
    (tmp_path / "mine.json").write_text("{}")
    assert "is not a report" in tune("--out", "mine.json")[2]
    assert "is not a report" in harrow("fuzz", "easy", "--recipe", "mine.json")[2]
    assert (tmp_path / "mine.json").read_text() == "{}"
    with _only_one(tmp_path / "optimization_report.json"):
        assert "Another `harrow tune`" in tune()[2]


@pytest.mark.parametrize("option", [("--prompts", "terse"), ("--temperatures", "3"), ("--temperatures", ",")])
def test_a_wrong_grid_is_refused_before_any_task(tune, thinking, option):
    assert (tune(*option)[0], thinking.started) == (2, [])


def ranked(*measures):
    report = Report()
    recipes = [Recipe(prompt=prompt, temperature=0) for prompt in TOKENS]
    rank(report, [figures_of(recipe, some) for recipe, some in zip(recipes, measures, strict=False)])
    return report


def test_no_recipe_is_best_where_the_model_was_never_asked_or_never_helped():
    assert ranked([Measure(success=True)], [Measure(success=True)]).best is None
    assert ranked([Measure(success=False, tokens=5)], [Measure(success=False, tokens=9)]).best is None


def test_fewer_retries_count_for_more_than_fewer_tokens_and_a_clear_lead_is_not_called_chance():
    cheap, direct = Measure(success=True, retries=2, tokens=1), Measure(success=True, tokens=9)
    assert ranked([cheap], [direct]).best.prompt == "few-shot"
    report = ranked([Measure(success=False, tokens=1)] * 10, [direct] * 10)
    assert (report.notes, report.recipes[0].success_interval) == ([], (0.7225, 1))


def test_an_expectation_names_only_the_part_of_a_result_that_matters():
    result = {"findings": [{"id": "A", "verdict": "unknown"}, {"id": "B", "verdict": "reachable"}], "warnings": []}
    assert fits(result, {"findings": [{"id": "B", "verdict": "reachable"}], "warnings": []})
    assert not fits(result, {"findings": [{"id": "A", "verdict": "reachable"}]})
    assert not fits(result, {"findings": []}) and not fits(result, {"misspelt": None})
