"""`harrow mcp` and `harrow tune` on Debian's real kernel. Only the CVE server and the model are scripted."""

import json

import pytest

from tests.mcp_server.conftest import CVE, anyio_backend, call, environment_for, over_stdio  # noqa: F401
from tests.support.command import run_harrow
from tests.support.cve_server import CveServer
from tests.support.kernels import FIRST_LINE_OF_MEMINFO, MEMINFO, meminfo_fix, release
from tests.support.model_server import ModelServer

WAIT = {"wait_seconds": 550}


def for_a_newer_kernel(patch):
    assert "i.totalram" in patch
    return patch.replace("i.totalram", "i.came_later")


@pytest.mark.anyio
async def test_a_host_goes_from_a_cve_to_a_verified_module(home):
    patch, check = meminfo_fix()
    with CveServer() as cves:
        cves.publish(CVE, {"6.1.999": patch, "6.14": for_a_newer_kernel(patch)})
        async with over_stdio(environment_for(home, **cves.environment), program=["-m", "control_plane.cli"]) as host:

            async def build(kernel):
                (fix,) = (await call(host, "fetch_cve", cve=CVE, kernel=kernel))["chosen"]
                return await call(host, "run_kpatch_build", kernel=release(), patch=fix["patch"], **WAIT)

            (refused,) = (await build(None))["result"]["patches"]
            assert (refused["outcome"], refused["problem"]["code"]) == ("refused", "does_not_apply")

            built = await build(release())
            assert [(each["outcome"], each["success"]) for each in built["result"]["patches"]] == [("built", False)]

            verified = await call(host, "verify_patch", build_task=built["job_id"], check={"text": check}, **WAIT)
    (result,) = verified["result"]["patches"]
    assert result["success"], result
    assert result["verification"]["check"] == {"before": False, "after": True, "reverted": False}


def test_tuning_finds_the_recipe_whose_rewrites_build(home, tmp_path):
    (tmp_path / "newer.patch").write_text(for_a_newer_kernel(meminfo_fix()[0]))
    (tmp_path / "fixes.txt").write_text("newer.patch\n")
    edit = {"file": MEMINFO, "old": FIRST_LINE_OF_MEMINFO, "new": f'\tseq_puts(m, "Patched");\n{FIRST_LINE_OF_MEMINFO}'}

    def rewrite(asked):
        return {"explanation": "It has another name.", "edits": [edit] if "## Examples" in asked.text else []}

    grid = ["--prompts", "concise,few-shot", "--temperatures", "0.3", "--set", "verify=false"]
    with ModelServer(rewrite_patch=rewrite) as server:
        command = ["tune", tmp_path / "fixes.txt", "--kernel", release(), *grid, "--out", tmp_path / "report.json"]
        status, report = run_harrow(home, *command, **server.environment)
    assert (status, report) == (0, json.loads((tmp_path / "report.json").read_text()))
    assert report["best"] == {"prompt": "few-shot", "temperature": 0.3}
    assert [(each["success_rate"], each["tokens"] > 0) for each in report["recipes"]] == [(1, True), (0, True)]
    assert (report["recipes"][0]["mean_retries"], report["without_model"]["successes"]) == (1, 0)
    assert {request.body["temperature"] for request in server.requests} == {0.3}
