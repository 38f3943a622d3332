"""A question about a finished task, answered in a pod, and read back through MCP."""

import json

from tests.cluster.cluster import EXAMPLE, Task
from tests.cluster.test_model_key import scripted_model
from tests.support.model_server import KEY

SERVE = """
import sys
script = [Call("search", {"text": "ini_parse("}), json.loads(sys.argv[2])]
with ModelServer(host=sys.argv[1], review_code=script, check_evidence={"reasoning": "Yes.", "holds": True}) as server:
    print(server.url, flush=True)
    sys.stdin.read()
"""


def test_a_pod_answers_from_the_earlier_tasks_source(harrow):
    lines = (EXAMPLE / "include/inifile.h").read_text().split("\n")
    line = next(number for number, text in enumerate(lines, 1) if "*ini_parse(" in text)
    evidence = {"file": "source/include/inifile.h", "line": line, "quote": "*ini_parse("}
    earlier = harrow.submit(EXAMPLE, kind="harness", function="ini_parse", knowledge_only=True)
    assert earlier.ended()["status"] == "success"

    with scripted_model(harrow, SERVE, {"answer": "At ini_parse.", "evidence": [evidence]}):
        receipt = harrow.request("POST", f"{earlier.path}/ask", json={"goal": "Where does input enter?"})
        turn = Task(harrow, receipt.json()["job_id"])
        job = turn.ended()
    assert (job["status"], job["result"]["support"]) == ("success", "checked"), job
    transcript = harrow.request("GET", f"{turn.path}/artifacts/transcript.jsonl").text
    assert "source/src/parse.c" in transcript and KEY not in transcript

    parameters = {"name": "get_task", "arguments": {"task": turn.id}}
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": parameters}
    reply = harrow.request("POST", "/api/mcp", json=message, headers={"Accept": "application/json, text/event-stream"})
    answered = json.loads(reply.text.partition("data: ")[2])
    assert answered["result"]["structuredContent"]["result"]["answer"] == "At ini_parse."
