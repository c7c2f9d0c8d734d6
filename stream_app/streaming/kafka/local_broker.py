"""A real one-node Apache Kafka on loopback, for trials and tests, with no Docker."""

import fcntl
import logging
import shutil
import socket
import subprocess
import tempfile
import time
import uuid
from base64 import urlsafe_b64encode
from collections.abc import Mapping
from pathlib import Path
from typing import Self

from platformdirs import user_cache_path

from stream_app.errors import CowatchError

log = logging.getLogger(__name__)

KAFKA_VERSION = "4.2.0"
HOST = "127.0.0.1"
START_SECONDS = 180  # it takes about five on an idle machine
STOP_SECONDS = 30

_POM = f"""<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>cowatch</groupId><artifactId>broker</artifactId><version>1</version>
  <dependencies>
    <dependency>
      <groupId>org.slf4j</groupId><artifactId>slf4j-simple</artifactId><version>1.7.36</version>
    </dependency>
    <dependency>
      <groupId>org.apache.kafka</groupId><artifactId>kafka_2.13</artifactId><version>{KAFKA_VERSION}</version>
    </dependency>
  </dependencies>
</project>
"""
_JAVA_OPTIONS = [
    # A small heap, the simplest collector and the quick compiler alone: it shares a laptop.
    "-Xms64m",
    "-Xmx768m",
    "-XX:+UseSerialGC",
    "-XX:TieredStopAtLevel=1",
    "-XX:-UsePerfData",
    "-Djava.net.preferIPv4Stack=true",
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
    "-Dorg.slf4j.simpleLogger.log.kafka.server.KafkaRaftServer=info",  # which says _STARTED
]
_STARTED = "Kafka Server started"
# Its input closes if we are killed outright, which would else leave Kafka holding the port for good.
_WATCHDOG = ["/bin/sh", "-c", 'read -r _; kill -KILL "$0"']
_PROPERTIES = {
    "process.roles": "broker,controller",
    "node.id": 1,
    "log.dirs": "topics",
    "controller.listener.names": "CONTROLLER",
    "inter.broker.listener.name": "PLAINTEXT",
    # One node holds one copy, and has no use for fifty partitions of each internal topic.
    "offsets.topic.replication.factor": 1,
    "offsets.topic.num.partitions": 1,
    "transaction.state.log.replication.factor": 1,
    "transaction.state.log.min.isr": 1,
    "transaction.state.log.num.partitions": 1,
    "share.coordinator.state.topic.replication.factor": 1,
    "share.coordinator.state.topic.min.isr": 1,
    "log.cleaner.dedupe.buffer.size": 16 << 20,
    "num.network.threads": 2,
    "num.io.threads": 2,
    # Nobody else is coming: form groups at once, and let a killed node back in soon.
    "group.initial.rebalance.delay.ms": 0,
    "group.min.session.timeout.ms": 1000,
    "broker.heartbeat.interval.ms": 250,
    "broker.session.timeout.ms": 6000,
    "controlled.shutdown.enable": "false",
}


class LocalBroker:
    """Runs Kafka as a child process, with its topics and its log in `data`. It can be started again.

    `listeners` maps further security protocols to ports, and `properties` adds to Kafka's own settings.
    """

    def __init__(
        self,
        port: int,
        data: Path,
        *,
        listeners: Mapping[str, int] | None = None,
        properties: Mapping[str, object] | None = None,
    ) -> None:
        self.address = f"{HOST}:{port}"
        self.data = data
        self.ports = {"PLAINTEXT": port, **(listeners or {})}
        self._properties = dict(properties or {})
        self._log = data / "broker.log"
        self._process: subprocess.Popen[bytes] | None = None
        self._watchdog: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self) -> None:
        """Return once the broker takes requests."""
        java = java_command()
        for port in self.ports.values():
            _check_free(port)
        self.data.mkdir(parents=True, exist_ok=True)
        self._configure()
        try:
            if not (self.data / "topics" / "meta.properties").exists():
                cluster = urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
                tool = ["kafka.tools.StorageTool", "format", f"--cluster-id={cluster}"]
                if self._launch([*java, *tool, "--config=server.properties"]).wait():
                    raise self._failure("could not format its folder")
            kafka = self._launch([*java, "kafka.Kafka", "server.properties"])
            self._watchdog = subprocess.Popen([*_WATCHDOG, str(kafka.pid)], stdin=subprocess.PIPE)
            self._await_start(kafka)
        except BaseException:
            self.kill()
            raise

    def wait(self) -> None:
        """Block while the broker runs. Only `stop` should end it, so an end of its own is an error."""
        if self._process:
            self._process.wait()
            raise self._failure("stopped")

    def stop(self) -> None:
        if self._process:
            self._process.terminate()
            try:
                self._process.wait(STOP_SECONDS)
            except subprocess.TimeoutExpired:
                log.warning("Kafka did not stop within %d s: killing it", STOP_SECONDS)
            finally:
                self.kill()

    def kill(self) -> None:
        """End it as a crash would."""
        for process in filter(None, (self._watchdog, self._process)):
            process.kill()
            process.communicate()
        self._watchdog = self._process = None

    def _configure(self) -> None:
        controller = f"{HOST}:{free_port()}"
        listeners = ",".join(f"{protocol}://{HOST}:{port}" for protocol, port in self.ports.items())
        protocols = ",".join(f"{protocol}:{protocol}" for protocol in self.ports)
        properties = _PROPERTIES | {
            "controller.quorum.voters": f"1@{controller}",
            "listeners": f"{listeners},CONTROLLER://{controller}",
            "advertised.listeners": listeners,
            "listener.security.protocol.map": f"{protocols},CONTROLLER:PLAINTEXT",
        }
        lines = (f"{key}={value}\n" for key, value in (properties | self._properties).items())
        (self.data / "server.properties").write_text("".join(lines))

    def _launch(self, command: list[str]) -> subprocess.Popen[bytes]:
        with self._log.open("wb") as output:
            self._process = subprocess.Popen(
                command, cwd=self.data, stdin=subprocess.DEVNULL, stdout=output, stderr=output
            )
        return self._process

    def _await_start(self, process: subprocess.Popen[bytes]) -> None:
        deadline = time.monotonic() + START_SECONDS
        while _STARTED not in self._log.read_text(errors="replace"):
            if process.poll() is not None or time.monotonic() > deadline:
                raise self._failure("did not start")
            time.sleep(0.05)

    def _failure(self, what: str) -> CowatchError:
        text = self._log.read_text(errors="replace")
        if "UnsupportedClassVersionError" in text:
            return CowatchError("this `java` is too old for Kafka: install Java 17 or later")
        causes = [line for line in text.splitlines() if "Exception" in line or "Error" in line]
        return CowatchError(f"Kafka {what}: {causes[-1].strip() if causes else 'its log names no cause'}")


def java_command() -> list[str]:
    """What runs a class of Kafka's. A `CowatchError` says what to install."""
    java = _find("java", "Java 17 or later", "default-jre-headless", "openjdk")
    return [java, *_JAVA_OPTIONS, "-cp", str(_kafka_jars() / "*")]


def _kafka_jars() -> Path:
    """Their folder in the user's cache, filled on first use."""
    jars = user_cache_path("cowatch", ensure_exists=True) / f"kafka-{KAFKA_VERSION}"
    with jars.with_name("lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # two Mavens would trip over each other's downloads
        if not jars.exists():
            _fetch(jars)
    return jars


def _fetch(jars: Path) -> None:
    maven = _find("mvn", "Maven, to fetch it once", "maven", "maven")
    log.info("fetching Apache Kafka %s from Maven Central into %s", KAFKA_VERSION, jars)
    with tempfile.TemporaryDirectory(dir=jars.parent) as folder:
        Path(folder, "pom.xml").write_text(_POM)
        goal = ["dependency:copy-dependencies", "-DincludeScope=runtime", "-DoutputDirectory=jars"]
        command = [maven, "--batch-mode", "--quiet", "--strict-checksums", *goal]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        if done.returncode:
            cause = (done.stdout + done.stderr).strip().partition("\n")[0]
            raise CowatchError(f"Maven could not fetch Kafka: {cause}")
        Path(folder, "jars").rename(jars)  # all or nothing


def free_port() -> int:
    with socket.create_server((HOST, 0)) as listener:
        return listener.getsockname()[1]


def _check_free(port: int) -> None:
    try:
        socket.create_server((HOST, port)).close()
    except OSError as error:
        raise CowatchError(f"port {port} is in use or not allowed: choose another with --port") from error


def _find(program: str, need: str, apt: str, brew: str) -> str:
    if path := shutil.which(program):
        return path
    raise CowatchError(f"a local Kafka needs {need}: `apt install {apt}` or `brew install {brew}`")
