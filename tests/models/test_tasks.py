"""`harrow fuzz` with a scripted model: every stage is real, and runs in its sandbox."""

import json
from pathlib import Path

from tests.support import parcel
from tests.support.command import run_harrow
from tests.support.model_server import COMPLETION_TOKENS, KEY, PROMPT_TOKENS, Call, Cut, ModelServer, Status
from tests.support.tasks import LIBRARIES

FUZZ = ["fuzz", str(LIBRARIES / "parcel"), "--fuzz-cpu", "5", "--fresh"]


def kept(job):
    matters = json.loads(Path(job["output_dir"], "fuzz/proposals.json").read_text())["matters"]
    return {matter["skill"] for matter in matters if matter["status"] == "kept"}


def test_a_model_gets_further_than_analysis_and_its_transcript_does_so_again_without_it(tmp_path):
    script = {
        "improve_harness": [
            Status(429),
            Call("search", {"text": "seal"}),
            Cut(),
            "{broken",
            parcel.BROKEN,
            Status(401),
        ],
        "repair_build": parcel.OPENING,
        "plan": {"targets": []},
        "write_seeds": parcel.seeds(b"useless"),
    }
    prices = {"HARROW_MODEL_INPUT_PRICE": "1", "HARROW_MODEL_OUTPUT_PRICE": "5"}
    with ModelServer(**script) as server:
        options = ["--temperature", "0.4", "--prompt", "step-by-step"]
        status, job = run_harrow(tmp_path, *FUZZ, *options, **server.environment, **prices)
    stages = [stage["stage"] for stage in job["stages"]]
    assert status == 0 and stages.index("run") < stages.index("consult")
    assert kept(job) == {"repair_build"}
    assert "parcel.c:33: if (parcel_scramble(seal)" in server.asked("improve_harness")[2].last
    assert server.requests[0].body["temperature"] == 0.4 and "## Steps" in server.requests[0].text
    branches = job["result"]["coverage"]["branches"]
    assert branches["covered"] >= branches["total"] - 3

    transcript = Path(job["output_dir"], "transcript.jsonl")
    usages = [json.loads(line)["reply"]["usage"] for line in transcript.read_text().splitlines()]
    assert job["model"]["tokens"] == sum(each["prompt_tokens"] + each["completion_tokens"] for each in usages)
    assert job["model"]["cost"] >= 5 * (PROMPT_TOKENS + 5 * COMPLETION_TOKENS) / 1e6
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and KEY.encode() in path.read_bytes()]

    status, again = run_harrow(tmp_path, *FUZZ, "--model", f"replay:{job['job_id'][:8]}")
    assert status == 0 and kept(again) == {"repair_build"}
    assert again["model"]["tokens"] == 0 < again["model"]["requests"]
