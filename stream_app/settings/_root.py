"""All settings, as one tree."""

from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from stream_app.errors import CowatchError
from stream_app.rules import Scenario
from stream_app.settings._events import EventSettings
from stream_app.settings._experiments import ExperimentSettings, Label
from stream_app.settings._kafka import KafkaSettings, TopicSettings
from stream_app.settings._model import EmbeddingSettings, Limits, ModelSettings
from stream_app.settings._section import Section
from stream_app.settings._serving import ServingSettings
from stream_app.settings._storage import SnapshotSettings
from stream_app.settings._worker import WorkerSettings


class Settings(Section, frozen=True):
    """The keys at the top of the file. Most are also flags."""

    broker: Annotated[str, Meta(description="Kafka's bootstrap servers, as HOST:PORT,…")] = "127.0.0.1:9092"
    state: Annotated[str | None, Meta(description="The folder that holds the saved model.")] = None
    name: Annotated[
        Annotated[str, Meta(pattern=r"^[A-Za-z0-9._-]+\Z")] | None,
        Meta(description="Prefix of the consumer group and of every topic that a worker writes."),
    ] = None
    http: Annotated[str | None, Meta(description="Where to serve HTTP, as HOST:PORT.")] = None
    tick: Annotated[
        float,
        Meta(ge=0.01, le=1e9, description="Seconds between two rounds of lists. A busy worker halves it."),
    ] = 1.0
    seed: Annotated[int, Meta(ge=0, lt=2**63 - 1, description="Seeds all that is random.")] = 0
    threads: Annotated[
        int,
        Meta(ge=1, le=256, description="Threads for the kernels. With more than one, runs differ slightly."),
    ] = 1
    similar_lists: Annotated[bool, Meta(description="Also publish lists of similar videos.")] = False

    model: ModelSettings = ModelSettings()
    embeddings: EmbeddingSettings = EmbeddingSettings()
    limits: Limits = Limits()
    events: EventSettings = EventSettings()
    kafka: KafkaSettings = KafkaSettings()
    topics: TopicSettings = TopicSettings()
    worker: WorkerSettings = WorkerSettings()
    snapshots: SnapshotSettings = SnapshotSettings()
    serving: ServingSettings = ServingSettings()
    experiment: ExperimentSettings = ExperimentSettings()
    scenarios: Annotated[
        dict[Label, Scenario], Meta(description="Rules under a name. Each is a table, as below.")
    ] = {}  # noqa: RUF012
    publishers: Annotated[
        dict[str, dict[str, Any]], Meta(description="Keys of `[model]` that differ, by publisher.")
    ] = {}  # noqa: RUF012 (msgspec copies an empty default)

    def __post_init__(self) -> None:
        for publisher in self.publishers:
            try:
                self.model_for(publisher)
            except msgspec.ValidationError as error:
                raise ValueError(f"[publishers.{publisher}]: {error}") from None

    def check_scenarios(self) -> None:
        """Every scenario that a table names must exist."""
        users = {
            "[model]": self.model.scenario,
            **{f"[publishers.{name}]": self.model_for(name).scenario for name in self.publishers},
            **{f"[experiment.variants.{name}]": v.scenario for name, v in self.experiment.variants.items()},
            **{f"[serving.players.{name}]": each.scenario for name, each in self.serving.players.items()},
        }
        for table, scenario in users.items():
            if scenario and scenario not in self.scenarios:
                raise CowatchError(
                    f"bad setting: {table} names a scenario, but there is no [scenarios.{scenario}]"
                )

    def model_for(self, publisher: str) -> ModelSettings:
        """`model`, with that publisher's overrides."""
        if publisher not in self.publishers:
            return self.model
        return msgspec.convert(msgspec.to_builtins(self.model) | self.publishers[publisher], ModelSettings)

    def published_scenario(self, publisher: str) -> Scenario | None:
        """The one that shapes that publisher's lists on the topics."""
        return self.scenarios.get(self.model_for(publisher).scenario)

    def state_folder(self) -> Path:
        """`state`, for a command that cannot do without it."""
        if not self.state:
            raise CowatchError("no state folder is set: pass --state DIR")
        return Path(self.state).expanduser()
