import pytest
from jsonschema import Draft202012Validator
from openapi_spec_validator import validate

from stream_app.serving.requests import MAX_HISTORY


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
