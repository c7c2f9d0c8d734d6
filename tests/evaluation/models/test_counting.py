from collections import Counter, defaultdict

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_app.evaluation.models.counting import Counting
from stream_app.evaluation.models.published import Published, serve
from stream_app.evaluation.protocols import splitting
from stream_app.evaluation.protocols.plays import NONE, Plays
from stream_app.evaluation.protocols.queries import Queries
from stream_app.evaluation.protocols.split import VideoRanges
from stream_app.events import EventBatch
from walker_ext.graph.baselines import fill_lists, running_leaders

ROWS, VIDEOS = 3, 90


def int32(values):
    return np.array(values, np.int32)


@given(st.integers(0, 2**32), st.integers(0, 800), st.integers(1, 7), st.sampled_from([0, 3, 300]))
def test_running_leaders_agree_with_sorting_each_row_anew(seed, additions, k, excluded):
    random = np.random.default_rng(seed)
    cell_row, cell_video = np.divmod(int32(range(ROWS * VIDEOS)), VIDEOS)
    cells, weights = int32(random.integers(ROWS * VIDEOS, size=additions)), random.uniform(0.1, 5, additions)
    rows, after = int32(random.integers(ROWS, size=20)), np.sort(random.integers(additions + 1, size=20))

    starts = np.arange(20) * excluded
    exclusions = VideoRanges(int32(random.integers(VIDEOS, size=20 * excluded)), starts, starts + excluded)
    table = np.arange(ROWS + 1) * VIDEOS, cell_row, cell_video, cells, np.log(weights)

    found = running_leaders(*table, rows, after, exclusions, VIDEOS, k)

    for query, (answer, row, count) in enumerate(zip(found.tolist(), rows, after, strict=True)):
        totals, barred = Counter(), set(exclusions.of(query))
        for cell, weight in zip(cells[:count], weights, strict=False):
            if cell_row[cell] == row and cell_video[cell] not in barred:
                totals[cell_video[cell]] += weight
        assert answer == ([video for video, _ in totals.most_common()] + [NONE] * k)[:k]


some_videos = st.lists(st.integers(0, 7), unique=True, max_size=5)


@given(some_videos, some_videos)
def test_filling_adds_no_repeat(own, filler):
    def padded(videos):
        return (videos + [NONE] * 5)[:5]

    lists = int32([padded(own)])
    fill_lists(lists, int32([padded(filler)]))
    assert lists[0].tolist() == padded(own + [v for v in filler if v not in own])


@given(st.integers(0, 2**32), st.integers(1, 5))
def test_each_query_gets_the_newest_list_that_is_not_after_it(seed, chunks):
    random = np.random.default_rng(seed)
    queries = Queries(
        int32(random.integers(4, size=25)),
        np.sort(random.integers(20, size=25)) * 1.0,
        2,
        2,
        1,
        VideoRanges.empty(25),
    )
    video, as_of = int32(random.integers(5, size=30)), random.integers(22, size=30) * 1.0
    neighbors = int32(range(90)).reshape(30, 3)
    parts = np.array_split(np.arange(30), chunks)

    served = serve((Published(video[p], as_of[p], neighbors[p]) for p in parts), queries)

    for answer, queried, moment in zip(served.tolist(), queries.video, queries.moment, strict=True):
        usable = [(as_of[n], n) for n in range(30) if video[n] == queried and as_of[n] <= moment]
        assert answer == (neighbors[max(usable)[1], :2].tolist() if usable else [NONE, NONE])


def plays_of(events):
    publisher, viewer, video, time = zip(*events, strict=True)
    return Plays.read([EventBatch(publisher, viewer, video, np.array(time, np.float64))])


@pytest.mark.parametrize("method", ["transitions", "sequential-rules", "co-occurrence"])
def test_a_baseline_lists_what_a_recount_before_the_tick_gives(method):
    random = np.random.default_rng(1)
    times = np.sort(random.uniform(0, 40_000, 400))
    events = [
        (f"p{random.integers(2)}", f"u{random.integers(6)}", f"v{random.integers(9)}", t) for t in times
    ]
    plays, tick, max_gap = plays_of(events), 600, 4000
    split = splitting.along_stream(plays, 200, max_gap)
    half_life, lists = list(Counting(split, Queries.of(split, 3), tick).linked(method))[2]

    links, trails = [], defaultdict(lambda: ([], -np.inf))
    for publisher, viewer, video, time in events:
        trail, before = trails[publisher, viewer]
        trail = [] if time - before > max_gap else trail
        if not trail or trail[-1][0] != video:
            trail = [(earlier, min(near, np.sqrt(1800 / (time - before)))) for earlier, near in trail]
            for steps, (earlier, near) in enumerate(trail[::-1][: 1 if method == "transitions" else 5], 1):
                pairs = [(earlier, video), (video, earlier)][: 1 + (method == "co-occurrence")]
                links += [(publisher, a, b, time, near / steps) for a, b in pairs if a != b]
            trail.append((video, 1))
        trails[publisher, viewer] = trail, time

    for source, time, found in zip(split.source, split.time, lists, strict=True):
        totals = Counter()
        for publisher, a, b, when, weight in links:
            if (publisher, a) == plays.videos.keys[source] and when < time // tick * tick:
                totals[publisher, b] += weight * 2 ** (when / half_life)
        expected = [key for key, _ in totals.most_common(3)]
        assert [plays.videos.keys[code] for code in found[: len(expected)]] == expected
        assert {plays.videos.keys[code][0] for code in found} == {plays.videos.keys[source][0]}
