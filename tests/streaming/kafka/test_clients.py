import threading

import pytest
from rich.pretty import pretty_repr

from stream_app import CowatchError, Settings
from stream_app.settings import load_settings
from stream_app.streaming.kafka.clients import client_arguments, librdkafka_config, wait_for_broker
from stream_app.streaming.kafka.local_broker import HOST, free_port


def test_a_password_is_in_no_repr():
    settings = load_settings(kafka={"username": "service", "password": "hunter2"})
    shown = [settings, pretty_repr(settings), client_arguments(settings), librdkafka_config(settings)]
    assert "service" in repr(settings) and "hunter2" not in repr(shown)


@pytest.mark.parametrize("kafka", [{"username": "u"}, {"cert_file": "c"}, {"tls": False, "ca_file": "c"}])
def test_half_a_security_setting_is_refused(kafka):
    with pytest.raises(CowatchError, match="kafka"):
        load_settings(kafka=kafka)


@pytest.mark.parametrize("address", ["", "localhost", "localhost:99999", "kafka://me:hunter2@localhost:1"])
def test_a_malformed_address_is_refused_and_not_echoed(address):
    with pytest.raises(CowatchError, match="HOST:PORT") as refusal:
        client_arguments(Settings(broker=address))
    assert "hunter2" not in str(refusal.value)


def test_a_command_gives_up_on_an_unreachable_broker_with_the_cause():
    settings = load_settings(broker=f"{HOST}:{free_port()}", kafka={"connect_timeout": 0.1})
    with pytest.raises(CowatchError, match=f"cannot reach Kafka at {settings.broker} .*Connection refused"):
        wait_for_broker(settings)


def test_a_worker_keeps_trying_until_it_is_stopped(caplog):
    settings = load_settings(broker=f"{HOST}:{free_port()}", kafka={"connect_timeout": 0.1})
    stop = threading.Event()
    threading.Timer(1.5, stop.set).start()
    assert not wait_for_broker(settings, stop)
    assert caplog.text.count("retrying") == 1
