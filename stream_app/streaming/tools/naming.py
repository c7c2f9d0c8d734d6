"""Checks that a command has the workers' `--name`. With another, it would go where no worker reads."""

from stream_app.errors import CowatchError
from stream_app.settings import Settings
from stream_app.storage import kept_versions
from stream_app.streaming.kafka.clients import admin_client
from stream_app.streaming.kafka.topics import Topics
from stream_app.streaming.shard.checkpoint import Checkpoint


def has_run(settings: Settings) -> bool:
    """Whether a worker ever ran under this name. Each makes the topic of shards as it starts."""
    return _exists(settings, Topics.of(settings).shards)


def require_workers(settings: Settings) -> None:
    if not has_run(settings):
        raise CowatchError(
            f"no worker has run at {settings.broker} {_under(settings)}, since the topic "
            f"{Topics.of(settings).shards} is not there: pass the workers' --broker and --name"
        )


def require_topic(settings: Settings, role: str) -> None:
    if not _exists(settings, topic := getattr(Topics.of(settings), role)):
        also = ", and turn similar_lists on" if role == "similar" else ""
        raise CowatchError(f"there is no topic {topic}: pass the workers' --broker and --name{also}")


def require_own_state(settings: Settings) -> None:
    """Only the newest snapshot tells: a trial may have begun from a copy of production's state."""
    folder, ours = settings.state_folder(), Topics.of(settings).control
    for newest in kept_versions(folder)[-1:]:
        if (theirs := Checkpoint.load(newest.position).control.topic) not in ("", ours):
            raise CowatchError(
                f"{folder} was saved by workers that take commands from {theirs}, and those "
                f"{_under(settings)} take them from {ours}: pass the --state and --name of the same workers"
            )


def _exists(settings: Settings, topic: str) -> bool:
    with admin_client(settings) as admin:
        return topic in admin.list_topics()


def _under(settings: Settings) -> str:
    return f"under the name {settings.name}" if settings.name else "with no --name"
