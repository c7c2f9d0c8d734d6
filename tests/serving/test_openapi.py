import hypothesis
import pytest
import schemathesis
from hypothesis import strategies as st
from jsonschema import Draft202012Validator
from openapi_spec_validator import validate
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import response_schema_conformance

from stream_app.serving.requests import MAX_HISTORY

EXAMPLES = 6  # for each operation and caller


@pytest.fixture
def description(guarded):
    return guarded.get("/openapi.json").json


def test_the_description_is_valid_and_states_the_limits(description):
    validate(description)
    parameters = {
        each["name"]: each for each in description["paths"]["/v1/recommendations"]["get"]["parameters"]
    }
    assert parameters["watched"]["schema"]["maxItems"] == MAX_HISTORY


def test_every_answer_fits_the_description(description, guarded, tokens, examples):
    probes = {
        ("GET", path): lambda client, _, path=path: client.get(path) for path in ("/healthz", "/readyz")
    }
    described = {
        (method.upper(), path) for path, methods in description["paths"].items() for method in methods
    }
    assert described == {*examples, *probes, ("GET", "/metrics")}
    for (method, path), ask in (examples | probes).items():
        responses = description["paths"][path][method.lower()]["responses"]
        for reply in ask(guarded.bearing(tokens["token"]), "default"), ask(guarded, "default"):
            schema = responses.get(str(reply.status), responses["default"])["content"]["application/json"][
                "schema"
            ]
            Draft202012Validator(schema | {"components": description["components"]}).validate(reply.json)


@pytest.mark.parametrize("is_player", [False, True], ids=["token", "player"])
def test_generated_requests_get_no_500_and_answers_that_fit(serve, station, tokens, is_player):
    client = serve(station, serving=tokens | {"players": {"web": {"key": "pk", "fields": ["title", "tags"]}}})
    config = schemathesis.Config.from_dict({"generation": {"with-security-parameters": False}})
    schema = schemathesis.openapi.from_url(f"{client.url}/openapi.json", config=config)
    checks = [not_a_server_error, response_schema_conformance]
    caller = {"params": {"key": "pk"}} if is_player else {"headers": client.bearing(tokens["token"]).headers}
    statuses = set()

    def exercise(operation):
        @hypothesis.given(st.one_of(*(operation.as_strategy(mode) for mode in schemathesis.GenerationMode)))
        @hypothesis.settings(max_examples=EXAMPLES, suppress_health_check=list(hypothesis.HealthCheck))
        def ask(case):
            statuses.add(case.call_and_validate(checks=checks, **caller).status_code)

        ask()

    for found in schema.get_all_operations():
        operation = found.ok()
        if not is_player or {"playerKey": []} in operation.definition.raw.get("security", ()):
            exercise(operation)
    assert statuses >= {200, 400} and 401 not in statuses
