from functools import cache

import pytest
from hypothesis import given
from hypothesis import strategies as st

from control_plane.api.routes.config import ConfigChange, merge
from control_plane.settings import Settings

ONE, TWO = "https://one.invalid/v1", "https://two.invalid/v1"


def put(api, **change):
    return api.put("/api/config", json=change)


def test_a_change_merges_and_other_replicas_see_it(api, new_api):
    put(api, max_running_tasks=7, default_budgets={"fuzz_cpu_budget": 30})
    put(api, keep_days=3, default_budgets={"total_time_budget": 90})
    config = new_api().get("/api/config").json()
    assert (config["max_running_tasks"], config["keep_days"]) == (7, 3)
    assert put(api, max_running_tasks=None).json() == config | {"max_running_tasks": 2}

    job = {"code_url": "https://example.invalid/lib.git", "total_time_budget": 0}
    spec = api.get(f"/api/task/{api.post('/api/task', json={'jobs': [job]}).json()['job_id']}").json()["spec"]
    assert (spec["fuzz_cpu_budget"], spec["total_time_budget"]) == (30, 0)


def test_secrets_go_in_and_never_come_out(api):
    secrets = {
        "model_api_key": "hunter2",
        "webhook_url": "https://example.invalid/hooks/hunter2",
        "git_credentials": {"Example.invalid": "user:hunter2"},
    }
    replies = [put(api, **secrets), put(api, **secrets, keep_days=-1), put(api, git_credentials={"a hunter2": "x"})]
    replies += [put(api, model_base_url="https://user:hunter2@one.invalid"), put(api, model_api_key=["hunter2"])]
    replies += [api.get(f"/api/{path}") for path in ("system", "metrics", "config")]
    assert [reply.status_code for reply in replies] == [200, 422, 422, 422, 422, 200, 200, 200]
    assert not any("hunter2" in reply.text for reply in replies)
    config = replies[-1].json()
    assert (config["webhook_origin"], config["model_api_key_set"]) == ("https://example.invalid", True)
    assert config["git_credential_hosts"] == ["example.invalid"]


def test_git_credentials_change_host_by_host_and_the_environments_are_not_copied(new_api, small_plane):
    service = small_plane.new_service(git_credentials=Settings(git_credentials={"a": "from-env"}).git_credentials)
    api = new_api(service)
    assert put(api, git_credentials={"b": "1", "c:8443": "2"}).json()["git_credential_hosts"] == ["a", "b", "c:8443"]
    assert "from-env" not in str(service.config())
    assert put(api, git_credentials={"a": None, "b": None}).json()["git_credential_hosts"] == ["c:8443"]


@pytest.mark.parametrize("url", ["https://intranet.invalid/hook", "https://[::1]/hook", "http://example.invalid/hook"])
def test_a_webhook_needs_a_public_https_address_or_the_operators_leave(api, new_api, url):
    assert put(api, webhook_url=url).json()["faults"][0]["field"] == "webhook_url"
    allowed = new_api(allowed_hosts=["intranet.invalid", "::1", "example.invalid"])
    assert put(allowed, webhook_url=url).status_code == 200


def test_a_new_model_address_clears_the_key_and_the_same_address_keeps_it(api):
    put(api, model="m", model_base_url=ONE, model_api_key="key")
    assert put(api, model="other", model_base_url=ONE).json()["model_api_key_set"]
    assert not put(api, model_base_url=TWO).json()["model_api_key_set"]
    assert not put(api, model_base_url=ONE).json()["model_api_key_set"]


addresses = st.sampled_from([ONE, TWO, None])
changes = st.fixed_dictionaries({}, optional={"model_base_url": addresses, "model_api_key": st.just("given")})


@cache
def environment_with(address):
    return Settings(model_base_url=address, model_api_key=f"key for {address}")


@given(st.lists(st.tuples(addresses, changes), max_size=5))
def test_a_key_is_never_paired_with_an_address_that_it_was_not_set_for(steps):
    """Between changes, the operator may restart with another address, and its own key, in the environment."""
    stored, meant_for = {}, {}
    for number, (address, change) in enumerate(steps):
        environment = environment_with(address)
        meant_for[f"key for {address}"] = environment.model_base_url
        if "model_api_key" in change:
            change["model_api_key"] = f"key {number}"
        before = environment.overridden(stored)
        stored = merge(stored, ConfigChange(**change), environment)
        after = environment.overridden(stored)
        meant_for[f"key {number}"] = after.model_base_url
        for settings in (before, after):
            key = settings.model_api_key
            assert not key or meant_for[key.get_secret_value()] == settings.model_base_url
