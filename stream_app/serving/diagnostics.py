"""What the console shows of a model's health, at a cost that a large publisher does not raise."""

from collections import deque

import numpy as np

from stream_app.drift import Lists, compare_lists
from stream_app.recommender import Recommender
from stream_app.serving.responses import MapResponse, Point

DRIFT_VIDEOS = 200  # the most watched, whose lists most viewers see
DRIFT_WINDOW = 10.0  # seconds
DRIFT_STEP = 1.0  # seconds between the samples that are kept, however many consoles ask
DRIFT_PUBLISHERS = 16  # remembered at once, at about 3 MB each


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


def embedding_map(model: Recommender, publisher: str, count: int) -> MapResponse:
    """The most watched videos, on the first two principal components of their unit vectors."""
    records = model.records(model.videos(publisher, count), publisher)
    vectors = model.vectors_of([record.video_id for record in records], publisher)
    lengths = np.linalg.norm(vectors, axis=1)
    trained = np.flatnonzero(lengths > 0)
    if len(trained) < 2 or vectors.shape[1] < 2:
        return MapResponse([], 0.0)
    centred = vectors[trained] / lengths[trained, None]
    centred -= centred.mean(axis=0)
    # einsum, since a matrix product would wake the threads of BLAS, which spin for longer than this takes.
    variances, axes = np.linalg.eigh(np.einsum("vi,vj->ij", centred, centred))
    plane = np.einsum("vi,ij->vj", centred, axes[:, [-1, -2]])
    # An axis has no sign of its own: following the most watched video keeps the map from flipping.
    plane *= np.where(plane[0] < 0, -1, 1)
    low, span = plane.min(axis=0), np.ptp(plane, axis=0)
    plane = 2 * (plane - low) / np.where(span > 0, span, 1) - 1
    points = [
        Point(records[row].video_id, records[row].title, "".join(records[row].tags[-1:]), x, y)
        for row, (x, y) in zip(trained.tolist(), plane.astype(float).round(3).tolist(), strict=True)
    ]
    return MapResponse(points, float(variances[-2:].sum() / (variances.sum() or 1)))
