"""Looking into an embedding: items by title, their neighbours, and lists for a viewer."""

from collections.abc import Collection, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from stream_app.errors import CowatchError
from stream_app.events import read_catalog
from stream_app.offline.models import NEGATIVE_POWER, keep_chances

if TYPE_CHECKING:
    from gensim.models import KeyedVectors, Word2Vec


def read_titles(
    path: str | Path, *, columns: str | None = None, delimiter: str | None = None
) -> dict[str, str]:
    """Titles by id, from a catalogue such as MovieLens's movies.csv or u.item."""
    records = read_catalog(path, columns=columns, delimiter=delimiter)
    return {record.video_id: record.title for record in records if record.title}


def check_titles(path: str | Path, titled: Collection[str], items: Sequence[str]) -> None:
    """Refuse a file of titles that names none of the items: it is the wrong file, or is read wrongly."""
    if not titled:
        raise CowatchError(f"--titles {path} holds no titles: it needs a column of ids and one of titles")
    if not any(str(item) in titled for item in items):
        theirs, ours = (", ".join(f"{one!r:.40}" for one in islice(ids, 3)) for ids in (titled, items))
        raise CowatchError(
            f"no id of --titles {path} is in the model: the file has ids such as {theirs}, the model {ours}"
        )


class Library:
    """Vectors with titles. An item that has no title goes by its id."""

    def __init__(self, vectors: "KeyedVectors", titles: Mapping[str, str] | None = None) -> None:
        from stream_app.model.catalog import TitleBlock

        self.vectors = vectors
        self._titles = titles or {}
        self._search = TitleBlock([self.title(item) for item in vectors.index_to_key])

    def title(self, item: str) -> str:
        return self._titles.get(item, str(item))

    def find(self, text: str, limit: int = 10) -> list[str]:
        """The item whose id is `text`, and then those whose title matches it, best first."""
        from stream_app.model.catalog import find_titles

        matches = [self.vectors.index_to_key[row] for row in islice(find_titles(text, self._search), limit)]
        return list(dict.fromkeys([text] * (text in self.vectors) + matches))[:limit]

    def similar(self, item: str, k: int = 10) -> list[tuple[str, float]]:
        """Ids and cosines, nearest first."""
        return self.vectors.most_similar([item], topn=k)


def recommend_items(model: "Word2Vec", liked: Sequence[str], k: int = 10) -> list[str]:
    """The `k` other items that skip-gram finds likeliest beside those liked. Unknown items are skipped.

    input . output is the log of how much likelier an item is than a negative sample, after frequent items
    were thinned. Both are undone here.
    """
    rows = [model.wv.key_to_index[item] for item in liked if item in model.wv]
    counts = model.wv.expandos["count"]
    scores = np.log(counts**NEGATIVE_POWER / keep_chances(counts))
    if rows:
        scores += model.syn1neg @ model.wv.vectors[rows].mean(axis=0)
    order = np.argsort(-scores)
    return [model.wv.index_to_key[row] for row in order[~np.isin(order, rows)][:k]]
