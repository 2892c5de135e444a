"""schemathesis on the OpenAPI spec, in process: no 5xx, and no response outside the schema."""

import os

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

from tests.cloud.web.report.homes import TARIFF, simulated
from tests.stack import add_home, add_token, bearer

EXAMPLES = int(os.environ.get("SCHEMA_EXAMPLES", "4"))  # for each operation and mode
CHECKS = [not_a_server_error, status_code_conformance, content_type_conformance, response_schema_conformance]
# One never ends, and the other rightly answers 503 while no ingest or worker runs.
LEFT_OUT = ["/api/v1/households/{household_id}/live/stream", "/healthz"]
# These end the household or its token, so each call gets a household of its own.
DESTRUCTIVE = {"DELETE /api/v1/households/{household_id}", "POST /api/v1/households/{household_id}/tokens/replacement"}


@pytest.mark.timeout(240 + 30 * EXAMPLES)
def test_every_operation_keeps_to_the_spec(service, client):
    home = add_home(service, simulated().readings(), timezone="Europe/London")
    client.post(f"{home.url}/tariffs", json=TARIFF, headers=home.headers).raise_for_status()
    operator_token = add_token(service, None, "operator")
    schema = schemathesis.openapi.from_asgi("/api/v1/openapi.json", client.app)
    operations = [result.ok() for result in schema.exclude(path=LEFT_OUT).get_all_operations()]
    answered = set()

    def try_out(operation, mode):
        @settings(
            max_examples=EXAMPLES,
            deadline=None,
            derandomize=True,
            database=None,
            phases=[Phase.generate],
            suppress_health_check=list(HealthCheck),
        )
        @given(operation.as_strategy(generation_mode=mode))
        def call(case):
            own = add_home(service) if operation.label in DESTRUCTIVE else home
            if "household_id" in case.path_parameters:
                case.path_parameters["household_id"] = own.id
            response = case.call(headers=bearer(operator_token if "/operator/" in operation.path else own.token))
            case.validate_response(response, checks=CHECKS)
            if response.status_code < 300:
                answered.add(operation.label)

        call()

    for operation in operations:
        try_out(operation, schemathesis.GenerationMode.POSITIVE)
        if operation.query or operation.body:
            try_out(operation, schemathesis.GenerationMode.NEGATIVE)
    assert len(answered) > len(operations) / 2
