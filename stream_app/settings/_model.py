"""Settings of the engine: what it learns, and how much it may keep."""

from typing import Annotated, Literal

from msgspec import Meta

from stream_app.settings._section import Section

Scoring = Literal["ranker", "counts", "embeddings"]
MAX_LIST_SIZE = 100


class ModelSettings(Section, frozen=True):
    """One publisher's model. `[publishers.NAME]` overrides any of these for that publisher."""

    list_size: Annotated[int, Meta(ge=1, le=MAX_LIST_SIZE, description="Neighbours in a list.")] = 20
    objective: Annotated[
        Literal["auto", "next-play", "watch-time"],
        Meta(description="What the rankers raise. `auto` is watch time where events carry progress."),
    ] = "auto"
    trial_share: Annotated[
        float,
        Meta(
            ge=0, le=0.5, description="The share of places, after a list's first three, that try new videos."
        ),
    ] = 0.05
    history_size: Annotated[int, Meta(ge=24, le=5000, description="Videos kept for each viewer.")] = 1000
    history_days: Annotated[
        float, Meta(gt=0, le=1e5, description="Days, in event time, for which a viewer's plays are kept.")
    ] = 365.0
    scoring: Annotated[
        Scoring, Meta(description="Orders lists by the ranker, or by one of its inputs alone.")
    ] = "ranker"
    scenario: Annotated[
        str, Meta(description="The scenario that shapes the lists on the topics. Empty means none.")
    ] = ""
    index: Annotated[
        Literal["auto", "exact", "hnsw"],
        Meta(description="Vector search. `auto` changes from exact to HNSW at 20,000 videos."),
    ] = "auto"
    max_gap: Annotated[
        float, Meta(gt=0, description="Seconds between two plays beyond which they are not linked.")
    ] = 7 * 86400.0
    max_links: Annotated[
        int, Meta(ge=4, le=1024, description="Links kept per video. A full row loses its weakest quarter.")
    ] = 256
    max_videos: Annotated[
        int, Meta(ge=16, description="Videos kept per publisher. The least watched and idlest go first.")
    ] = 2_000_000


class EmbeddingSettings(Section, frozen=True):
    """Walks and Word2Vec."""

    trainer: Annotated[
        Literal["kernel", "gensim", "none"],
        Meta(description="Our skip-gram kernel, gensim, or no embeddings at all."),
    ] = "kernel"
    dimensions: Annotated[int, Meta(ge=16, le=256, multiple_of=16, description="Size of a vector.")] = 32
    walks: Annotated[int, Meta(ge=1, le=100, description="Most walks from a touched video in a tick.")] = 4
    walk_length: Annotated[int, Meta(ge=2, le=100, description="Videos in a walk, at most.")] = 5
    window: Annotated[int, Meta(ge=1, le=10, description="Steps ahead that a video predicts.")] = 2
    p: Annotated[float, Meta(ge=0.01, le=100, description="node2vec's return parameter.")] = 1.0
    q: Annotated[float, Meta(ge=0.01, le=100, description="node2vec's in-out parameter.")] = 1.0


class Limits(Section, frozen=True):
    """Bounds on one shard, over all its publishers."""

    publishers: Annotated[
        int, Meta(ge=1, le=1_000_000, description="Publishers kept. The least watched and idlest go first.")
    ] = 50_000
    videos: Annotated[
        int,
        Meta(ge=16, le=50_000_000, description="Videos kept. The least watched and idlest go first."),
    ] = 4_000_000
    viewers: Annotated[
        int,
        Meta(ge=1, le=500_000_000, description="Viewers kept. Short and idle histories go first."),
    ] = 2_000_000
    lists_per_second: Annotated[
        int, Meta(ge=1, description="Lists ranked per second of tick. The others wait their turn.")
    ] = 24_000
