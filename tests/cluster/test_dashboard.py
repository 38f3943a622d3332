import re

from tests.cluster.cluster import NAMESPACE, kubectl


def test_the_image_has_the_dashboard_and_it_also_runs_as_its_own_deployment(harrow):
    page = harrow.request("GET", "/tasks").text
    script = re.search(r'<script src="([^"]+)"', page)[1]
    kubectl("scale", "deployment/dashboard", "--replicas=1")
    try:
        kubectl("rollout", "status", "deployment/dashboard", "--timeout=300s")
        pod = kubectl("get", "pods", "--selector=app.kubernetes.io/name=dashboard", "--output=name").split()[0]
        proxy = f"/api/v1/namespaces/{NAMESPACE}/pods/{pod.removeprefix('pod/')}:8000/proxy"
        assert script in kubectl("get", "--raw", f"{proxy}/tasks")  # the proxy puts a prefix before each link
        assert kubectl("get", "--raw", proxy + script).strip() == harrow.request("GET", script).text.strip()
    finally:
        kubectl("scale", "deployment/dashboard", "--replicas=0")
