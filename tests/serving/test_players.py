import hmac
import json
import logging
import time
from urllib.parse import urlencode

import msgspec
import pytest

from stream_app import CowatchError, Recommender, Settings
from stream_app.demo.audience import SAMPLE_START
from stream_app.engine import Engine
from stream_app.serving.players.rate import TokenBucket
from stream_app.settings import load_settings

KEY, SECRET, SITE = "pk-public", "known-only-to-the-server", "https://acme.example"
TOKEN = "token-for-everything"
LISTS = ["/v1/recommendations", "/v1/up-next", "/v1/similar", "/v1/trending"]
SCENARIOS = {
    "public": {"where": {"age": {"lt": 18}}},
    "adult": {"where": {"age": {"gte": 18}}},
    "accounts": {"fields": ["title", "cost"]},
}


def signed(viewer, expires=None, secret=SECRET, publisher="default"):
    expires = expires or int(time.time()) + 600
    signature = hmac.new(secret.encode(), f"{publisher}\n{viewer}\n{expires}".encode(), "sha256").hexdigest()
    return {"viewer": viewer, "expires": expires, "signature": signature}


def at(path, **parameters):
    return f"{path}?{urlencode({'key': KEY} | parameters, doseq=True)}"


def event(viewer, video, **more):
    return {"viewer_id": viewer, "video_id": video, "timestamp": SAMPLE_START, "progress": 0.5} | more


@pytest.fixture
def library(empty_station):
    """Six videos, of which v5 is for adults. The known viewer `ann` is half-way through v1."""
    station = empty_station
    station.engine = Engine(msgspec.convert({"scenarios": SCENARIOS}, Settings))
    station.recommender = Recommender(station.engine)
    records = [
        {"video_id": f"v{n}", "title": f"Film {'abcdef'[n]}", "attributes": {"age": 18 * (n == 5), "cost": n}}
        for n in range(6)
    ]
    plays = [event("ann", "v1"), *(event(f"u{n}", f"v{n}") for n in range(6))]
    station.recommender.observe(plays, catalog=records, now=SAMPLE_START + 60)
    return station


@pytest.fixture
def start(serve, library):
    """Starts a server with one player key, and gives a client on that key's site."""

    def start(backend=library, tables=None, token=TOKEN, **changes):
        web = {"key": KEY, "secret": SECRET, "origins": [SITE], "fields": ["title"]} | changes
        serving = {"token": token, "players": {"web": web}}
        return serve(backend, serving=serving, scenarios=SCENARIOS, **tables or {}).sending(Origin=SITE)

    return start


def continued(client, **parameters):
    reply = client.post(at("/v1/page", **parameters), {"rows": [{"kind": "continue"}]})
    assert reply.status == 200, reply.text
    return [each["video_id"] for each in reply.json["rows"][0]["neighbors"]]


class WithKey:
    """Adds the key to the requests of the fixture `examples`."""

    def __init__(self, client):
        self.get = lambda path, **parameters: client.get(at(path, **parameters))
        self.post = lambda path, body: client.post(at(path), body)
        self.patch = lambda path, body: client.patch(at(path), body)


def test_a_key_opens_its_publishers_events_lists_and_pages_and_nothing_else(start, examples):
    client = start().bearing(TOKEN)  # which a key does not add to
    opened = {route for route, ask in examples.items() if ask(WithKey(client), "default").status != 403}
    lists = {(method, path) for path in LISTS for method in ("GET", "POST")}
    assert opened == {*lists, ("POST", "/v1/page"), ("POST", "/v1/events")}
    assert {examples[route](WithKey(client), "default").status for route in opened} == {200}
    assert {ask(WithKey(client), "rival").status for ask in examples.values()} == {403}


def test_a_key_is_no_token_and_closes_a_server_that_has_no_token(start, client_of):
    client = client_of(start(token=None).url)
    assert client.get(at("/v1/trending")).ids
    refused = [
        client.get("/v1/history", viewer="ann"),
        client.get(at("/metrics")),
        client.get(at("/v1/trending", key=SECRET)),
        client.bearing(KEY).get("/v1/trending"),
    ]
    assert {reply.status for reply in refused} == {401}


def test_only_the_keys_origins_are_answered_and_they_can_read_errors(start, library):
    client = start(origins=["HTTPS://Acme.example:443/"])
    for reply in client.get(at("/v1/trending")), client.get(at("/v1/trending", k=0)):
        assert (reply.headers["Access-Control-Allow-Origin"], reply.headers["Vary"]) == (SITE, "Origin")
    preflight = client.request("OPTIONS", at("/v1/page"))
    assert (preflight.status, preflight.headers["Access-Control-Allow-Headers"]) == (204, "Content-Type")
    refused = [client.request("OPTIONS", "/v1/page"), client.request("OPTIONS", at("/v1/history"))]
    for origin in f"{SITE}.example", "http://acme.example", f"{SITE}:8443", "null":
        other = client.sending(Origin=origin)
        refused += [
            other.request("OPTIONS", at("/v1/page")),
            other.post(at("/v1/events"), [event("a", "v1")]),
        ]
    assert all(each.status > 400 and "Access-Control-Allow-Origin" not in each.headers for each in refused)
    assert not library.events


def test_a_known_viewer_is_read_only_with_their_signature(start):
    client, ann = start(), signed("ann")
    assert continued(client, **ann) == ["v1"]
    assert continued(client, viewer="ann") == []
    page = {"viewer": "ann", "rows": [{"kind": "continue"}]}
    assert "v1" not in client.post(at("/v1/page"), page).text
    assert "v1" in client.post(at("/v1/page", expires=ann["expires"], signature=ann["signature"]), page).text
    for wrong, status in [
        (signed("bob"), 403),
        (signed("bob") | {"viewer": "ann"}, 403),
        (signed("ann", secret=KEY), 403),
        (signed("ann", publisher="rival"), 403),
        (signed("ann", expires=int(time.time()) - 1), 403),
        (ann | {"expires": ann["expires"] + 1}, 403),
        (ann | {"signature": "é"}, 403),
        (ann | {"signature": ""}, 400),
        (ann | {"viewer": ["bob", "ann"]}, 400),
        (signed("ann", expires=int(time.time() * 1000)), 400),
    ]:
        assert client.post(at("/v1/page", **wrong), page).status == status, wrong
    assert start(secret=None).post(at("/v1/page", **ann), page).status == 403


def test_unsigned_ids_are_kept_apart_until_the_publishers_server_identifies_them(start, library):
    client, history = start(), library.recommender.history
    client.post(at("/v1/events"), [event("ann", "v2"), event(None, "v2")])
    client.post(at("/v1/events", **signed("bob")), [event("bob", "v3"), event("ann", "v4")])
    assert [key for key, _ in library.events] == [
        b"cowatch-anonymous:ann",
        None,
        b"bob",
        b"cowatch-anonymous:ann",
    ]
    assert (history("ann"), history("bob")) == (["v1"], ["v3"])
    assert set(continued(client, viewer="ann")) == {"v2", "v4"}
    assert continued(client, viewer="cowatch-anonymous:ann") == []

    login = {"type": "identify", "viewer_id": "cat", "previous_id": "cowatch-anonymous:ann"}
    client.bearing(TOKEN).post("/v1/events", [login | {"timestamp": SAMPLE_START + 1}])
    assert set(history("cat")) == {"v2", "v4"}


def test_a_players_events_are_checked_after_mapping(start, library):
    mapping = {"viewer_id": "user.id", "publisher_id": "site", "feedback": {"login": "identify"}}
    client, url = start(tables={"events": mapping}), at("/v1/events", **signed("bob"))
    events = [
        event("bob", None),
        event("bob", "v1", event="Login", previous_id="ann"),
        event("bob", "v2", user={"id": "ann"}),
        event("x" * 500, "v2"),
    ]
    assert client.post(url, events).json["rejected"] == [
        {"index": 0, "reason": "no video_id"},
        {"index": 1, "reason": "a player key cannot send identify"},
        {"index": 3, "reason": "viewer_id is too long"},
    ]
    assert client.post(url, [event("bob", "v2", site="rival")]).status == 403
    assert [key for key, _ in library.events] == [b"cowatch-anonymous:ann"]


def test_an_experiment_records_the_id_that_the_players_events_have(start, library):
    client = start(tables={"experiment": {"name": "e", "control": "a", "variants": {"a": {}, "b": {}}}})
    for who in {"viewer": "ann"}, signed("ann"), {"viewer": "undefined"}:
        assert client.get(at("/v1/recommendations", **who)).ids
    assert [each.viewer_id for each in library.impressions] == ["cowatch-anonymous:ann", "ann"]


def test_a_player_cannot_leave_its_scenario(start):
    assert "v5" in start().get(at("/v1/trending")).ids
    client = start(scenario="public")
    assert len(client.get(at("/v1/trending")).ids) == 5
    for rules in {"scenario": "adult"}, {"scenario": []}, {"candidates": ["v5"]}:
        replies = [client.post(at(path), rules | {"video": "v1"}) for path in ("/v1/up-next", "/v1/similar")]
        replies += [client.post(at(path), rules) for path in ("/v1/recommendations", "/v1/trending")]
        replies.append(client.post(at("/v1/page"), rules | {"rows": [{"kind": "trending"} | rules]}))
        assert all(reply.status == 200 and "v5" not in reply.text for reply in replies)


@pytest.mark.parametrize("key", ["cost", "no-such-key"])
def test_a_player_names_only_its_own_fields(start, key):
    client = start()
    for rules in [
        {"fields": ["title", key]},
        {"where": {key: {"gt": 2}}},
        {"boost": [{"where": {key: 2}, "by": 2}]},
        {"max_per": {key: 1}},
    ]:
        ((name, value),) = rules.items()
        replies = [
            client.get(at("/v1/trending", **{name: value if name == "fields" else json.dumps(value)})),
            client.post(at("/v1/page"), rules | {"rows": []}),
            client.post(at("/v1/page"), {"rows": [{"kind": "new"}, {"kind": "trending"} | rules]}),
        ]
        assert {(each.status, each.json["error"]) for each in replies} == {
            (403, f"`{key}` is not among this player key's `fields`")
        }


def test_no_scenario_gives_a_player_other_fields(start):
    variants = {name: {"scenario": "accounts"} for name in "ab"}
    client = start(tables={"experiment": {"name": "e", "control": "a", "variants": variants}})
    neighbors = client.get(at("/v1/trending", scenario="accounts")).json["neighbors"]
    assert {tuple(each["fields"]) for each in neighbors} == {("title",)}
    row = client.post(at("/v1/page"), {"rows": [{"kind": "trending", "scenario": "accounts"}]})
    for reply in row, client.get(at("/v1/recommendations", viewer="a")):
        assert "v1" in reply.text and "cost" not in reply.text and "fields" not in reply.text


def test_a_cdn_may_keep_only_lists_that_name_no_viewer_and_only_if_asked(start):
    assert start().get(at("/v1/trending")).headers["Cache-Control"] == "no-store"
    client = start(cache_seconds=5)
    assert client.get(at("/v1/up-next", video="v1")).headers["Cache-Control"] == "public, max-age=5"
    others = [
        client.get(at("/v1/trending", viewer="a")),
        client.get(at("/v1/trending") + "&%76iewer=a"),
        client.get(at("/v1/trending", **signed("ann"))),
        client.get(at("/v1/trending", k=0)),
        client.post(at("/v1/trending"), {}),
        client.bearing(TOKEN).get("/v1/trending"),
    ]
    assert {reply.headers["Cache-Control"] for reply in others} == {"no-store"}


def test_a_key_over_its_rate_is_told_to_wait_and_tokens_are_not(start):
    client = start(rate_limit=0.001)
    assert client.post(at("/v1/events"), [event("a", "v1")] * 30).status == 200
    refused = client.get(at("/v1/trending"))
    assert (refused.status, refused.headers["Access-Control-Allow-Origin"]) == (429, SITE)
    assert 2000 < int(refused.headers["Retry-After"]) <= 3000
    assert client.bearing(TOKEN).get("/v1/trending").ids


def test_a_bucket_refills_at_its_rate_and_saves_up_one_second():
    bucket = TokenBucket(4)
    assert [bucket.take(100) for _ in range(5)] == [0, 0, 0, 0, 0.25]
    assert [bucket.take(100.5) for _ in range(3)] == [0, 0, 0.25]
    assert [bucket.take(900) for _ in range(5)] == [0, 0, 0, 0, 0.25]


def test_a_forwarded_request_keeps_its_viewer_scenario_and_headers(start, library):
    front = type(library)()
    front.owners["default"] = start(scenario="public", cache_seconds=5).url
    client = start(front, scenario="public", cache_seconds=5)
    assert (continued(client, **signed("ann")), continued(client, viewer="ann")) == (["v1"], [])
    reply = client.get(at("/v1/trending"))
    assert len(reply.ids) == 5
    assert (
        reply.headers["Access-Control-Allow-Origin"] == SITE and "max-age=5" in reply.headers["Cache-Control"]
    )


def test_secrets_and_signatures_reach_no_log_and_no_answer(start, caplog):
    caplog.set_level(logging.DEBUG)
    client, ann = start(), signed("ann")
    replies = [client.get(at("/v1/trending", **ann | more)) for more in ({}, {"k": 0}, {"signature": "0"})]
    settings = msgspec.convert({"serving": {"players": {"web": {"key": KEY, "secret": SECRET}}}}, Settings)
    shown = caplog.text + repr(settings) + "".join(reply.text for reply in replies)
    assert SECRET not in shown and ann["signature"] not in shown


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"key": SECRET}, "must differ from every token and secret"),
        ({"key": TOKEN}, "must differ from every token and secret"),
        ({"key": "other"}, "two of the player keys are the same"),
        ({"secret": "short"}, "secret: Expected `str` of length >= 16"),
        ({"origins": ["acme.example"]}, "like https://acme.example"),
        ({"origins": ["https://*.acme.example"]}, "like https://acme.example"),
        ({"scenario": "kid"}, r"no \[scenarios.kid\]"),
    ],
)
def test_a_bad_key_is_refused_at_the_start(changes, cause):
    players = {"web": {"key": KEY, "secret": SECRET} | changes, "app": {"key": "other"}}
    with pytest.raises(CowatchError, match=cause):
        load_settings(serving={"token": TOKEN, "players": players})
