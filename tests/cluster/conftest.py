import pytest

from tests.cluster.cluster import CONTROL_PLANE, Deployment, kubectl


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


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.failed:
        state = kubectl("get", "jobs,pods,events", check=False).splitlines()
        report.sections.append(("cluster", "\n".join(state[:20] + state[20:][-20:])))
        report.sections.append(("control plane", kubectl("logs", "-l", CONTROL_PLANE, "--tail=40", check=False)))
    return report
