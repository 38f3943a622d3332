"""The real client against a scripted server, through a session."""

import json

import pytest

from control_plane.models import check_connection
from control_plane.settings import Settings
from skills.channel import History, UnansweredError
from skills.source_tree import SourceTree
from tests.support.model_server import KEY, Call, Cut, ModelServer, Raw, Stall, Status

GOOD = {"reasoning": "The length is never checked.", "fault": "library"}


def ask(session, question="q", tools=(), crash="heap-buffer-overflow"):
    return session.answer("triage_crash", question, {"crash": crash}, tools)


@pytest.fixture
def tools(tmp_path):
    (tmp_path / "lib.c").write_text("int first;\nint needle;\n")
    return SourceTree(tmp_path).tools()


@pytest.mark.parametrize("ending", ["", "/", "/chat/completions", "/chat/completions/"])
def test_a_base_url_or_a_full_one_gets_a_streamed_answer(session_with, ending):
    with ModelServer(GOOD) as server:
        assert ask(session_with(base_url=server.url + ending, temperature=0.3)).fault == "library"
    (request,) = server.requests
    assert request.headers["authorization"] == f"Bearer {KEY}"
    assert (request.body["stream"], request.body["temperature"]) == (True, 0.3)
    assert request.body["response_format"]["json_schema"]["schema"]["required"] == ["reasoning", "fault"]


def test_nothing_is_taken_from_openai_variables(session_with, monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"):
        monkeypatch.setenv(name, "stray-value")
    with ModelServer(GOOD) as server:
        ask(session_with(server, api_key=None))
    assert "stray-value" not in str(server.requests[0].headers)


@pytest.mark.parametrize("refuses", [(), ("tools",)])
def test_the_model_reads_the_source_whether_or_not_the_endpoint_has_tools(session_with, tools, refuses):
    with ModelServer([Call("search", {"text": "needle"}), GOOD], refuses=refuses) as server:
        assert ask(session_with(server), tools=tools).fault == "library"
    assert "lib.c:2: int needle;" in server.requests[-1].last
    assert server.requests[-1].body["messages"][-1]["role"] == ("user" if refuses else "tool")


def test_a_model_that_only_calls_tools_is_given_up(session_with, tools):
    with ModelServer(Call("list_files", {})) as server, pytest.raises(UnansweredError):
        ask(session_with(server), tools=tools)
    assert ["tools" in request.body for request in server.requests] == [True] * 4 + [False] * 3


@pytest.mark.parametrize("refused", ["response_format", "stream_options", "temperature", "max_tokens", "stream"])
def test_what_an_endpoint_refuses_is_left_out_from_then_on(session_with, refused):
    with ModelServer(GOOD, refuses=[refused]) as server:
        session = session_with(server, temperature=1)
        ask(session, "first")
        ask(session, "second")
    assert [refused in request.body for request in server.requests] == [True, False, False]
    assert {"max_tokens", "max_completion_tokens"} & server.requests[-1].body.keys()


def test_an_endpoint_that_ignores_streaming_is_understood(session_with):
    whole = json.dumps({"choices": [{"message": {"content": json.dumps(GOOD)}}]}).encode()
    with ModelServer(Raw(whole, "application/json")) as server:
        assert ask(session_with(server)).fault == "library"


@pytest.mark.parametrize(
    "trouble",
    [
        Status(429),
        Status(503),
        Cut(),
        Stall('{"reas'),
        Raw(b"data: {not json\n\n"),
        Raw(b'data: {"choices": 7}\n\n'),
        Raw(b'data: {"error": {"message": "overloaded"}}\n\n'),
        Raw(b"<html>A proxy's page</html>", "text/html"),
        '{"reasoning": "no closing brace"',
        {"reasoning": "A field is wrong.", "fault": "gremlins"},
    ],
    ids=repr,
)
def test_passing_trouble_is_overcome(session_with, trouble):
    with ModelServer([trouble, GOOD]) as server:
        idle = 1 if isinstance(trouble, Stall) else 600
        assert ask(session_with(server, idle_seconds=idle)).fault == "library"
    assert len(server.requests) >= 2


def test_a_wrong_answer_is_sent_back_with_its_fault(session_with):
    with ModelServer([{"reasoning": "x", "fault": "gremlins"}, GOOD]) as server:
        ask(session_with(server))
    assert "fault: Input should be 'harness'" in server.requests[1].last


def test_keep_alives_do_not_outlast_the_deadline(session_with):
    with ModelServer(Stall("{", keep_alive=True)) as server, pytest.raises(UnansweredError, match="time"):
        ask(session_with(server, seconds=1))


@pytest.mark.parametrize(("trouble", "questions"), [(Status(401), 1), (Status(500), 2), (Cut(), 2)], ids=repr)
def test_a_model_that_keeps_failing_is_asked_no_more(session_with, trouble, questions):
    with ModelServer(trouble) as server:
        session = session_with(server)
        for number in range(questions + 1):
            before = len(server.requests)
            with pytest.raises(UnansweredError):
                ask(session, f"q{number}")
            assert (len(server.requests) > before) == (number < questions)
    assert session.channel.stopped


def test_a_prompt_that_is_too_long_for_the_model_is_halved(session_with):
    def small_window(asked):
        return GOOD if len(asked.last) < 7000 else Status(400, "This model's maximum context length is 4096 tokens")

    with ModelServer(small_window) as server:
        assert ask(session_with(server), crash="frame\n" * 20_000).fault == "library"
    assert len(server.requests) == 3


def test_no_request_is_sent_that_could_pass_the_token_limit(session_with, transcript):
    with ModelServer(GOOD, counts_tokens=False) as server, pytest.raises(UnansweredError, match="limit of 3,000"):
        session = session_with(server, token_limit=3000)
        for number in range(100):
            ask(session, f"q{number}")
    assert 1500 < sum(exchange.reply.usage.tokens for exchange in transcript) <= 3000
    assert all(exchange.reply.usage.estimated for exchange in transcript)
    assert max(request.body["max_tokens"] for request in server.requests) < 3000


def test_cost_follows_the_prices(session_with, transcript):
    with ModelServer(GOOD) as server:
        ask(session_with(server, input_price=2, output_price=10))
    assert transcript[0].reply.usage.cost == pytest.approx((100 * 2 + 20 * 10) / 1e6)


def test_the_key_is_in_no_transcript_answer_or_error(session_with, transcript):
    with ModelServer([GOOD | {"reasoning": KEY}, Status(401, f"Wrong key: {KEY}")]) as server:
        session = session_with(server)
        assert ask(session, crash=f"The repository has {KEY}").reasoning == "[key]"
        with pytest.raises(UnansweredError, match=r"Wrong key: \[key\]"):
            ask(session, "second")
    assert KEY not in "".join(exchange.model_dump_json() for exchange in transcript)


def test_a_transcript_is_replayed_with_no_model(session_with, transcript, tools):
    with ModelServer([Call("read_file", {"path": "lib.c"}), Cut(), "nonsense", GOOD]) as server:
        answer = ask(session_with(server), tools=tools)
    replay = session_with(history=History(replay=list(transcript)), api_key=None)
    assert ask(replay, tools=tools) == answer
    with pytest.raises(UnansweredError, match="does not have this question"):
        ask(replay, "another")


def test_the_connection_test_says_what_is_wrong():
    with ModelServer(["ready", Status(401, f"No such key: {KEY}")]) as server:
        good, bad = (check_connection(Settings(**server.settings)) for _ in range(2))
    assert good.ok and not bad.ok
    assert "HARROW_MODEL_API_KEY" in bad.message and KEY not in bad.message
