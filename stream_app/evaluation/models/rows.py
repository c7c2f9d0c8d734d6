"""The rows of a backtest: their names, what they are, and which of them a run has."""

import logging
from collections.abc import Iterable
from importlib.util import find_spec

from stream_app.errors import CowatchError
from stream_app.evaluation.protocols.split import Protocol
from stream_app.optional import NO_GENSIM, has_gensim

log = logging.getLogger(__name__)

# In the order of the report, which shows these definitions.
ROWS = {
    "cowatch": "The recommender, under the settings given.",
    "history": "cowatch, given each viewer's history. Its published lists see only the last video.",
    "embeddings-only": "cowatch with its embeddings alone, and no ranker.",
    "no-embeddings": "cowatch with its ranker alone, and no embeddings.",
    "popular": "The videos with the most views so far.",
    "trending": "The videos with the most views of late.",
    "transitions": "What was most often played straight after this one.",
    "sequential-rules": "What was most often played within five plays after this one. Near ones count more.",
    "co-occurrence": "What was most often played within five plays before or after this one.",
    "nightly": "Sequential rules, refreshed only at midnight, UTC.",
    "textbook": "The usual embedding recipe: random walks, gensim's Word2Vec, and nearest videos by cosine.",
    "unwatched-rules": "Sequential rules, without the videos in the viewer's history.",
    "v-sknn": "Session-based nearest neighbours: what was played in the sessions most like the history.",
    "als": "Matrix factorisation of who played what. Along a stream it is fitted anew ten times.",
}
ABLATIONS = ("embeddings-only", "no-embeddings")
COUNTING = ("popular", "trending", "transitions", "sequential-rules", "co-occurrence", "nightly")
BASELINES = (*COUNTING, "textbook")
HISTORY_BASELINES = ("unwatched-rules", "v-sknn", "als")
GROUPS = {
    "all": tuple(ROWS),
    "ablations": ABLATIONS,
    "counting": COUNTING,
    "baselines": BASELINES,
    "history-baselines": HISTORY_BASELINES,
}
# Where the model stands still nothing is refreshed. Three protocols give every engine row the history, and
# two of them take it out of every row's lists.
_NO_MEANING = {
    "stream": (),
    "time-split": ("nightly",),
    "test-file": ("nightly", "history"),
    "held-out": ("nightly", "history", "unwatched-rules"),
    "leave-one-out": ("nightly", "history", "unwatched-rules"),
}


def choose_rows(names: Iterable[str] | None, protocol: Protocol) -> list[str]:
    """By default all but `history`, which makes a request for each case. Text has commas between names."""
    if isinstance(names, str):
        names = [name.strip() for name in names.split(",")]
    names = ["cowatch", "ablations", "baselines"] if names is None else list(names)
    for name in names:
        if name not in ROWS and name not in GROUPS:
            raise CowatchError(f"no row is named {name!r}: choose from {', '.join([*ROWS, *GROUPS])}")
    no_meaning = set(_NO_MEANING[protocol])
    wanted = {row for name in names for row in GROUPS.get(name, (name,))} - no_meaning
    # A row that reads the history must not be shown beside only baselines that are denied it.
    readers = {"cowatch", *ABLATIONS} if "history" in no_meaning else {"history"}
    if wanted & readers and wanted & set(BASELINES) and not wanted & set(HISTORY_BASELINES):
        wanted |= set(HISTORY_BASELINES) - no_meaning
    for row, reason in _missing_libraries().items():
        if row in names:
            raise CowatchError(f"the row {row} {reason}")
        if row in wanted:
            log.warning("the row %s is left out: it %s", row, reason)
            wanted.remove(row)
    if not wanted:
        raise CowatchError(f"--rows names no row that the protocol {protocol} has")
    return [row for row in ROWS if row in wanted]


def _missing_libraries() -> dict[str, str]:
    missing = {} if has_gensim() else {"textbook": NO_GENSIM}
    if not find_spec("implicit"):
        missing["als"] = "needs the library implicit: pip install -e '.[als]' in the checkout"
    return missing
