"""A map of an embedding. It needs the `plot` extra."""

from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from stream_app.errors import CowatchError
from stream_app.offline.files import check_writable, replacing
from stream_app.offline.neighbors import Library

FORMATS = (".png", ".svg", ".pdf", ".jpg", ".jpeg")
POINTS = 2000  # t-SNE takes seconds for these, and more would only blot the page
LABELS = 80
LABEL_LENGTH = 32  # characters


def check_plot(path: Path) -> None:
    """Refuse before the work what would fail after it."""
    if not (find_spec("matplotlib") and find_spec("sklearn")):
        raise CowatchError(
            "--plot needs matplotlib and scikit-learn: pip install -e '.[plot]' in the checkout"
        )
    if path.suffix.lower() not in FORMATS:
        raise CowatchError(f"--plot takes a file name that ends in one of {', '.join(FORMATS)}")
    check_writable(path)


def draw_map(library: Library, path: Path, marked: Sequence[str] = (), seed: int = 0) -> None:
    """t-SNE of the `marked` items and the most frequent ones. Titles are drawn where there is room."""
    check_plot(path)
    from matplotlib.figure import Figure
    from matplotlib.transforms import Bbox
    from sklearn.manifold import TSNE

    vectors = library.vectors
    frequent = np.argsort(-vectors.expandos.get("count", np.zeros(len(vectors))), kind="stable")[:POINTS]
    items = list(dict.fromkeys([*marked, *(vectors.index_to_key[row] for row in frequent)]))[:POINTS]
    if len(items) < 2:
        raise CowatchError("a map needs at least two items")
    start = "pca" if vectors.vector_size > 1 else "random"
    tsne = TSNE(perplexity=min(30, len(items) / 3), metric="cosine", init=start, random_state=seed % 2**32)
    places = tsne.fit_transform(vectors[items])

    figure = Figure(figsize=(14, 10), dpi=120)
    axes = figure.add_axes((0.02, 0.02, 0.96, 0.96))
    axes.set_axis_off()
    axes.margins(0.08, 0.02)
    x, y = places.T
    axes.scatter(x, y, s=12, color="#8fb3d9", linewidths=0)
    axes.scatter(x[: len(marked)], y[: len(marked)], s=28, color="#d1495b", linewidths=0)
    axes.autoscale_view()
    taken: list[Bbox] = []
    for item, place in zip(items[: 4 * LABELS], places, strict=False):
        title = library.title(item)[:LABEL_LENGTH]
        label = axes.text(
            place[0], place[1], f" {title}", size=8, verticalalignment="center", parse_math=False
        )
        box = label.get_window_extent()
        if len(taken) == LABELS or box.count_overlaps(taken):
            label.remove()
        else:
            taken.append(box)
    with replacing(path) as draft:
        figure.savefig(draft)
