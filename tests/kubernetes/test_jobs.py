import json
import re
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from control_plane.executors.base import Launch
from control_plane.executors.kubernetes.jobs import job_name, stage_job
from control_plane.executors.kubernetes.settings import KubernetesSettings
from stage_runner.contracts.catalog import STAGES
from stage_runner.contracts.declaration import NoParams, Stage
from stage_runner.contracts.folder import TaskFolder
from stage_runner.contracts.stage import StageRequest
from stage_runner.contracts.task import TaskSpec

OUTPUT = Path("/shared/output")
SECRETS = {"A_SECRET": "hunter2"}


def launch(stage="run", *, image=None, retry=0, task_id="0123456789abcdef", **request):
    spec = TaskSpec(code_url="https://example.com/lib.git", image=image)
    request = StageRequest(stage=stage, seconds=60, task_id=task_id, spec=spec, **request)
    return Launch(request, TaskFolder(OUTPUT / "lib-0123"), Path("log"), retry, SECRETS)


def pod_of(launch):
    return stage_job(launch, KubernetesSettings(image="ours"), OUTPUT, 30)["spec"]["template"]["spec"]


@pytest.fixture
def a_thinking_stage(monkeypatch):
    monkeypatch.setitem(STAGES, "ponder", Stage("ponder", NoParams, NoParams, "think"))


launches = st.builds(
    launch,
    st.sampled_from(sorted(STAGES)),
    task_id=st.sampled_from(["0123456789abcdef", "0123456789abcde0"]),
    attempt=st.integers(1, 10**12),
    shard=st.integers(0, 255),
    retry=st.integers(0, 3),
)


@given(launches, launches)
def test_job_names_are_valid_and_equal_only_for_the_same_try(one, other):
    assert re.fullmatch(r"[a-z][a-z0-9-]{0,55}[a-z0-9]", job_name(one))
    assert (job_name(one) == job_name(other)) == (one == other)


def test_a_new_holder_finds_the_job_though_less_time_is_left():
    first = launch()
    assert job_name(replace(first, request=first.request.model_copy(update={"seconds": 5}))) == job_name(first)


def test_a_pod_sees_only_its_own_task_and_cannot_change_the_source_or_other_results():
    mounts = [mount for mount in pod_of(launch())["containers"][0]["volumeMounts"] if mount["name"] == "output"]
    assert {mount["mountPath"]: (mount["subPath"], mount["readOnly"]) for mount in mounts} == {
        "/task": ("lib-0123", False),
        "/task/source": ("lib-0123/source", True),
        "/task/inputs": ("lib-0123/inputs", True),
        "/task/stages": ("lib-0123/stages", True),
        "/task/stages/run-1-0": ("lib-0123/stages/run-1-0", False),
    }


@pytest.mark.usefixtures("a_thinking_stage")
@pytest.mark.parametrize(
    ("stage", "secrets"), [("init", ["stage-git-credentials"]), ("ponder", ["stage-model-key"]), ("build", [])]
)
def test_each_class_draws_on_its_own_secret_and_no_value_is_in_the_job(stage, secrets):
    pod = pod_of(launch(stage))
    references = [entry["valueFrom"] for entry in pod["containers"][0]["env"] if "valueFrom" in entry]
    assert [reference["secretKeyRef"]["name"] for reference in references] == secrets
    assert "hunter2" not in json.dumps(pod)
    assert pod["automountServiceAccountToken"] is False


@pytest.mark.usefixtures("a_thinking_stage")
@pytest.mark.parametrize(("stage", "image"), [("init", "ours"), ("ponder", "ours"), ("build", "theirs")])
def test_a_tasks_own_image_never_meets_a_secret(stage, image):
    assert pod_of(launch(stage, image="theirs"))["containers"][0]["image"] == image


def test_limits_are_what_the_stage_was_told_and_light_stages_request_less():
    busy, light = (pod_of(launch(s, cores=2, memory_mb=3000))["containers"][0]["resources"] for s in ("run", "plan"))
    assert busy["limits"] == light["limits"] == {"cpu": "2", "memory": "3000Mi"}
    assert (busy["requests"]["cpu"], light["requests"]["cpu"]) == ("2000m", "250m")
