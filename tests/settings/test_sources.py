import pytest
from rich.pretty import pretty_repr

from stream_app import CowatchError
from stream_app.settings import load_settings

SECRET = "hunter2-hunter2"


@pytest.fixture
def load(tmp_path, monkeypatch):
    def load(content="", flags=None, **variables):
        (path := tmp_path / "cowatch.toml").write_bytes(
            content.encode() if isinstance(content, str) else content
        )
        for name, text in variables.items():
            monkeypatch.setenv(f"COWATCH_{name}", text)
        return load_settings(path, **flags or {})

    return load


def test_flags_beat_variables_which_beat_the_file(load):
    content = "\ufefftick = 2\r\nseed = 2\r\nthreads = 2\r\n[events]\r\nmax_future = 9\r\n"
    settings = load(
        content, {"tick": 4, "seed": None}, TICK="3", SEED="3", EVENTS_MAX_BYTES="999", THREADS=""
    )
    assert (settings.tick, settings.seed, settings.threads) == (4, 3, 2)
    assert (settings.events.max_future, settings.events.max_bytes) == (9, 999)


def test_variables_give_lists_and_tables(load):
    settings = load(
        EVENTS_VIEWER_ID="user.id, device.id",
        EVENTS_TYPES='["play, resumed"]',
        SERVING_PUBLISHER_TOKENS='{"acme": "0123456789abcdef"}',
        KAFKA_USERNAME="a,b",
        KAFKA_PASSWORD="[1]",
    )
    assert (settings.events.viewer_id, settings.events.types) == (
        ("user.id", "device.id"),
        ("play, resumed",),
    )
    assert settings.serving.publisher_tokens == {"acme": "0123456789abcdef"}
    assert (settings.kafka.username, settings.kafka.password) == ("a,b", "[1]")


def test_no_secret_shows_when_settings_are_printed(load):
    settings = load(
        f"[kafka]\nusername = 'me'\npassword = '{SECRET}'\n"
        f"[events]\nschema_registry_user = 'me'\nschema_registry_password = '{SECRET}'\n"
        f"[serving]\ntoken = '{SECRET}-1'\npublisher_tokens = {{acme = '{SECRET}-2'}}\n"
    )
    for shown in (repr(settings), str(settings), pretty_repr(settings)):
        assert "username='me'" in shown and SECRET not in shown


def test_the_variables_that_kubernetes_adds_are_not_settings(load):
    links = {
        "SERVICE_HOST": "host",
        "PORT": "tcp://host:80",
        "HTTP_PORT_80_TCP_ADDR": "host",
        "SERVICE_PORT_HTTP": "80",
    }
    assert load(**links) == load_settings()


@pytest.mark.parametrize(
    ("content", "variables", "message"),
    [
        ("tik = 1", {}, "'tik' is unknown. Did you mean tick?"),
        ("[event]", {}, "Did you mean events?"),
        ("[events]\ntime-format = 'auto'", {}, "Did you mean events.time_format?"),
        ("preset = 'segment'", {}, "Did you mean events.preset?"),
        ("[events]\ntick = 1", {}, "Did you mean tick?"),
        ("[experiment.variants.a]\nwieght = 1", {}, "Did you mean experiment.variants.*.weight?"),
        (
            "[publishers.acme]\nscorign = 'counts'",
            {},
            "[publishers.acme]: the key 'scorign' is unknown. Did you mean scoring?",
        ),
        ("", {"TICKS": "1"}, "COWATCH_TICKS is unknown. Did you mean COWATCH_TICK?"),
        ("", {"PASSWORD": SECRET}, "Did you mean COWATCH_KAFKA_PASSWORD?"),
        ("tick = 'soon'", {}, "tick: Expected `float`"),
        ("tick = nan", {}, "tick: Expected `float` >="),
        ("[events]\ntypes = []", {}, "events: `types` is empty"),
        (f"[kafka]\nmechanism = '{SECRET}'", {}, "kafka.mechanism: must be one of PLAIN"),
        (f"[kafka]\npasword = '{SECRET}'", {}, "Did you mean kafka.password?"),
        (f"[kafka]\npassword = {SECRET}", {}, "is not TOML: Invalid value (at line 2"),
        (f"[serving]\ntoken = '{SECRET}'", {}, "serving.token: Expected `str` of length >= 16"),
        (f"[events]\nschema_registry = 'https://me:{SECRET}@host'", {}, "events.schema_registry"),
        ("", {"SERVING_PUBLISHER_TOKENS": SECRET}, "COWATCH_SERVING_PUBLISHER_TOKENS is not JSON"),
        (f"# {SECRET}".encode("utf-16"), {}, "is not UTF-8"),
    ],
)
def test_a_mistake_names_its_key_and_never_a_value(load, content, variables, message):
    with pytest.raises(CowatchError) as raised:
        load(content, **variables)
    assert message in str(raised.value)
    assert SECRET not in str(raised.value)
