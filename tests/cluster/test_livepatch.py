"""A live patch, with every stage as a Job."""

import shlex

import pytest

from stage_runner.contracts.livepatch import KERNEL_CACHE
from stage_runner.livepatch.kernel.files import INDEX
from tests.cluster.cluster import HARROW_USER, VOLUMES, Task, on_node
from tests.support import kernels


@pytest.fixture
def unpacked_kernel(harrow):
    """The cluster reaches no Debian mirror, and its volume is small. So the cache is laid over it, less its index."""
    kernels.cached_kernel()
    cache, layer = f"{VOLUMES}/output/{KERNEL_CACHE}", f"{VOLUMES}/kernel-layer"
    layers = f"lowerdir={kernels.CACHE},upperdir={layer}/upper,workdir={layer}/work"
    on_node(f"""
        mkdir -p {cache} {layer}/upper {layer}/work
        mount -t overlay -o {shlex.quote(layers)} overlay {cache}
        cd {cache}/{kernels.release()}
        rm -rf {INDEX} .{INDEX}.lock
        chown {HARROW_USER} . ..""")
    yield
    on_node(f"umount --lazy {cache}; rm -rf {layer}")


def test_a_fix_is_built_and_verified_in_pods(harrow, unpacked_kernel):
    patch, check = kernels.meminfo_fix()
    asked = {"kind": "livepatch", "kernel": kernels.release(), "fixes": [{"patch": patch}], "check": {"text": check}}
    task = Task(harrow, harrow.request("POST", "/api/task", json={"jobs": [asked]}).json()["job_id"])
    job = task.ended()

    assert job["status"] == "success", job["error"]
    stages = ["fetch-kernel", "index-kernel", "fetch-fixes", "patch-build", "patch-verify", "patch-report"]
    assert [stage["stage"] for stage in job["stages"]] == stages
    (result,) = job["result"]["patches"]
    assert result["success"], result["reason"]
    assert result["verification"]["check"] == {"before": False, "after": True, "reverted": False}
    assert harrow.request("GET", f"{task.path}/artifacts/{result['module']}").content.startswith(b"\x7fELF")
