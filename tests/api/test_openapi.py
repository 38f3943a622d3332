"""Schemathesis against our own document, in this process and on Postgres, the stricter of the two databases."""

import os

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

from stage_runner.contracts.summary import FuzzResult
from tests.support.scripting import scripted

CHECKS = [not_a_server_error, status_code_conformance, content_type_conformance, response_schema_conformance]
# They take no input. One runs the compiler, and the other would call whatever address was generated for the model.
NOT_CALLED = {"/api/doctor", "/api/config/model/test"}
EXAMPLES = int(os.environ.get("SCHEMATHESIS_EXAMPLES", 12))


@pytest.fixture
def api(new_api, new_plane, postgres):
    plane = new_plane(postgres.new_database())
    scheduler = plane.replica()
    found = {"id": "bug1", "verdict": "real_bug", "crash_type": "overflow"}
    job = plane.ended(plane.submit(scripted("run-1-0", result=FuzzResult(findings=[found]).model_dump(mode="json"))))
    # From here on nothing runs, so no generated URL is fetched and no generated webhook is called.
    scheduler.close()
    client = new_api(plane.service)
    client.known = {"job_id": job.job_id, "finding_id": "bug1", "stage": "run-1-0"}
    return client


def test_no_request_gets_a_server_error_or_an_undocumented_reply(api):
    schema = schemathesis.openapi.from_asgi("/openapi.json", api.app)
    operations = [result.ok() for result in schema.get_all_operations()]
    assert len(operations) > 20
    for operation in operations:
        if operation.path in NOT_CALLED:
            continue
        cases = st.one_of(operation.as_strategy(generation_mode=mode) for mode in schemathesis.GenerationMode)

        @given(cases, st.booleans())
        @settings(max_examples=EXAMPLES, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
        def check(case, of_a_real_task):
            if of_a_real_task:
                case.path_parameters.update({k: v for k, v in api.known.items() if k in case.path_parameters})
            case.call_and_validate(headers={"Authorization": api.headers["Authorization"]}, checks=CHECKS)

        check()


def test_every_operation_has_a_name_and_a_typed_reply_for_a_generated_client(new_api):
    document = new_api().get("/openapi.json").json()
    operations = [operation for methods in document["paths"].values() for operation in methods.values()]
    assert len({operation["operationId"] for operation in operations}) == len(operations)
    for operation in operations:
        for reply in operation["responses"].values():
            for content in reply.get("content", {}).values():
                assert content.get("schema") or content["itemSchema"], operation["operationId"]
    job = document["components"]["schemas"]["JobView"]
    assert "FuzzResult" in str(job["properties"]["result"])
    assert set(job["required"]) == set(job["properties"])
