import logging
from urllib.parse import urlsplit

import msgspec
import pytest

from stream_app import CowatchError, Settings
from stream_app.serving.access import Authenticator, parse_address
from stream_app.serving.api import routes
from stream_app.settings import ServingSettings, load_settings

WRITES = [(route.method, route.path) for route in routes if route.kind == "write"]


def test_the_examples_cover_every_route(examples):
    assert set(examples) == {(route.method, route.path) for route in routes}


@pytest.mark.parametrize(
    ("address", "expected"),
    [
        ("8080", ("127.0.0.1", 8080)),
        (":80", ("127.0.0.1", 80)),
        ("localhost:0", ("127.0.0.1", 0)),
        ("[::1]:8080", ("::1", 8080)),
    ],
)
def test_an_address_without_a_host_means_loopback(address, expected):
    assert parse_address(address) == expected


@pytest.mark.parametrize("address", ["localhost", "localhost:65536", "localhost:-1", "http://localhost:80"])
def test_a_bad_address_is_named(address):
    with pytest.raises(CowatchError, match="give HOST:PORT"):
        parse_address(address)


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "192.0.2.1", "worker.example", "127.0.0.1.example"])
def test_any_host_but_loopback_needs_a_token(host, tokens):
    with pytest.raises(CowatchError, match="needs a token"):
        Authenticator(ServingSettings()).check_exposure("127.0.0.1", host)
    Authenticator(ServingSettings(**tokens)).check_exposure(host)


def test_a_server_does_not_start_exposed_or_on_a_port_in_use(serve, empty_station):
    for tables in {"http": "0.0.0.0:0"}, {"serving": {"advertise": "http://worker.example:8080"}}:
        with pytest.raises(CowatchError, match="needs a token"):
            serve(empty_station, **tables)
    with pytest.raises(CowatchError, match=r"cannot serve HTTP on .* in use"):
        serve(empty_station, http=urlsplit(serve(empty_station).url).netloc)


def test_without_tokens_this_machine_reads_and_nobody_writes(client, examples):
    statuses = {
        route: ask(client.bearing("any-token-at-all"), "default").status for route, ask in examples.items()
    }
    assert statuses == {route: 401 if route in WRITES else 200 for route in examples}


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "rebound.example:8080"},
        {"Host": "127.0.0.1.rebound.example"},
        {"Host": "[bad"},
        {"Origin": "https://elsewhere.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
    ],
    ids=str,
)
def test_without_tokens_no_other_site_is_answered(serve, empty_station, examples, headers):
    foreign = serve(empty_station).sending(**headers)
    replies = [foreign.get("/metrics"), *(ask(foreign, "default") for ask in examples.values())]
    assert {reply.status for reply in replies} == {403}
    assert not any("Access-Control-Allow-Origin" in reply.headers for reply in replies)


def test_without_tokens_the_consoles_own_requests_are_answered(client):
    for host in "localhost:9000", "[::1]:9000", "127.0.0.1":
        own = client.sending(Host=host, Origin=f"http://{host}", Sec_Fetch_Site="same-origin")
        assert own.get("/v1/trending").ids


def test_once_a_token_is_set_all_data_needs_one(guarded, tokens, examples):
    token = tokens["token"]
    strangers = [guarded, guarded.sending(Authorization=f"Basic {token}")]
    strangers += map(guarded.bearing, ["", token[:-1], token + "s", token.upper(), "t\xe9ken"])
    for stranger in strangers:
        replies = [stranger.get("/metrics"), *(ask(stranger, "default") for ask in examples.values())]
        assert {(reply.status, reply.headers["WWW-Authenticate"]) for reply in replies} == {(401, "Bearer")}
    assert guarded.get("/v1/trending", token=token).status == 401
    behind_a_proxy = guarded.bearing(token).sending(Host="cowatch.example")
    assert {ask(behind_a_proxy, "default").status for ask in examples.values()} == {200}


def test_probes_and_the_consoles_files_need_no_token(guarded):
    for path in "/healthz", "/readyz", "/", "/console/console.js", "/openapi.json":
        assert guarded.sending(Host="pod.example").get(path).status == 200


def test_a_publishers_token_learns_nothing_of_others(guarded, tokens, examples):
    client = guarded.bearing(tokens["publisher_tokens"]["default"])
    for route, ask in examples.items():
        own, real, unknown = (ask(client, publisher) for publisher in ("default", "rival", "nobody"))
        assert own.status == 200 and "secret" not in own.text and '"rival"' not in own.text
        assert (real.status, real.text) == (unknown.status, unknown.text)
        assert real.status == 403 or route == ("GET", "/v1/publishers")
    assert client.get("/metrics").status == 403
    assert client.get("/v1/publishers").json["publishers"] == ["default"]


def test_a_publishers_activity_does_not_move_with_anothers(guarded, tokens, station):
    client = guarded.bearing(tokens["publisher_tokens"]["default"])
    station.metrics.observe_freshness(1.5)
    client.get("/v1/activity")  # drift needs an earlier look
    before = client.get("/v1/activity").json
    station.watch(100, "rival", "secret-")
    after = client.get("/v1/activity").json
    assert {name for name in before if before[name] != after[name]} == {"time"}
    assert after["freshness"] is None


def test_a_publishers_token_need_not_name_its_publisher(guarded, tokens):
    client = guarded.bearing(tokens["publisher_tokens"]["rival"])
    assert client.get("/v1/up-next", video="secret-s01e01").ids[0] == "secret-s01e02"
    client.post("/v1/catalog", [{"video_id": "secret-s01e02", "available": False}])
    assert "secret-s01e02" not in client.get("/v1/up-next", video="secret-s01e01").ids


def test_a_write_that_strays_to_another_publisher_writes_nothing(guarded, tokens, station):
    client = guarded.bearing(tokens["publisher_tokens"]["rival"])
    records = [{"video_id": "secret-s01e02"}, {"publisher_id": "default", "video_id": "s01e02"}]
    assert client.post("/v1/catalog", [record | {"available": False} for record in records]).status == 403
    assert station.recommender.records(["secret-s01e02"], "rival")


def test_tokens_reach_no_log_and_no_answer(guarded, tokens, caplog):
    caplog.set_level(logging.DEBUG)
    token = tokens["token"]
    replies = [
        guarded.bearing(token).get("/v1/trending", token=token),
        guarded.bearing(token + "x" * 10_000).get("/v1/trending"),
        guarded.bearing(token + "\x01").get("/v1/trending"),
    ]
    assert [reply.status for reply in replies] == [400, 414, 400]
    shown = repr(msgspec.convert({"serving": tokens}, Settings))
    assert token not in caplog.text + shown + "".join(reply.json["error"] for reply in replies)


@pytest.mark.parametrize(
    "serving",
    [
        {"token": "hunter2"},
        {"token": "hunter2 with spaces in it"},
        {"token": "hunter2" * 3, "publisher_tokens": {"acme": "hunter2" * 3}},
    ],
)
def test_a_weak_or_shared_token_is_refused_and_not_shown(serving):
    with pytest.raises(CowatchError, match="serving") as error:
        load_settings(serving=serving)
    assert "hunter2" not in str(error.value)
