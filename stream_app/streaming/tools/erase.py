"""Erasing a publisher or viewers."""

import logging
from collections.abc import Sequence

from stream_app.errors import CowatchError
from stream_app.model import hash_ids
from stream_app.settings import Settings
from stream_app.storage import holds_model, record_erasures, saved_publishers
from stream_app.streaming.control.commands import EraseCommand, send_commands
from stream_app.streaming.kafka.remote import KafkaCluster
from stream_app.streaming.kafka.topics import Topics
from stream_app.streaming.tools.naming import has_run, require_workers

log = logging.getLogger(__name__)


def erase(settings: Settings, publisher: str, viewers: Sequence[str], now: float, offline: bool) -> None:
    """The control topic binds every worker and rebuild. The state folder's note binds its other readers."""
    if settings.name and not offline:  # with no name it binds every trial too, so it is never unheard
        require_workers(settings)
    hashes: list[int | None] = hash_ids(viewers).tolist() if viewers else [None]
    if is_saved := (offline or settings.state) and holds_model(settings.state_folder()):
        record_erasures(settings.state_folder(), [(publisher, viewer, now) for viewer in hashes])
    elif offline:
        raise CowatchError(f"{settings.state} holds no model")
    if not offline:
        if not (settings.name or has_run(settings)):
            log.warning("no worker has run under this name yet, so none may obey: check --broker and --name")
        topic = Topics.of(settings).events
        found = KafkaCluster(settings).watermarks([topic]).get(topic)
        held = (found.id, found.ends) if found else ("", {})
        send_commands(settings, [EraseCommand(publisher, viewer, now, topic, *held) for viewer in hashes])
    # Not an error: older versions or newer events may have it, and an erasure may be given twice.
    if is_saved and publisher not in (known := saved_publishers(settings.state_folder())):
        log.warning("check the id: the saved model has no publisher %r, only %r", publisher, known[:10])
