"""Every client, through a real broker that demands TLS or SASL."""

import asyncio
import logging
import threading
import uuid

import msgspec
import pytest
import trustme
from cryptography.hazmat.primitives import serialization as pem
from kafka.admin import UserScramCredentialUpsertion

from stream_app import CowatchError, Settings
from stream_app.demo.audience import Audience
from stream_app.streaming.kafka.clients import admin_client, wait_for_broker
from stream_app.streaming.kafka.local_broker import HOST, free_port
from stream_app.streaming.tools.publish import Sender
from stream_app.streaming.tools.source import read_topic
from stream_app.streaming.tools.tail import open_tail
from stream_app.streaming.worker import Worker

USER, PASSWORD = "service", "an-unguessable-word"
LOGIN = {"username": USER, "password": PASSWORD}
SCRAM = ["SCRAM-SHA-256", "SCRAM-SHA-512"]


@pytest.fixture(scope="module")
def secured(local_broker, tmp_path_factory):
    """Makes settings for one of the broker's listeners. Its SSL listener wants a client certificate."""
    folder, authority = tmp_path_factory.mktemp("pem"), trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca")
    trustme.CA().cert_pem.write_to_path(folder / "other-ca")
    for name in (HOST, "client"):
        issued = authority.issue_cert(name)
        key = pem.load_pem_private_key(issued.private_key_pem.bytes(), None)
        pkcs8 = key.private_bytes(pem.Encoding.PEM, pem.PrivateFormat.PKCS8, pem.NoEncryption())  # for Java
        (folder / name).write_bytes(pkcs8 + issued.cert_chain_pems[0].bytes())

    modules = {"plain": f'plain.PlainLoginModule required user_{USER}="{PASSWORD}";'}
    modules |= {mechanism.lower(): "scram.ScramLoginModule required;" for mechanism in SCRAM}
    properties = {
        f"listener.name.{listener}.{mechanism}.sasl.jaas.config": f"org.apache.kafka.common.security.{module}"
        for listener in ("sasl_ssl", "sasl_plaintext")
        for mechanism, module in modules.items()
    }
    properties |= {
        "sasl.enabled.mechanisms": ",".join(modules).upper(),
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": folder / HOST,
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": folder / "ca",
        "listener.name.ssl.ssl.client.auth": "required",
    }
    listeners = {protocol: free_port() for protocol in ("SSL", "SASL_SSL", "SASL_PLAINTEXT")}
    broker = local_broker(listeners=listeners, properties=properties)
    with admin_client(Settings(broker=broker.address)) as admin:
        for mechanism in SCRAM:
            credential = UserScramCredentialUpsertion(USER, mechanism, PASSWORD)
            admin.alter_user_scram_credentials([credential])

    def make(listener, **kafka):
        kafka |= {key: str(folder / name) for key, name in kafka.items() if key.endswith("_file")}
        name = uuid.uuid4().hex
        tree = {"broker": f"{HOST}:{listeners[listener]}", "kafka": kafka, "name": name, "tick": 0.1}
        return msgspec.convert(tree | {"topics": {"events": name}}, Settings)

    return make


WAYS_IN = {
    "certificate": ("SSL", {"ca_file": "ca", "cert_file": "client", "key_file": "client"}),
    "plain": ("SASL_SSL", {"ca_file": "ca", **LOGIN}),
    "scram-256-unencrypted": ("SASL_PLAINTEXT", {"tls": False, "mechanism": SCRAM[0], **LOGIN}),
    "scram-512": ("SASL_SSL", {"ca_file": "ca", "mechanism": SCRAM[1], **LOGIN}),
}


@pytest.mark.parametrize(("listener", "kafka"), WAYS_IN.values(), ids=WAYS_IN)
def test_events_go_in_and_lists_come_out_with_no_secret_logged(secured, listener, kafka, caplog):
    settings = secured(listener, **kafka)
    caplog.set_level(logging.DEBUG)
    caplog.set_level(logging.DEBUG, "kafka")
    with Sender(settings) as sender:
        sender.send_events(Audience().watch(2000, 1.7e9, 1.7e9 + 3600))
    with read_topic(settings, settings.topics.events) as log:
        assert log.count == 2000

    async def work():
        async with Worker(settings) as worker:
            await worker.idle()

    asyncio.run(work())
    with open_tail(settings, video="s01e02") as tail:
        (listed,) = tail.current()
    assert ("s01e03", "watched-next") in [(each.video_id, each.reason) for each in listed.neighbors]
    assert "bootstrap_servers" in caplog.text and PASSWORD not in caplog.text


@pytest.mark.parametrize(
    ("listener", "kafka", "cause"),
    [
        (
            "SASL_SSL",
            {"ca_file": "ca", "username": USER, "password": "wrong"},
            "Invalid username or password",
        ),
        ("SASL_SSL", {"ca_file": "other-ca", **LOGIN}, "certificate verify failed"),
        ("SSL", {"ca_file": "ca"}, "certificate"),
        ("SASL_SSL", {"ca_file": "missing", **LOGIN}, "kafka.ca_file: .*No such file"),
        ("SSL", {"ca_file": "ca", "cert_file": "client", "key_file": "ca"}, "kafka.cert_file"),
    ],
)
def test_a_refusal_is_not_retried_and_names_its_cause(secured, listener, kafka, cause):
    stop = threading.Event()
    timeouts = threading.Timer(10, stop.set)
    timeouts.start()
    with pytest.raises(CowatchError, match=cause):
        wait_for_broker(secured(listener, **kafka), stop)
    timeouts.cancel()


@pytest.mark.parametrize(("listener", "kafka"), [("SASL_PLAINTEXT", LOGIN), ("SASL_SSL", {})])
def test_a_listener_of_another_protocol_is_not_spoken_to(secured, listener, kafka):
    """Above all, a login is not sent in the clear unless `tls = false` says so."""
    with pytest.raises(CowatchError, match=r"\[kafka\]"):
        wait_for_broker(secured(listener, connect_timeout=0.5, **kafka))
