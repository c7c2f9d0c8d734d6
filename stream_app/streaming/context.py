"""What the parts of a worker share."""

import threading
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import msgspec
import xxhash

from stream_app.errors import CowatchError
from stream_app.serving import Metrics
from stream_app.settings import Settings
from stream_app.streaming.kafka.cluster import Cluster, Reopen, Watermarks
from stream_app.streaming.kafka.topics import Topics
from stream_app.streaming.shard.outputs import output_roles


@dataclass(frozen=True)
class Context:
    settings: Settings
    cluster: Cluster
    metrics: Metrics

    @property
    def shards(self) -> int:
        return self.settings.worker.shards

    @property
    def state(self) -> Path | None:
        return self.settings.state_folder() if self.settings.state else None

    @cached_property
    def topics(self) -> Topics:
        return Topics.of(self.settings)

    @cached_property
    def production_control(self) -> str:
        """The control topic of workers with no name. What was erased or taken down there binds a trial."""
        return Topics.of(msgspec.structs.replace(self.settings, name=None)).control

    @cached_property
    def outputs(self) -> dict[str, str]:
        """The topics of lists, by role."""
        return {role: getattr(self.topics, role) for role in output_roles(self.settings.similar_lists)}

    @cached_property
    def list_settings(self) -> str:
        """A hash of the settings that decide what a list holds."""
        chosen = self.settings.model, self.settings.publishers
        return xxhash.xxh3_64_hexdigest(msgspec.json.encode(chosen, order="sorted"))

    def restore_topics(self, stop: threading.Event) -> None:
        """Create again any that has been deleted."""
        try:
            self.watermarks()
        except Reopen:
            self.cluster.prepare(self.settings, stop)

    def watermarks(self) -> dict[str, Watermarks]:
        """Of every topic that a shard reads or writes, and of `production_control` if it exists."""
        topics = self.topics
        needed = {topics.events, topics.catalog, topics.control, topics.rejected, topics.shards}
        needed.update(self.outputs.values())
        watermarks = self.cluster.watermarks(needed | {self.production_control})
        if missing := needed - watermarks.keys():
            raise Reopen(f"the topic {min(missing)} is gone, or we may not see it")
        if (count := len(watermarks[topics.shards].ends)) != self.shards:
            raise CowatchError(
                f"the topic {topics.shards} is made for {count} shard(s), and the state has {self.shards}: "
                f"give every worker the same --state, set worker.shards = {count} for a new one, "
                "or stop them all and run `cowatch reshard`"
            )
        if len(watermarks[topics.control].ends) != 1:
            raise CowatchError(f"the topic {topics.control} must have one partition, to keep its order")
        return watermarks
