"""Saved state: snapshots of engines, in a folder that workers share. docs/state.md gives the format."""

from stream_app.storage._erasures import Erasure, apply_erasures, read_erasures, record_erasures
from stream_app.storage._folder import holds_model, is_full, shard_count
from stream_app.storage._format import Snapshot
from stream_app.storage._lease import FencedError, LockedError
from stream_app.storage._reading import (
    defer_load,
    describe_shards,
    kept_versions,
    load_shards,
    saved_publishers,
)
from stream_app.storage._store import Saving, Store
from stream_app.storage._whole import WholeState, take_over

__all__ = [
    "Erasure",
    "FencedError",
    "LockedError",
    "Saving",
    "Snapshot",
    "Store",
    "WholeState",
    "apply_erasures",
    "defer_load",
    "describe_shards",
    "holds_model",
    "is_full",
    "kept_versions",
    "load_shards",
    "read_erasures",
    "record_erasures",
    "saved_publishers",
    "shard_count",
    "take_over",
]
