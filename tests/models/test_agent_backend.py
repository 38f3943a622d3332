"""The coding-agent back end, with scripts in the place of the agents."""

import json
import sys

import psutil
import pytest

from skills.channel import UnansweredError
from skills.source_tree import SourceTree
from tests.support.model_server import KEY
from tests.support.waiting import wait_for

GOOD = json.dumps({"reasoning": "The length is never checked.", "fault": "library"})


@pytest.fixture
def agent(tmp_path, monkeypatch):
    """`agent(name, code)`: a program, the only one on the path. `agent.seen()` is what its last run was given."""
    (programs := tmp_path / "bin").mkdir()
    monkeypatch.setenv("PATH", str(programs))
    log = tmp_path / "seen.json"

    def install(name, code):
        (programs / name).write_text(f"""#!{sys.executable}
import json, os, subprocess, sys, time
files = {{name: open(name).read() for name in os.listdir()}}
prompt = sys.stdin.read()
json.dump({{"argv": sys.argv[1:], "env": dict(os.environ), "files": files, "stdin": prompt}}, open({str(log)!r}, "w"))
{code}
""")
        (programs / name).chmod(0o755)

    install.seen = lambda: json.loads(log.read_text())
    return install


def ask(session, tools=()):
    return session.answer("triage_crash", "q", {"crash": "$(touch pwned) heap-buffer-overflow"}, tools)


def test_a_command_gets_its_prompt_as_the_only_file_of_its_workspace(agent, session_with, transcript, monkeypatch):
    monkeypatch.setenv("UNRELATED_TOKEN", "private")
    agent("mine", f"print('Let me think.\\n```json\\n' + {GOOD!r} + '\\n```')")
    assert ask(session_with(agent="mine --in={prompt} 'two words' {model}")).fault == "library"
    seen = agent.seen()
    assert seen["argv"] == [f"--in={seen['env']['PWD']}/PROMPT.md", "two words", "scripted"]
    assert seen["files"] == {"PROMPT.md": seen["stdin"]} and "$(touch pwned) heap" in seen["stdin"]
    assert seen["env"]["HARROW_MODEL_API_KEY"] == KEY and "UNRELATED_TOKEN" not in seen["env"]
    assert transcript[0].reply.usage.estimated


def test_it_reads_the_source_through_our_tools(agent, session_with, tmp_path):
    (tmp_path / "lib.c").write_text("int needle;\n")
    call = json.dumps({"tool": "read_file", "arguments": {"path": "lib.c"}})
    agent("mine", f"print({GOOD!r} if '1: int needle;' in prompt else {call!r})")
    assert ask(session_with(agent="mine"), SourceTree(tmp_path).tools()).fault == "library"


def test_claude_runs_without_tools_or_hooks_and_reports_its_cost(agent, session_with, transcript):
    usage = {"input_tokens": 5, "cache_read_input_tokens": 70, "output_tokens": 9}
    agent("claude", f"print({json.dumps({'result': GOOD, 'total_cost_usd': 0.25, 'usage': usage})!r})")
    ask(session_with(agent="claude"))
    argv = agent.seen()["argv"]
    assert argv[argv.index("--tools") + 1] == "" and {"--print", "--bare", "--strict-mcp-config"} <= set(argv)
    assert agent.seen()["env"]["ANTHROPIC_API_KEY"] == KEY
    assert (transcript[0].reply.usage.tokens, transcript[0].reply.usage.cost) == (84, 0.25)


@pytest.mark.parametrize("options", ["--format", "--format --standalone"])
def test_opencode_is_denied_every_tool_and_its_key_is_in_no_file(agent, session_with, transcript, options):
    finish = {"type": "step_finish", "part": {"tokens": {"input": 5, "output": 9, "cache": {"read": 70}}, "cost": 0.5}}
    events = "\n".join(map(json.dumps, [{"type": "step_start"}, {"type": "text", "part": {"text": GOOD}}, finish]))
    agent("opencode", f"print({options!r} if '--help' in sys.argv else {events!r})")
    ask(session_with(agent="opencode", model="maker/large"))
    seen = agent.seen()
    assert json.loads(seen["files"]["opencode.json"])["permission"] == {"*": "deny"}
    assert ("--standalone" in seen["argv"]) == ("--standalone" in options)
    assert KEY not in str(seen["files"]) + str(seen["argv"])
    assert (transcript[0].reply.usage.tokens, transcript[0].reply.usage.cost) == (84, 0.5)


def test_a_failure_is_quoted_without_the_key(agent, session_with):
    agent("mine", "sys.exit('Bad key ' + os.environ['HARROW_MODEL_API_KEY'])")
    with pytest.raises(UnansweredError, match=r"status 1: Bad key \[key\]"):
        ask(session_with(agent="mine"))


def test_a_missing_program_stops_the_asking_and_says_where_programs_are_found(agent, session_with):
    session = session_with(agent="absent")
    with pytest.raises(UnansweredError):
        ask(session)
    assert "HARROW_SANDBOX_PATHS" in session.channel.stopped


def test_one_that_stalls_is_ended_with_its_children(agent, session_with, tmp_path):
    marker = str(tmp_path)
    agent("mine", f"subprocess.run([sys.executable, '-c', 'import time; time.sleep(600)', {marker!r}])")
    with pytest.raises(UnansweredError, match="did not answer"):
        ask(session_with(agent="mine", idle_seconds=1))
    wait_for(lambda: not [each for each in psutil.process_iter(["cmdline"]) if marker in (each.info["cmdline"] or [])])
