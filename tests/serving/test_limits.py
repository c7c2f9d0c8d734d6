import gzip
import json
from urllib.parse import quote_from_bytes

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from stream_app.serving.api import routes
from stream_app.serving.requests import MAX_BATCH, MAX_BODY_BYTES, MAX_HISTORY, MAX_K, MAX_URL_BYTES


@pytest.fixture
def client(serve, empty_station, tokens):
    return serve(empty_station, serving=tokens).bearing(tokens["token"])


@pytest.mark.parametrize(
    ("query", "status", "cause"),
    [
        ("k=0", 400, ">= 1 - at `k`"),
        (f"k={MAX_K + 1}", 400, f"from 1 to {MAX_K}"),
        ("k=ten", 400, "`k`"),
        ("k=1&k=2", 400, "`k` is given more than once"),
        ("country=France", 400, "`country`"),
        ("country=US%0A", 400, "`country`"),
        ("coutry=FR", 400, "unknown field `coutry`"),
        ("watched=%FF", 400, "utf-8"),
        ("watched=v&" * (MAX_HISTORY + 1), 400, f"<= {MAX_HISTORY} - at `watched`"),
        ("watched=v&" * 5000, 400, f"{MAX_HISTORY:,} videos at most"),
        ("watched=" + "v" * MAX_URL_BYTES, 414, f"{MAX_URL_BYTES:,} bytes"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_query_gets_its_cause_in_json(client, query, status, cause):
    reply = client.get(f"/v1/recommendations?{query}")
    assert reply.status == status
    assert cause in reply.json["error"]


def test_a_request_at_the_limits_is_answered(serve, station):
    watched = [f"{n:036}" for n in range(MAX_HISTORY - 1)] + ["s01e01"]
    assert serve(station).get("/v1/recommendations", watched=watched, k=MAX_K).ids[0] == "s01e02"


@pytest.mark.parametrize(
    ("path", "body", "status", "cause"),
    [
        ("/v1/recommendations", b"", 400, "truncated"),
        ("/v1/recommendations", b'{"watched": "s01e01"}', 400, "`watched`"),
        ("/v1/recommendations?k=3", b"{}", 400, "JSON body"),
        ("/v1/recommendations", b" " * (MAX_BODY_BYTES + 1), 413, f"{MAX_BODY_BYTES:,} bytes"),
        ("/v1/catalog", b'[{"tags": ' + b"[" * 100_000, 400, "nested"),
        ("/v1/catalog", json.dumps([{"video_id": "v"}] * (MAX_BATCH + 1)).encode(), 400, f"<= {MAX_BATCH}"),
        ("/v1/recommendations", b'{"viewer": %s}' % (b"9" * 5000), 400, "out of range"),
        ("/v1/recommendations", b'{"viewer": "\xff"}', 400, "UTF-8"),
        ("/v1/freeze", b"{}", 400, "`frozen`"),
        ("/v1/impressions", b"[{}]", 400, "`experiment`"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_body_gets_its_cause_in_json(client, path, body, status, cause):
    reply = client.post(path, body)
    assert reply.status == status
    assert cause in reply.json["error"]


def test_ids_in_a_body_may_be_numbers_and_leading_zeros_count(serve, station):
    station.describe("7", pinned=("s03e03",))
    client = serve(station)
    assert client.post("/v1/recommendations", {"watched": [7], "viewer": 12}).ids[0] == "s03e03"
    assert client.get("/v1/recommendations", watched="007").ids == client.get("/v1/trending").ids


def test_the_limit_on_a_body_holds_after_decompression(client):
    zipped = client.sending(Content_Encoding="gzip")
    assert zipped.post("/v1/recommendations", gzip.compress(b"{}")).status == 200
    assert zipped.post("/v1/recommendations", gzip.compress(b" " * 20 * MAX_BODY_BYTES)).status == 413
    assert zipped.post("/v1/recommendations", b"not gzip at all").status == 400


def test_a_body_that_never_comes_is_given_up(client, monkeypatch):
    monkeypatch.setattr("stream_app.serving.dispatch.BODY_TIMEOUT", 0.05)
    assert client.sending(Content_Length="100").post("/v1/recommendations", b"{").status == 408


def test_unknown_paths_and_methods_get_json(client):
    for path in "/v2/trending", "/console/../access.py", "/console/%2E%2E/access.py", "/a%0Ab":
        assert "/openapi.json" in client.get(path).json["error"]
    reply = client.get("/v1/freeze")
    assert (reply.status, reply.headers["Allow"]) == (405, "POST")


def test_a_fault_of_ours_is_logged_and_not_shown(client, empty_station, monkeypatch, caplog):
    monkeypatch.setattr(empty_station.recommender, "answer", lambda *_, **__: 1 / 0)
    reply = client.get("/v1/trending")
    assert reply.status == 500 and "division" not in reply.json["error"]
    assert "ZeroDivisionError" in caplog.text


VALUES = (
    st.binary(max_size=6) | st.text(max_size=6).map(str.encode) | st.sampled_from([b"s01e01", b"3", b"US"])
)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=200)
@given(route=st.sampled_from([route for route in routes if route.method == "GET"]), data=st.data())
def test_no_query_causes_a_fault(guarded, tokens, route, data):
    names = st.sampled_from(route.request_type.__struct_fields__)
    pairs = data.draw(st.lists(st.tuples(names, VALUES), max_size=4))
    query = "&".join(f"{name}={quote_from_bytes(value)}" for name, value in pairs)
    reply = guarded.bearing(tokens["token"]).get(f"{route.path}?{query}")
    assert reply.status in (200, 400) and reply.json
