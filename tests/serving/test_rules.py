import json

import msgspec
import pytest

from stream_app import Settings
from tests.rules.library import build

TABLES = {"scenarios": {"kids": {"where": {"age": {"lte": 6}}}}}
RULES = {
    "viewer": "u1",
    "country": "FR",
    "scenario": "kids",
    "where": {"language": {"in": ["fr", "en"]}},
    "boost": [{"where": {"original": True}, "by": 2}, {"where": {"tags": "music"}, "by": 3}],
    "max_per": {"channel": 2},
    "exclude": ["v2", "v3"],
    "exclude_tags": ["rare"],
    "fields": ["title", "age"],
}


@pytest.fixture(scope="module")
def model():
    return build(settings=msgspec.convert(TABLES, Settings))[0]


@pytest.fixture
def backend(model, empty_station):
    empty_station.recommender = model
    return empty_station


@pytest.fixture
def client(serve, backend):
    return serve(backend)


def as_query(fields):
    def text(value):
        return (
            list(map(text, value))
            if isinstance(value, list)
            else json.dumps(value)
            if isinstance(value, dict)
            else value
        )

    return {name: text(value) for name, value in fields.items()}


def as_json(value):
    return json.loads(msgspec.json.encode(value))


@pytest.mark.parametrize(
    ("path", "method", "named"),
    [
        ("recommendations", "recommend", {"watched": ["v1"]}),
        ("up-next", "up_next", {"video": "v1"}),
        ("similar", "similar", {"video": "v1"}),
        ("trending", "trending", {}),
    ],
)
def test_get_post_and_explain_give_what_python_gives(client, model, path, method, named):
    expected = as_json(getattr(model, method)(*named.values(), **RULES))
    assert len(expected) == 20
    assert client.get(f"/v1/{path}", **as_query(named | RULES)).json["neighbors"] == expected
    assert client.post(f"/v1/{path}", named | RULES).json["neighbors"] == expected
    asked = named | RULES | {"kind": method.replace("_", "-"), "neighbor": expected[4]["video_id"]}
    for reply in client.get("/v1/explain", **as_query(asked)), client.post("/v1/explain", asked):
        assert (reply.json["rank"], reply.json["score"]) == (5, expected[4]["score"])


def test_a_thousand_candidates_fit_in_a_request(client):
    given = [f"x{n}" for n in range(1000)]
    assert client.get("/v1/trending", candidates=given).ids == given
    assert client.post("/v1/recommendations", {"candidates": given, "k": 1000}).ids == given


def test_an_unknown_kind_of_row_gets_the_list_of_kinds(client):
    for row in ({"kind": "popular"}, {}):
        assert "the kinds are continue, for-you" in client.post("/v1/page", {"rows": [row]}).json["error"]


def test_a_page_and_a_history_are_what_python_gives(client, model):
    rows = [{"kind": "for-you", "k": 3}, {"kind": "because-you-watched", "tags": ["kids"]}, {"kind": "new"}]
    page = client.post("/v1/page", RULES | {"rows": rows}).json
    assert page["rows"] == as_json(model.page(rows, **RULES))
    plays = client.get("/v1/history", viewer="u1").json["plays"]
    assert [play["video_id"] for play in plays] == model.history("u1") != []
    assert set(plays[0]) == {"video_id", "progress", "timestamp"}


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"where": {"age": {"less": 6}}}, "`less`"),
        ({"where": {"agee": 6}}, "`agee`"),
        ({"where": "age=6"}, "where"),
        ({"boost": [{"where": {"age": 6}}]}, "by"),
        ({"max_per": {"channel": 0}}, "max_per"),
        ({"scenario": "adults"}, "'adults'"),
        ({"candidates": ["v"] * 1001}, "candidates"),
        ({"k": 501}, "500"),
    ],
)
def test_a_bad_rule_is_a_400_that_names_the_cause(client, fields, cause):
    for reply in client.get("/v1/trending", **as_query(fields)), client.post("/v1/trending", fields):
        assert reply.status == 400 and cause in reply.json["error"]


def test_a_variant_is_held_to_its_scenario_and_explained_as_it_is_served(serve, backend):
    variants = {"control": {"weight": 1e-9}, "safe": {"scenario": "kids"}}
    client = serve(backend, experiment={"name": "trial", "variants": variants}, **TABLES)
    reply = client.get("/v1/recommendations", viewer="u1", fields="age").json
    assert reply["variant"] == "safe"
    assert {neighbor["fields"]["age"] for neighbor in reply["neighbors"]} == {0, 6}
    assert (
        client.get("/v1/explain", viewer="u1", neighbor=reply["neighbors"][9]["video_id"]).json["rank"] == 10
    )
