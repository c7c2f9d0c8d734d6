import asyncio
import http.client
import os
import select
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from stream_app.serving import connections
from stream_app.storage import kept_versions
from stream_app.streaming.kafka.local_broker import free_port

COWATCH = Path(sys.executable).with_name("cowatch")
STALLED = {
    "silent": b"",
    "half a header": b"GET /healthz HTTP/1.1\r\nHost: localh",
    "half a body": b"POST /v1/recommendations HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n{",
    "idle": b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n",
    "not reading": b"GET /openapi.json HTTP/1.1\r\nHost: localhost\r\n\r\n" * 500,
}


@pytest.fixture
def connect():
    """`connect(client, data)` opens a socket to the client's server, sends the data, and leaves it open."""
    connections.connection_limit()  # for its rise in this process's own limit
    with ExitStack() as stack:

        def opened(client, data=b""):
            url = urlsplit(client.url)
            connection = stack.enter_context(socket.create_connection((url.hostname, url.port), timeout=30))
            connection.sendall(data)
            return connection

        yield opened


def wait_until(condition):
    deadline = time.monotonic() + 90
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_headers_time_out_however_they_trickle_and_an_idle_connection_stays(
    serve, empty_station, connect, monkeypatch
):
    monkeypatch.setattr(connections, "HEADER_TIMEOUT", 0.5)
    client = serve(empty_station)
    kept = http.client.HTTPConnection(urlsplit(client.url).netloc, timeout=30)
    kept.request("GET", "/healthz")
    kept.getresponse().read()

    silent, trickling = connect(client), connect(client, STALLED["half a header"])
    with pytest.raises(ConnectionError):
        wait_until(lambda: trickling.sendall(b"o"))
    assert silent.recv(1) == b""

    kept.request("GET", "/metrics")
    assert b'dropped_connections_total{reason="timeout"} 2.0' in kept.getresponse().read()
    kept.sock.sendall(STALLED["half a header"])
    assert kept.sock.recv(1) == b""
    kept.close()


@pytest.mark.parametrize("stalled", STALLED)
def test_stalled_connections_keep_nobody_out(serve, empty_station, connect, monkeypatch, stalled):
    monkeypatch.setattr(connections, "MAX_CONNECTIONS", 2)
    monkeypatch.setattr(connections, "HEADER_TIMEOUT", 3600)
    monkeypatch.setattr("stream_app.serving.dispatch.BODY_TIMEOUT", 3600)
    client = serve(empty_station)
    for _ in range(3):
        connect(client, STALLED[stalled])
    text = client.get("/metrics").text
    assert "cowatch_http_connections 2.0" in text
    assert 'dropped_connections_total{reason="limit"} 2.0' in text


def test_a_request_under_way_is_not_closed_to_make_room(serve, empty_station, connect, tokens, monkeypatch):
    monkeypatch.setattr(connections, "MAX_CONNECTIONS", 2)
    started, finish = threading.Event(), threading.Event()

    async def freeze(publisher, frozen):
        started.set()
        await asyncio.to_thread(finish.wait, 60)

    empty_station.freeze = freeze
    client = serve(empty_station, serving=tokens).bearing(tokens["token"])
    with ThreadPoolExecutor() as pool:
        writing = pool.submit(client.post, "/v1/freeze", {"frozen": True})
        assert started.wait(30)
        silent = connect(client)
        assert client.get("/healthz").status == 200
        assert select.select([silent], [], [], 30)[0]
        finish.set()
        assert writing.result().status == 200


def test_a_worker_with_few_descriptors_reads_saves_and_serves_among_silent_connections(
    kafka_settings, client_of, connect, tmp_path
):
    settings, state, log = kafka_settings(), tmp_path / "state", tmp_path / "log"
    environment = os.environ | {
        "COWATCH_BROKER": settings.broker,
        "COWATCH_NAME": settings.name,
        "COWATCH_TOPICS_EVENTS": settings.topics.events,
        "COWATCH_TOPICS_CATALOG": settings.topics.catalog,
        "COWATCH_SNAPSHOTS_INTERVAL": "0.5",
    }
    plays = tmp_path / "plays.csv"
    rows = (f"u{n // 2},{'ab'[n % 2]},{time.time() - 1000 + 10 * n}\n" for n in range(100))
    plays.write_text("viewer_id,video_id,timestamp\n" + "".join(rows))
    address = f"127.0.0.1:{free_port()}"
    client = client_of(f"http://{address}")
    command = ["sh", "-c", 'ulimit -n 256 && exec "$@"', "-", COWATCH, "worker", "--state", state]
    with log.open("w") as output:
        worker = subprocess.Popen([*command, "--http", address], env=environment, stderr=output)
    try:
        wait_until(lambda: "caught up" in log.read_text())
        wait_until(lambda: kept_versions(state))
        before = {snapshot.version for snapshot in kept_versions(state)}
        for _ in range(600):
            connect(client)
        subprocess.run([COWATCH, "publish", plays], env=environment, check=True)
        wait_until(lambda: client.get("/v1/activity").json.get("events") == 100)
        wait_until(lambda: {snapshot.version for snapshot in kept_versions(state)} - before)
        assert "cowatch_snapshot_failures_total 0.0" in client.get("/metrics").text
    finally:
        worker.kill()
        worker.wait()
    assert "open files" not in log.read_text()
    assert log.read_text().count("limit of 85 connections") == 5
