"""What the console shows of a model's health, at a cost that a large publisher does not raise."""

from collections import deque

import numpy as np
from numpy.typing import NDArray

from stream_app.drift import Lists, compare_lists
from stream_app.recommender import Recommender
from stream_app.serving.responses import MapResponse, Point

DRIFT_VIDEOS = 200  # the most watched, whose lists most viewers see
DRIFT_WINDOW = 10.0  # seconds
DRIFT_STEP = 1.0  # seconds between the samples that are kept, however many consoles ask
DRIFT_PUBLISHERS = 16  # remembered at once, at about 3 MB each
MAP_PUBLISHERS = 64  # whose last maps are remembered, at about 100 kB each


class Drift:
    """Remembers recent lists of the publishers that somebody is looking at. For one thread."""

    def __init__(self) -> None:
        self._samples: dict[str, deque[tuple[float, Lists]]] = {}

    def measure(self, model: Recommender, publisher: str, now: float) -> float | None:
        """How far the lists have moved since the oldest sample in the window, if there is one."""
        lists = model.published(publisher, model.videos(publisher, DRIFT_VIDEOS))
        if not lists:
            return None
        # Put last, so that the first is the one looked at longest ago.
        samples = self._samples[publisher] = self._samples.pop(publisher, deque())
        if len(self._samples) > DRIFT_PUBLISHERS:
            del self._samples[next(iter(self._samples))]
        while samples and samples[0][0] < now - DRIFT_WINDOW:
            samples.popleft()
        before = samples[0][1] if samples else None
        if not samples or samples[-1][0] <= now - DRIFT_STEP:
            samples.append((now, lists))
        return None if before is None else compare_lists(before, lists).drift


class EmbeddingMaps:
    """Remembers each publisher's last map, so that the next is like it. For one thread."""

    def __init__(self) -> None:
        self._last: dict[str, dict[str, list[float]]] = {}

    def draw(self, model: Recommender, publisher: str, count: int) -> MapResponse:
        """The most watched videos, in the plane of their unit vectors' first two principal components."""
        records = model.records(model.videos(publisher, count), publisher)
        vectors = model.vectors_of([record.video_id for record in records], publisher)
        lengths = np.linalg.norm(vectors, axis=1)
        trained = np.flatnonzero(lengths > 0)
        if len(trained) < 2 or vectors.shape[1] < 2:
            return MapResponse([], 0.0)
        records = [records[row] for row in trained.tolist()]
        videos = [record.video_id for record in records]
        centred = vectors[trained].astype(float) / lengths[trained, None]
        centred -= centred.mean(axis=0)
        # einsum, since a matrix product would wake the threads of BLAS, which spin for longer than this.
        plane = np.einsum("vi,ij->vj", centred, _axes(centred, videos, self._last.pop(publisher, {})))
        self._last[publisher] = dict(zip(videos, plane.tolist(), strict=True))
        if len(self._last) > MAP_PUBLISHERS:
            del self._last[next(iter(self._last))]

        variance = float(np.square(plane).sum() / (np.square(centred).sum() or 1))
        low, span = plane.min(axis=0), np.ptp(plane, axis=0)
        plane = 2 * (plane - low) / np.where(span > 0, span, 1) - 1
        points = [
            Point(record.video_id, record.title, "".join(record.tags[-1:]), x, y)
            for record, (x, y) in zip(records, plane.round(3).tolist(), strict=True)
        ]
        return MapResponse(points, round(variance, 4))


def _axes(
    centred: NDArray[np.floating], videos: list[str], last: dict[str, list[float]]
) -> NDArray[np.floating]:
    """Two orthonormal columns.

    Principal components have no sign, and trade places when their variances are close. So only a first map
    uses them as they are. Later ones take the axes that come nearest to the last map (orthogonal Procrustes),
    which is also a step of subspace iteration: the plane follows the principal one, and never turns over.
    """
    if 2 * sum(video in last for video in videos) <= len(videos):
        return np.linalg.eigh(np.einsum("vi,vj->ij", centred, centred))[1][:, [-1, -2]]
    before = np.array([last.get(video, (0.0, 0.0)) for video in videos])
    left, _, right = np.linalg.svd(np.einsum("vi,vj->ij", centred, before), full_matrices=False)
    return np.asarray(left @ right)
