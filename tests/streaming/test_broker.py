import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from stream_app import CowatchError, Settings
from stream_app.streaming.broker import HOST, LocalBroker, free_port
from stream_app.streaming.clients import admin_client

COWATCH = Path(sys.executable).with_name("cowatch")


@pytest.mark.usefixtures("local_broker")
def test_the_command_says_when_it_is_ready_stops_on_sigterm_and_keeps_its_topics(tmp_path):
    port, data = free_port(), tmp_path / "a folder, with é"
    settings = Settings(broker=f"{HOST}:{port}")
    with subprocess.Popen(
        [COWATCH, "broker", f"--port={port}", "--data", data], stdout=subprocess.PIPE
    ) as run:
        try:
            assert run.stdout.readline().decode() == f"ready at {settings.broker}\n"
            with admin_client(settings) as admin:
                admin.create_topics(["kept"], wait_for_metadata=True)
        finally:
            run.terminate()
    assert run.returncode == 0
    with LocalBroker(port, data), admin_client(settings) as admin:
        assert admin.list_topics() == ["kept"]


@pytest.mark.usefixtures("local_broker")
def test_a_port_in_use_is_named(tmp_path):
    with socket.create_server((HOST, 0)) as taken, pytest.raises(CowatchError, match=r"port \d+ is in use"):
        LocalBroker(taken.getsockname()[1], tmp_path).start()


@pytest.mark.parametrize(("present", "advice"), [([], "Java 17"), (["java"], "apt install maven")])
def test_without_java_or_maven_it_says_what_to_install(present, advice, tmp_path, monkeypatch):
    for name in present:
        (tmp_path / name).symlink_to(shutil.which("true"))
    for variable in ("PATH", "HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(variable, str(tmp_path))
    with pytest.raises(CowatchError, match=advice):
        LocalBroker(free_port(), tmp_path).start()
