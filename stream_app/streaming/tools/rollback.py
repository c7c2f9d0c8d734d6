"""Ordering the workers back to a kept version."""

from stream_app.errors import CowatchError
from stream_app.model.ids import shard_of
from stream_app.settings import Settings
from stream_app.storage import Snapshot, kept_versions, shard_count
from stream_app.streaming.control.commands import RollbackCommand, SkipCommand, send_commands
from stream_app.streaming.kafka.remote import KafkaCluster
from stream_app.streaming.kafka.topics import ensure_topics
from stream_app.streaming.shard.checkpoint import Checkpoint, find_gap
from stream_app.streaming.tools.naming import require_own_state, require_workers


def roll_back(
    settings: Settings, version: str, publisher: str | None, skip: SkipCommand | None
) -> list[RollbackCommand]:
    """The skip is sent first, so that it stands when the events are read again."""
    require_own_state(settings)
    require_workers(settings)
    rollbacks = [RollbackCommand(each.shard, each.version) for each in _choose(settings, version, publisher)]
    send_commands(settings, [skip, *rollbacks] if skip else rollbacks)
    return rollbacks


def _choose(settings: Settings, version: str, publisher: str | None) -> list[Snapshot]:
    """Each shard's newest snapshot that is no later than `version`; given a publisher, only its shard's."""
    folder = settings.state_folder()
    kept, count = kept_versions(folder), shard_count(folder)
    target = next((snapshot for snapshot in kept if snapshot.version == version), None)
    if target is None:
        raise CowatchError(
            f"version {version} is not kept in {folder}: `cowatch versions` lists those that are"
        )
    topic = ensure_topics(settings, "events").events
    events = KafkaCluster(settings).watermarks([topic])[topic]
    chosen = []
    for shard in range(count) if publisher is None else [shard_of(publisher, count)]:
        earlier = [each for each in kept if each.shard == shard and each.time <= target.time]
        if not earlier:
            raise CowatchError(f"shard {shard} keeps no version as old as {version}: choose a later one")
        chosen.append(max(earlier, key=lambda each: each.time))
        if gap := find_gap(Checkpoint.load(chosen[-1].position).events, events):
            raise CowatchError(f"cannot roll back to version {chosen[-1].version}: {gap}")
    return chosen
