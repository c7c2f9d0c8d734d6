import socket

import pytest


@pytest.fixture
def relay(serve, guarded, empty_station, tokens):
    """A client of a second worker, which holds `local` and knows that the first holds the rest."""
    empty_station.watch(100, "local")
    empty_station.owners = {"default": guarded.url, "rival": guarded.url}
    return serve(empty_station, serving=tokens)


def test_any_worker_gives_the_owners_answer(relay, guarded, tokens, examples):
    assert relay.bearing(tokens["token"]).get("/v1/activity").json["events"] == 4000
    for (_, path), ask in examples.items():
        if path not in ("/v1/activity", "/v1/publishers"):
            forwarded, direct = (
                ask(client.bearing(tokens["token"]), "default") for client in (relay, guarded)
            )
            assert (forwarded.status, forwarded.text) == (200, direct.text)


def test_forwarding_keeps_ids_and_the_callers_token(relay, station, tokens):
    video = "a b+c&d=e/%20?#é"
    station.describe(video, "rival")
    client = relay.bearing(tokens["publisher_tokens"]["rival"])
    assert client.get("/v1/titles", video=video).ids == [video]
    assert client.get("/v1/trending", publisher="default").status == 403


def test_workers_without_tokens_forward_too(serve, client, empty_station):
    empty_station.owners = {"default": client.url}
    assert serve(empty_station).get("/v1/up-next", video="s01e01").ids[0] == "s01e02"


def test_workers_that_name_each_other_do_not_loop(relay, station, tokens):
    station.owners = {"default": relay.url}
    client = relay.bearing(tokens["token"])
    reply = client.get("/v1/trending")
    assert (reply.status, reply.json["error"]) == (503, "the publisher is moving between workers")
    assert client.get("/v1/publishers").json == {
        "publishers": ["default", "local", "rival"],
        "complete": True,
    }


def test_an_owner_that_is_away_gives_a_503_and_a_partial_list_of_publishers(relay, empty_station, tokens):
    client = relay.bearing(tokens["token"])
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        empty_station.owners = {"default": f"http://127.0.0.1:{closed.getsockname()[1]}"}
        reply = client.get("/v1/trending")
        assert reply.status == 503 and "does not answer" in reply.json["error"]
        assert client.get("/v1/publishers").json == {"publishers": ["local"], "complete": False}
