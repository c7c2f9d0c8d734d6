import fcntl
import os
import shutil
import subprocess
import tempfile
import uuid
from contextlib import ExitStack, contextmanager
from pathlib import Path

import msgspec
import pytest
from hypothesis import settings
from playwright.sync_api import sync_playwright

from stream_app import CowatchError, Settings
from stream_app.optional import NO_GENSIM, has_gensim
from stream_app.streaming.kafka.local_broker import LocalBroker, free_port, java_command

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


def pytest_configure(config):
    """A thread that dies fails its test."""
    config.addinivalue_line("filterwarnings", "error::pytest.PytestUnhandledThreadExceptionWarning")


def pytest_runtest_setup(item):
    if item.get_closest_marker("gensim") and not has_gensim():
        pytest.skip(NO_GENSIM)


@pytest.fixture(scope="session")
def data():
    """The folder of public logs."""
    folder = os.environ.get("COWATCH_DATA")
    if not folder:
        pytest.skip("set COWATCH_DATA to the folder of public logs")
    return Path(folder).resolve()


def unavailable(reason):
    """Skip a test for want of a tool, except in CI, where that would hide it."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def program():
    """`program("promtool")` is its path. Without it the test is skipped, or fails in CI."""
    return lambda name: shutil.which(name) or unavailable(f"{name} is not installed")


@contextmanager
def open_browser(program):
    """While it is open, Playwright has this thread's event loop, and `asyncio.run` fails."""
    chromium = program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture(scope="module")
def browser(program):
    with open_browser(program) as chromium:
        yield chromium


@pytest.fixture(scope="session")
def broker(request, tmp_path_factory):
    """HOST:PORT of a real Kafka that the whole run shares, so tests need topic names of their own."""
    if address := os.environ.get("COWATCH_TEST_BROKER"):
        yield address
        return
    folder = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        folder = folder.parent
    # The first process to need a broker starts it, and at its own exit waits for the other users.
    with (folder / "broker.users").open("w") as user:
        fcntl.flock(user, fcntl.LOCK_SH)
        with (folder / "broker.address").open("a+") as note:
            fcntl.flock(note, fcntl.LOCK_EX)
            note.seek(0)
            if not (address := note.read()):
                address, stop = start_shared_broker(Path(tempfile.mkdtemp(dir=folder)))
                request.config.add_cleanup(lambda: stop_when_unused(folder, stop))
                note.write(address)
        yield address


def start_shared_broker(folder):
    if docker_runs():
        from testcontainers.community.kafka import KafkaContainer

        container = KafkaContainer().with_kraft().start(timeout=120)
        return container.get_bootstrap_server(), container.stop
    require_local_broker()
    local = LocalBroker(free_port(), folder)
    local.start()
    return local.address, local.kill


def stop_when_unused(folder, stop):
    with (folder / "broker.users").open("w") as users:
        fcntl.flock(users, fcntl.LOCK_EX)
        (folder / "broker.address").unlink()
        stop()


def docker_runs():
    return shutil.which("docker") and not subprocess.run(["docker", "info"], capture_output=True).returncode


def require_local_broker():
    try:
        java_command()
    except CowatchError as error:
        unavailable(f"no Kafka to test against: {error}")


@pytest.fixture(scope="module")
def local_broker(tmp_path_factory):
    """Starts a `LocalBroker` of the caller's own, to `kill`, `stop` and `start`. It ends with the module."""
    require_local_broker()
    with ExitStack() as stack:

        def start(**options):
            local = LocalBroker(free_port(), tmp_path_factory.mktemp("broker"), **options)
            stack.callback(local.kill)
            local.start()
            return local

        yield start


@pytest.fixture
def kafka_settings(broker):
    """Makes settings for the shared broker. Within a test, they all name the same topics of its own."""
    name = f"test-{uuid.uuid4().hex[:12]}"

    def make(**tables):
        topics = {"events": f"{name}-events", "catalog": f"{name}-catalog"} | tables.pop("topics", {})
        return msgspec.convert({"broker": broker, "name": name, "topics": topics} | tables, Settings)

    return make
