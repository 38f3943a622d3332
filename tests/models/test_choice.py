"""Which model a task gets."""

from contextlib import closing

import pytest

from control_plane.service import Service
from control_plane.service.model_choice import place_replay, settle_model
from control_plane.settings import Settings
from skills.shapes import Reply
from skills.transcript import Exchange
from stage_runner.contracts.base import ProblemError
from stage_runner.contracts.folder import TaskFolder
from stage_runner.contracts.task import TaskSpec

SET = {"model": "house", "model_base_url": "http://model.invalid/v1", "model_token_limit": 1000}
LINE = Exchange(skill="plan", question="plan-1", reply=Reply(text="{}")).model_dump_json().encode()


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with closing(Service(Settings(home=tmp_path_factory.mktemp("home")))) as service:
        yield service


@pytest.fixture
def settle(service):
    return lambda settings, by_operator=False, **spec: settle_model(
        service.store, Settings(**settings), TaskSpec(code_url="library", **spec), by_operator=by_operator
    )


def test_a_key_alone_turns_no_model_on(settle):
    assert settle({"model_api_key": "sk-123456789"}) == {"model": None}


def test_a_task_takes_the_settings_unless_it_says_otherwise(settle):
    assert settle(SET) == {"model": "house", "temperature": None, "prompt": "concise", "token_limit": 1000}
    own = {"model": "other", "temperature": 0, "prompt": "few-shot", "token_limit": 10}
    assert settle(SET | {"model_temperature": 1}, **own) == own
    assert settle(SET, model="none") == {"model": None}


@pytest.mark.parametrize(
    ("settings", "spec", "why"),
    [
        (SET | {"model": None}, {"model": "mine"}, "uses no model"),
        (SET, {"token_limit": 0}, "at most 1,000 tokens"),
        (SET, {"token_limit": 1001}, "at most 1,000 tokens"),
        (SET, {"model": "replay:/some/file"}, "only its own tasks"),
    ],
)
def test_only_the_installations_own_user_may_go_beyond_its_settings(settle, settings, spec, why):
    assert settle(settings, by_operator=True, **spec).items() >= spec.items()
    with pytest.raises(ProblemError, match=why):
        settle(settings, **spec)


def test_a_name_with_no_address_or_key_sends_the_source_nowhere(settle):
    with pytest.raises(ProblemError, match="HARROW_MODEL_BASE_URL"):
        settle({"model": "llama"})


@pytest.mark.parametrize(
    ("content", "why"),
    [(b"\xef\xbb\xbf" + LINE + b"\r\n\r\n", None), (LINE + b"\n{}", "line 2"), (b"", "empty"), (b"\xff", "decode")],
)
def test_a_transcript_is_checked_before_its_task_starts(service, tmp_path, content, why):
    (tmp_path / "saved.jsonl").write_bytes(content)
    (folder := TaskFolder(tmp_path)).inputs.mkdir()
    spec = TaskSpec(code_url="library", model=f"replay:{tmp_path}/saved.jsonl")
    if why:
        with pytest.raises(ProblemError, match=why):
            place_replay(service.store, service.output, spec, folder)
    else:
        place_replay(service.store, service.output, spec, folder)
    assert (folder.inputs / "transcript.jsonl").exists() == (why is None)
