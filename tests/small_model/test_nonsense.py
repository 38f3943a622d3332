"""A real server and a real model, too small to write anything of use. `make test-model` runs this."""

import json
import os
from pathlib import Path

from control_plane.models import check_connection
from control_plane.settings import Settings
from tests.support.command import run_harrow
from tests.support.tasks import LIBRARIES

FUZZ = ["fuzz", str(LIBRARIES / "parcel"), "--fuzz-cpu", "5", "--time", "30m", "--fresh"]
MODEL = {"model": os.environ["TEST_MODEL"], "model_base_url": os.environ["TEST_MODEL_URL"]}
# It reads about a hundred tokens a second, and calls no tool.
SMALL = {"model_context_tokens": 200, "model_answer_tokens": 160, "model_parallel": 1, "model_tools": False}


def test_the_connection_test_passes():
    assert check_connection(Settings(**MODEL), seconds=120).ok


def test_nonsense_is_rejected_and_the_result_is_as_good_as_with_no_model(tmp_path):
    environment = {f"HARROW_{name.upper()}": str(value) for name, value in (MODEL | SMALL).items()}
    _, alone = run_harrow(tmp_path, *FUZZ)
    status, job = run_harrow(tmp_path, *FUZZ, "--temperature", "0", "--token-limit", "5000", **environment)
    matters = json.loads(Path(job["output_dir"], "fuzz/proposals.json").read_text())["matters"]
    print(json.dumps([alone["result"], job["result"], job["model"], matters], indent=1))

    assert status == 0 and not job["result"]["findings"]
    assert 0 < job["model"]["tokens"] <= 5000 and not job["model"]["estimated"]
    assert "rejected" in {matter["status"] for matter in matters}
    assert not list(Path(job["output_dir"]).glob("fuzz/harnesses/model_*"))
    assert job["result"]["coverage"]["branches"]["covered"] >= alone["result"]["coverage"]["branches"]["covered"]
    assert job["result"]["fuzz_cpu_seconds"] >= 0.9 * alone["result"]["fuzz_cpu_seconds"]
