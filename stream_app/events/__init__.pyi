from .batch import DEFAULT_PUBLISHER, EventBatch
from .catalog.files import catalog_of, read_catalog
from .catalog.matching import match_catalog
from .catalog.messages import decode_catalog, encode_catalog
from .catalog.record import CatalogRecord
from .catalog.updates import CatalogUpdate, MergedRecord, merge_updates, to_updates
from .chunk import TableChunk
from .files.history import read_events
from .files.log import EventLog
from .files.ratings import Ratings, read_ratings
from .files.table import Source, name_of, read_table
from .ids import placeholder_viewers
from .layout import Layout, Names
from .mapping import Rejection
from .messages.decoder import EventDecoder
from .messages.encoder import encode_events, event_keys
from .objects import events_of
from .report import ReadReport, printable
from .times import format_time, parse_time, to_times
from .values import to_ids, to_numbers

__all__ = [
    "DEFAULT_PUBLISHER",
    "CatalogRecord",
    "CatalogUpdate",
    "EventBatch",
    "EventDecoder",
    "EventLog",
    "Layout",
    "MergedRecord",
    "Names",
    "Ratings",
    "ReadReport",
    "Rejection",
    "Source",
    "TableChunk",
    "catalog_of",
    "decode_catalog",
    "encode_catalog",
    "encode_events",
    "event_keys",
    "events_of",
    "format_time",
    "match_catalog",
    "merge_updates",
    "name_of",
    "parse_time",
    "placeholder_viewers",
    "printable",
    "read_catalog",
    "read_events",
    "read_ratings",
    "read_table",
    "to_ids",
    "to_numbers",
    "to_times",
    "to_updates",
]
