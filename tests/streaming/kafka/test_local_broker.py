import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from stream_app import CowatchError, Settings
from stream_app.streaming.kafka.clients import admin_client
from stream_app.streaming.kafka.local_broker import HOST, LocalBroker, free_port

COWATCH = Path(sys.executable).with_name("cowatch")


@pytest.mark.usefixtures("local_broker")
def test_the_command_keeps_its_topics_through_a_kill_and_stops_on_sigterm(tmp_path):
    port, data = free_port(), tmp_path / "a folder, with é"
    settings = Settings(broker=f"{HOST}:{port}")

    def serve(work, end):
        command = [COWATCH, "broker", f"--port={port}", "--data", data]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as running:
            try:
                assert running.stdout.readline().decode() == f"ready at {settings.broker}\n"
                with admin_client(settings) as admin:
                    result = work(admin)
            finally:
                running.send_signal(end)
            running.stdout.read()  # which ends only after Kafka's watchdog has done its work
        return result, running.returncode

    serve(lambda admin: admin.create_topics(["kept"], wait_for_metadata=True), signal.SIGKILL)
    assert serve(lambda admin: admin.list_topics(), signal.SIGTERM) == (["kept"], 0)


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
