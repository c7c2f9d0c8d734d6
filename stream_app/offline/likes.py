"""Who liked what, from a table of ratings, and the graph of items that were liked together."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from stream_app.errors import CowatchError
from stream_app.events import read_ratings
from stream_app.offline.graphs import Graph
from stream_app.progress import progress_bar

if TYPE_CHECKING:  # scipy is slow to import, and an edge list needs none of it
    from scipy.sparse import csr_array

ITEM2VEC_USER_RATINGS = (30, 400)  # fewer say little of a taste, and more are no longer one taste
BLOCK_PAIRS = 1 << 24  # counted at a time; about 200 MB before the rare ones are dropped


@dataclass(frozen=True)
class Likes:
    """One row a like, oldest first."""

    viewer: NDArray[np.int32]
    item: NDArray[np.int32]
    viewer_ids: Sequence[str]
    item_ids: Sequence[str]

    def __len__(self) -> int:
        return len(self.item)

    def matrix(self, min_count: int) -> tuple["csr_array", list[str]]:
        """Viewers by items, true where liked, of the items that `min_count` viewers liked; and their ids."""
        from scipy.sparse import csr_array

        shape = len(self.viewer_ids), len(self.item_ids)
        liked = csr_array((np.ones(len(self), bool), (self.viewer, self.item)), shape=shape)
        items = np.flatnonzero(np.bincount(liked.indices) >= max(min_count, 1))
        if len(items) < 2:
            raise CowatchError(f"fewer than two items have {min_count} likes: lower --min-count")
        return liked[:, items], [self.item_ids[item] for item in items.tolist()]

    def by_viewer(self) -> dict[str, list[str]]:
        order = np.argsort(self.viewer, kind="stable")
        viewers, firsts = np.unique(self.viewer[order], return_index=True)
        lists = np.split(np.array(self.item_ids, object)[self.item[order]], firsts[1:])
        return {self.viewer_ids[viewer]: items.tolist() for viewer, items in zip(viewers, lists, strict=True)}

    def without(self, viewers: Collection[str]) -> Self:
        gone = set(viewers)
        kept = np.array([viewer not in gone for viewer in self.viewer_ids])[self.viewer]
        return replace(self, viewer=self.viewer[kept], item=self.item[kept])


def read_likes(
    source: Any,
    *,
    min_rating: float = 4.0,
    min_average: float | None = None,
    user_ratings: tuple[int, int] | None = None,
    publisher: str | None = None,
    columns: str | None = None,
    delimiter: str | None = None,
) -> Likes:
    """The ratings of `min_rating` or more in a file or a data frame. With no ratings, every row is a like.

    Optionally only of items whose mean rating is `min_average` or more, and of viewers whose number of
    ratings lies within `user_ratings`, ends included. Both are judged on all of the publisher's ratings.
    """
    table = read_ratings(source, columns=columns, delimiter=delimiter)
    kept = _rows_of(publisher, table.publishers, table.publisher)
    liked = kept.copy()
    if table.rating is not None:
        liked &= table.rating >= np.float32(min_rating)
    if min_average is not None:
        if table.rating is None:
            raise CowatchError("--min-average needs a column of ratings")
        excess = table.rating[kept] - np.float32(min_average)
        liked &= (np.bincount(table.video[kept], excess, len(table.video_ids)) >= 0)[table.video]
    if not liked.any():
        raise CowatchError(f"none of {kept.sum():,} ratings is a like: lower --min-rating or --min-average")
    if user_ratings is not None:
        least, most = user_ratings
        given = np.bincount(table.viewer[kept], minlength=len(table.viewer_ids))
        liked &= ((least <= given) & (given <= most))[table.viewer]
        if not liked.any():
            raise CowatchError(f"no viewer with a like has {least} to {most} ratings: widen --user-ratings")
    rows = np.flatnonzero(liked)
    if table.timestamp is not None:
        rows = rows[np.argsort(table.timestamp[rows], kind="stable")]
    return Likes(table.viewer[rows], table.video[rows], table.viewer_ids, table.video_ids)


def _rows_of(publisher: str | None, names: Sequence[str], codes: NDArray[np.int32]) -> NDArray[np.bool_]:
    if publisher is None and len(names) == 1:
        return np.ones(len(codes), bool)
    if publisher not in names:  # ids mean different things at different publishers
        raise CowatchError(f"pass --publisher, with one of the input's: {', '.join(map(repr, names[:10]))}")
    return codes == names.index(publisher)


def co_like_graph(likes: Likes, min_count: int = 20) -> Graph:
    """Link two items, both ways, if `min_count` viewers liked both. The weight is their number.

    Items left with no link are dropped. Time follows the sum of the squares of the viewers' likes.
    """
    from scipy import sparse

    liked, ids = likes.matrix(min_count)
    liked = liked.astype(np.int32)
    likers = liked.T.tocsr()
    step = max(1, BLOCK_PAIRS // len(ids))
    blocks = []
    with progress_bar("counting co-likes", len(ids), "items") as bar:
        for first in range(0, len(ids), step):
            pairs = likers[first : first + step] @ liked[:, : first + step]  # the other half is its mirror
            pairs.data[pairs.data < min_count] = 0
            pairs.eliminate_zeros()
            pairs.resize(pairs.shape[0], len(ids))
            blocks.append(sparse.tril(pairs, first - 1, "csr"))
            bar.update(pairs.shape[0])
    lower = sparse.vstack(blocks, "csr")
    blocks.clear()
    if not lower.nnz:
        raise CowatchError(f"no two items were liked by the same {min_count} viewers: lower --min-count")
    links = lower + lower.T
    linked = np.flatnonzero(np.diff(links.indptr))
    links = links[linked][:, linked]
    links.sort_indices()
    offsets, targets = links.indptr.astype(np.int64), links.indices.astype(np.int32, copy=False)
    return Graph(offsets, targets, links.data, [ids[item] for item in linked])
