"""The catalogue and control topics, each with a reader of its own, so that events never delay them."""

import threading
from contextlib import ExitStack, closing

from stream_app.streaming.context import Context
from stream_app.streaming.control.catalog import ShardCatalog
from stream_app.streaming.control.commands import Command, RecordNote, binds_trials, read_commands
from stream_app.streaming.control.state import ControlState
from stream_app.streaming.kafka.cluster import Offsets, TopicReader, Watermarks, read_until, scan
from stream_app.streaming.shard.checkpoint import TopicOffsets


class ControlReaders:
    """Feeds one shard's control state and catalogue. `stack` closes its readers."""

    def __init__(
        self,
        context: Context,
        watermarks: dict[str, Watermarks],
        control: ControlState,
        catalog: ShardCatalog,
        stack: ExitStack,
    ) -> None:
        self._context, self._watermarks, self._stack = context, watermarks, stack
        self._control, self._catalog = control, catalog
        self.readers: dict[str, TopicReader] = {}  # by topic

    def load(self, commands: list[Command], catalog_read: TopicOffsets, stop: threading.Event) -> None:
        """Commands first, since an erasure or a takedown decides what becomes of a catalogue record."""
        context, topics = self._context, self._context.topics
        self._follow(topics.control, self._watermarks[topics.control].ends)
        if context.settings.name and (production := self._watermarks.get(context.production_control)):
            inherited = read_commands(scan(context.cluster, production, production.starts, stop))
            commands = [*(each for each in inherited.values() if binds_trials(each, topics)), *commands]
            self._follow(production.topic, production.ends)
        self._control.apply(commands)
        self._catalog.begin_loading(commands, catalog_read)
        catalog = self._watermarks[topics.catalog]
        for fetch in read_until(
            self._follow(catalog.topic, catalog_read.resume(catalog)), catalog.ends, stop
        ):
            self._catalog.read(fetch.records)
        self._catalog.end_loading()

    def read(self) -> list[Command] | None:
        """Apply what has come, without waiting, and return the commands in it. None if nothing has."""
        topics, commands, quiet = self._context.topics, list[Command](), True
        for topic, reader in self.readers.items():
            if not (records := reader.read(0).records):
                continue
            quiet = False
            if topic == topics.catalog:
                self._catalog.read(records)
                continue
            news = [
                command
                for command in read_commands(records).values()
                # A note is only a copy of what the catalogue topic has just said.
                if not isinstance(command, RecordNote)
                and (topic == topics.control or binds_trials(command, topics))
            ]
            self._control.apply(news)
            self._catalog.obey(news)
            commands += news
        return None if quiet else commands

    def offsets(self, topic: str) -> TopicOffsets:
        return TopicOffsets.at(self._watermarks[topic], self.readers[topic].offsets)

    def _follow(self, topic: str, offsets: Offsets) -> TopicReader:
        reader = self._context.cluster.reader(self._watermarks[topic], offsets)
        self.readers[topic] = self._stack.enter_context(closing(reader))
        return reader
