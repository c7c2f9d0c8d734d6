"""The rating recipes: item2vec beside popularity, and both on a generated file the size of MovieLens 25M."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd

from benchmarks.harness import COWATCH, Row, data_folder, is_quick, report, run_timed
from stream_app.evaluation.held_out import HeldOut
from stream_app.offline import Baskets, load_vectors, read_likes, recommend_items, train
from stream_app.offline.likes import ITEM2VEC_USER_RATINGS

MEMORY_LIMIT = 4e9  # bytes
FILMS = 62_000
RECIPES = {
    "co-like": "--num-walks 200 --walk-length 20 --window-size 10 --embedding-size 64 --p 2",
    "item2vec": "",
}


def item2vec_beside_popularity(file: str, splits: int, target: str = "") -> Row:
    likes = read_likes(data_folder() / file, user_ratings=ITEM2VEC_USER_RATINGS)
    scores = []
    for seed in range(splits):
        held = HeldOut(likes.by_viewer(), seed=seed)
        model = train(Baskets(likes.without(held.viewers)), workers=1, seed=seed)
        both = held.score(partial(recommend_items, model)), held.score_popular()
        scores.append(
            [[figures[name].value for name in ("ndcg", "precision", "coverage")] for figures in both]
        )
    ours, popular = np.mean(scores, axis=0).tolist()
    return Row(
        f"item2vec on held-out viewers, {Path(file).parent}, mean of {splits} splits",
        f"NDCG@10 {ours[0]:.3f}",
        f"popularity {popular[0]:.3f}",
        ours[0] / popular[0],
        target,
        ours[0] > popular[0] if target else None,
        f"precision {ours[1]:.3f} and {popular[1]:.3f}; coverage {ours[2]:.1%} and {popular[2]:.1%}",
    )


def write_ratings(path: Path, users: int) -> int:
    """About 154 ratings a user and half of them likes, with heavy users and blockbusters."""
    random = np.random.default_rng(0)
    draws = np.minimum(20 + random.lognormal(4.31, 1.3, users), 30_000).astype(int)
    user = np.arange(users).repeat(draws)
    popularity = np.cumsum((np.arange(FILMS) + 200.0) ** -1.7)
    film = np.searchsorted(popularity, random.random(len(user)) * popularity[-1])
    pairs = np.sort(user * FILMS + film)
    user, film = np.divmod(pairs[np.diff(pairs, prepend=-1) > 0], FILMS)
    stars = np.clip(np.rint(random.normal(7.4, 2, len(user))), 1, 10) / 2
    times = random.integers(10**9, 16 * 10**8, len(user))
    table = pd.DataFrame({"userId": user + 1, "movieId": film + 1, "rating": stars, "timestamp": times})
    with duckdb.connect() as database:
        database.execute("SET enable_progress_bar = false")
        database.from_df(table).write_csv(str(path))
    return len(table)


def at_scale(users: int) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        ratings, model = Path(folder, "ratings.csv"), Path(folder, "model")
        count = write_ratings(ratings, users)
        for recipe, options in RECIPES.items():
            timing = run_timed(
                [COWATCH, "embed", "-i", ratings, "-o", model, "--recipe", recipe, *options.split()]
            )
            yield Row(
                f"`{f'embed --recipe {recipe} {options}'.strip()}`, {count / 1e6:.1f}M generated ratings "
                f"of {FILMS:,} films by {users:,} users",
                f"{timing.wall:.0f} s, {timing.peak / 1e9:.2f} GB",
                target=f"under {MEMORY_LIMIT / 1e9:.0f} GB",
                met=timing.peak < MEMORY_LIMIT,
                quality=f"{len(load_vectors(model)):,} films have vectors",
            )


def main() -> None:
    quick = is_quick()
    splits = 1 if quick else 5
    rows = [
        item2vec_beside_popularity("ml-latest-small/ratings.csv", splits, "≥ 1×"),
        item2vec_beside_popularity("ml-100k/u.data", splits),
        *at_scale(2000 if quick else 162_000),
    ]
    report("recipes", rows)


if __name__ == "__main__":
    main()
