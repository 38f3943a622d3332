import shutil

import pytest

from tests.cluster.cluster import CONTROL_PLANE, EXAMPLE, Deployment, kubectl


@pytest.fixture(scope="session")
def deployment():
    deployment = Deployment()
    try:
        deployment.install()
        yield deployment
    finally:
        deployment.remove()


@pytest.fixture
def harrow(deployment):
    """No task of one test runs on into the next."""
    yield deployment
    for status in ("queued", "running"):
        for job in deployment.get("/api/tasks", status=status)["items"]:
            deployment.request("POST", f"/api/task/{job['job_id']}/stop")


@pytest.fixture
def buggy_library(tmp_path):
    """The example, with its bug, and a harness of its own that is at fault itself: both ways round the crash loop."""
    library = shutil.copytree(EXAMPLE, tmp_path / "inifile")
    (library / "fuzz").mkdir()
    (library / "fuzz/careless_fuzzer.c").write_text(
        '#include <stdint.h>\n#include "inifile.h"\n'
        "int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {\n"
        "  ini_free(ini_parse((const char *)data, size));\n"
        "  if (size > 2 && data[0] == '!') { volatile uint8_t past = data[size]; (void)past; }\n"
        "  return 0;\n"
        "}\n"
    )
    return library


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.failed:
        state = kubectl("get", "jobs,pods,events", check=False).splitlines()
        report.sections.append(("cluster", "\n".join(state[:20] + state[20:][-20:])))
        report.sections.append(("control plane", kubectl("logs", "-l", CONTROL_PLANE, "--tail=40", check=False)))
    return report
