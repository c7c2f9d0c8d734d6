"""Impressions joined with the plays that followed, summed for each viewer."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

import numpy as np
from duckdb import DuckDBPyConnection
from numpy.typing import NDArray

from stream_app.errors import CowatchError
from stream_app.events import CatalogRecord, EventBatch
from stream_app.events.files.database import connect
from stream_app.experiments.impressions import Impression
from stream_app.model import hash_ids, hash_pairs
from stream_app.progress import progress_bar
from stream_app.settings import ExperimentSettings

MEMORY_MB = 2048  # beyond which the join spills to disk
CHUNK = 50_000  # impressions held as Python objects at a time
# With no play id, a viewer's events for one video are one play unless this many seconds part them. It is
# longer than a film, whose player may report only its start and its end.
SAME_PLAY = 4 * 3600
ABANDONED = 0.1  # a play that ends before this share of the video was not wanted

Columns = dict[str, NDArray[Any]]

_TABLES = """
CREATE TABLE impressions (id UBIGINT, viewer UBIGINT, variant INTEGER, time DOUBLE);
CREATE TABLE shown (id UBIGINT, video UBIGINT);
CREATE TABLE events (viewer UBIGINT, video UBIGINT, play UBIGINT, time DOUBLE, progress FLOAT, autoplay BOOL);
CREATE TABLE durations (video UBIGINT, duration DOUBLE);
"""

# A viewer counts for the variant that they saw first, whatever happened to them later.
_JOIN = """
CREATE OR REPLACE TABLE impressions AS SELECT DISTINCT * FROM impressions;
CREATE OR REPLACE TABLE shown AS SELECT DISTINCT * FROM shown JOIN impressions USING (id);

CREATE TABLE viewers AS
SELECT viewer, first(variant ORDER BY time, variant) AS variant, min(time) AS entered,
       count(*) AS impressions, min(variant) != max(variant) AS crossed
FROM impressions GROUP BY viewer;

CREATE TABLE plays AS
WITH marked AS (
    SELECT *, rowid AS position,
           video IS DISTINCT FROM lag(video) OVER trail OR time - lag(time) OVER trail > {same_play} AS starts
    FROM events WHERE viewer IN (SELECT viewer FROM viewers)
    WINDOW trail AS (PARTITION BY viewer, play ORDER BY time, rowid)
), numbered AS (
    SELECT *, sum(starts::INTEGER) OVER (PARTITION BY viewer, play ORDER BY time, position) AS run FROM marked
)
SELECT viewer, video, min(time) AS started, max(progress) AS progress, bool_or(autoplay) AS autoplay,
       -- A clock of whole seconds must not put a click before its impression.
       CASE WHEN started = floor(started) THEN started + 0.999 ELSE started END AS latest_start
FROM numbered GROUP BY viewer, video, play, run;

CREATE TABLE popularity AS
SELECT video, percent_rank() OVER (ORDER BY count(DISTINCT audience)) AS rank
FROM (SELECT video, viewer AS audience FROM events UNION ALL SELECT DISTINCT video, NULL FROM shown)
GROUP BY video;

-- Each play is credited to the last list that showed its video.
CREATE TABLE counted AS
SELECT plays.*, CASE WHEN started - shown.time <= {window} THEN shown.id END AS list,
       coalesce(duration, (SELECT median(duration) FROM durations), 1) * progress AS watched,
       duration IS NULL AS guessed
FROM plays
JOIN viewers USING (viewer)
LEFT JOIN durations USING (video)
ASOF LEFT JOIN shown
    ON plays.viewer = shown.viewer AND plays.video = shown.video AND latest_start >= shown.time
WHERE latest_start >= entered AND started <= (SELECT max(time) FROM impressions) + {window};
"""

_BY_VIEWER = f"""
SELECT variant, crossed, impressions, coalesce(COLUMNS(played.* EXCLUDE viewer), 0),
       coalesce(COLUMNS(listed.* EXCLUDE viewer), 0)
FROM viewers
LEFT JOIN (
    SELECT viewer, count(*) AS plays, count(progress) AS measured, sum(watched) AS watched,
           count(progress) FILTER (guessed) AS guessed,
           count(DISTINCT list) FILTER (NOT autoplay) AS clicked,
           count(progress) FILTER (list IS NOT NULL) AS followed,
           count(*) FILTER (list IS NOT NULL AND progress < {ABANDONED}) AS abandoned
    FROM counted GROUP BY viewer
) AS played USING (viewer)
LEFT JOIN (
    SELECT viewer, count(*) AS shown, sum(rank) AS popularity
    FROM shown JOIN popularity USING (video) GROUP BY viewer
) AS listed USING (viewer)
ORDER BY viewer
"""

_SIGHTINGS = """
SELECT DISTINCT row, video
FROM shown JOIN (SELECT viewer, row_number() OVER (ORDER BY viewer) - 1 AS row FROM viewers) USING (viewer)
"""


@dataclass(frozen=True)
class Outcomes:
    viewers: Columns  # a row for each viewer; `variant` is a position in the settings' variants
    sightings: Columns  # each viewer's `row` there, with each `video` that they were shown, once
    videos: int  # all that were played or shown
    in_seconds: bool  # whether `watched` is; without durations it is in whole videos


def join_outcomes(
    settings: ExperimentSettings,
    impressions: Iterable[Impression],
    events: Iterable[EventBatch],
    catalog: Sequence[CatalogRecord],
) -> Outcomes:
    known = {(each.publisher_id, each.video_id): each.duration for each in catalog if each.duration}
    with connect("join impressions with plays", memory_mb=MEMORY_MB) as database:
        database.execute(_TABLES)
        publishers: set[str] = set()
        with progress_bar("joining", None, "impressions") as bar:
            for chunk in _chunks(settings, impressions):
                publishers.update(impression.publisher_id for impression in chunk)
                _add_impressions(database, chunk, list(settings.variants))
                bar.update(len(chunk))
        if not publishers:
            raise CowatchError(f"there is no impression of the experiment {settings.name!r}")
        for batch in events:
            _add_events(database, batch.plays(), publishers)
        if known:
            videos = _keys([publisher for publisher, _ in known], [video for _, video in known])
            _insert(database, "durations", video=videos, duration=np.array(list(known.values())))
        database.execute(_JOIN.format(same_play=SAME_PLAY, window=settings.window))
        return Outcomes(
            {name: np.asarray(column) for name, column in database.sql(_BY_VIEWER).fetchnumpy().items()},
            {name: np.asarray(column) for name, column in database.sql(_SIGHTINGS).fetchnumpy().items()},
            database.sql("SELECT count(*) FROM popularity").fetchall()[0][0],
            bool(known),
        )


def _chunks(settings: ExperimentSettings, impressions: Iterable[Impression]) -> Iterator[list[Impression]]:
    ours = (impression for impression in impressions if impression.experiment == settings.name)
    while chunk := list(islice(ours, CHUNK)):
        if unknown := {impression.variant for impression in chunk} - settings.variants.keys():
            raise CowatchError(
                f"impressions name the variant {min(unknown)!r}, which the settings lack: "
                "pass the settings that the experiment ran with"
            )
        yield chunk


def _add_impressions(database: DuckDBPyConnection, chunk: list[Impression], names: list[str]) -> None:
    publishers = [each.publisher_id for each in chunk]
    lengths = [len(each.videos) for each in chunk]
    # By content, so that an impression that was delivered twice counts once.
    ids = hash_ids([repr((each.publisher_id, each.viewer_id, each.timestamp, each.videos)) for each in chunk])
    _insert(
        database,
        "impressions",
        id=ids,
        viewer=_keys(publishers, [each.viewer_id for each in chunk]),
        variant=np.array([names.index(each.variant) for each in chunk]),
        time=np.array([each.timestamp for each in chunk], np.float64),
    )
    videos = hash_ids(list(chain.from_iterable(each.videos for each in chunk)))
    owners = np.repeat(hash_ids(publishers), lengths)
    _insert(database, "shown", id=np.repeat(ids, lengths), video=hash_pairs(owners, videos))


def _add_events(database: DuckDBPyConnection, batch: EventBatch, publishers: set[str]) -> None:
    batch = batch[np.flatnonzero([publisher in publishers for publisher in batch.publisher])]
    _insert(
        database,
        "events",
        viewer=_keys(batch.publisher, batch.viewer),
        video=_keys(batch.publisher, batch.video),
        play=hash_ids(batch.filled("play")),
        time=batch.timestamp,
        progress=batch.filled("progress"),  # NaN arrives as NULL
        autoplay=batch.filled("autoplay"),
    )


def _keys(publishers: Sequence[str], ids: Sequence[str]) -> NDArray[np.uint64]:
    """One number for each publisher's viewer, or video."""
    return hash_pairs(hash_ids(publishers), hash_ids(ids))


def _insert(database: DuckDBPyConnection, table: str, **columns: NDArray[Any]) -> None:
    database.register("rows", columns)
    database.execute(f"INSERT INTO {table} BY NAME FROM rows")
    database.unregister("rows")
