"""Connections to the cluster: kafka-python for administration and tools, librdkafka for bulk reading."""

import logging
import re
import ssl
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

import confluent_kafka
from kafka import KafkaAdminClient
from kafka.errors import KafkaConnectionError, KafkaError, KafkaTimeoutError

from stream_app.errors import CowatchError
from stream_app.settings import KafkaSettings, Settings

log = logging.getLogger(__name__)
# kafka-python logs each attempt of each connection, which `wait_for_broker` says once. The last two stay
# silent even for one who turns the first up: they would dump the bytes of a login.
for _name in ("kafka", "kafka.net", "kafka.protocol"):
    logging.getLogger(_name).setLevel(logging.CRITICAL)

CLIENT_ID = "cowatch"
REMINDER_SECONDS = 10  # between two lines about a broker that is still away
_LOST = ". It answered at first: either it went away, or its advertised.listeners cannot be reached from here"
_ADDRESS = re.compile(r"(\[[0-9A-Fa-f:.]+\]|[\w.-]+):(\d{1,5})")


class _Secret(str):
    """Text that stays out of logs: kafka-python writes all its arguments there at the debug level."""

    def __repr__(self) -> str:
        return "'***'"


def client_arguments(settings: Settings) -> dict[str, Any]:
    """Connection arguments for any of kafka-python's clients."""
    kafka = settings.kafka
    arguments = {
        "bootstrap_servers": _servers(settings),
        "client_id": CLIENT_ID,
        "security_protocol": kafka.protocol,
        "ssl_context": _tls_context(kafka),
        "reconnect_backoff_max_ms": 1000,
    }
    if kafka.username:
        arguments["sasl_mechanism"] = kafka.mechanism
        arguments["sasl_plain_username"] = kafka.username
        arguments["sasl_plain_password"] = _Secret(kafka.password)
    return arguments


def librdkafka_config(settings: Settings) -> dict[str, Any]:
    """Connection settings for any of confluent-kafka's clients."""
    kafka = settings.kafka
    _tls_context(kafka)  # which names a file that cannot be used
    config = {
        "bootstrap.servers": ",".join(_servers(settings)),
        "client.id": CLIENT_ID,
        "security.protocol": kafka.protocol,
        "ssl.ca.location": kafka.ca_file,
        "ssl.certificate.location": kafka.cert_file,
        "ssl.key.location": kafka.key_file,
        "reconnect.backoff.max.ms": 1000,
    }
    if kafka.username:
        config["sasl.mechanism"] = kafka.mechanism
        config["sasl.username"] = kafka.username
        config["sasl.password"] = _Secret(kafka.password)
    return {key: value for key, value in config.items() if value is not None}


def wait_for_broker(settings: Settings, stop: threading.Event | None = None) -> bool:
    """Retry until Kafka answers, and say why meanwhile. A refused login or certificate is an error.

    Gives up after `kafka.connect_timeout`; or, given `stop`, only when that is set, and returns False.
    """
    faults: list[confluent_kafka.KafkaError] = []
    quiet = {"error_cb": faults.append, "logger": logging.getLogger("kafka")}
    probe = confluent_kafka.Producer(librdkafka_config(settings) | quiet)
    started = time.monotonic()
    remind_at, cause = started + 1, "no answer"
    while not (stop and stop.is_set()):
        try:
            probe.cluster_id(timeout=1)
        except confluent_kafka.KafkaException:
            probe.poll(0)
        else:
            return True
        for fault in faults:
            if fault.name() == "_ALL_BROKERS_DOWN":  # which only sums up the others
                continue
            cause = fault.str().partition(" (after ")[0].partition(": ")[2]
            refused = fault.name() == "_AUTHENTICATION" or "certificate" in cause
            if refused and "Disconnected" not in cause:
                raise CowatchError(f"no secure connection to Kafka at {settings.broker}: {cause}")
        faults.clear()
        now = time.monotonic()
        if stop is None and now > started + settings.kafka.connect_timeout:
            raise CowatchError(
                f"cannot reach Kafka at {settings.broker} ({cause}): "
                "check --broker and [kafka], or start one with `cowatch broker`"
            )
        if now >= remind_at:
            log.warning("cannot reach Kafka at %s (%s): retrying", settings.broker, cause)
            remind_at = now + REMINDER_SECONDS
    return False


@contextmanager
def kafka_errors(settings: Settings) -> Iterator[None]:
    """Turn what either client library raises into one line."""
    try:
        yield
    except confluent_kafka.KafkaException as error:
        hint = _LOST if error.args[0].name() in ("_ALL_BROKERS_DOWN", "_TIMED_OUT", "_TRANSPORT") else ""
        raise CowatchError(f"Kafka at {settings.broker}: {error.args[0].str()}{hint}") from error
    except KafkaError as error:
        # The text of a refusal holds the whole request, so its description serves better.
        cause = getattr(error, "description", None) or error
        hint = _LOST if isinstance(error, KafkaConnectionError | KafkaTimeoutError) else ""
        raise CowatchError(f"Kafka at {settings.broker}: {cause}{hint}") from error


@contextmanager
def admin_client(settings: Settings) -> Iterator[KafkaAdminClient]:
    """An administrator, once the broker answers. What it raises becomes a `CowatchError`."""
    wait_for_broker(settings)
    with kafka_errors(settings), closing(KafkaAdminClient(**client_arguments(settings))) as admin:
        yield admin


def _servers(settings: Settings) -> list[str]:
    servers = [server.strip() for server in settings.broker.split(",")]
    for server in servers:
        address = _ADDRESS.fullmatch(server)
        if not address or not 0 < int(address[2]) < 1 << 16:
            # Not echoed: it may be a URL with a password in it.
            raise CowatchError("--broker takes HOST:PORT, or several with commas; a login goes in [kafka]")
    return servers


def _tls_context(kafka: KafkaSettings) -> ssl.SSLContext | None:
    if not kafka.protocol.endswith("SSL"):
        return None
    try:
        context = ssl.create_default_context(cafile=kafka.ca_file)
    except OSError as error:
        raise CowatchError(f"kafka.ca_file: cannot use {kafka.ca_file}: {error.strerror}") from None
    if kafka.cert_file:
        try:
            context.load_cert_chain(kafka.cert_file, kafka.key_file, password="")  # never a prompt
        except OSError as error:
            files = f"{kafka.cert_file} with the unencrypted key {kafka.key_file}"
            raise CowatchError(f"kafka.cert_file: cannot use {files}: {error.strerror}") from None
    return context
