from collections import Counter, defaultdict
from itertools import pairwise

import pytest

from stream_app import CowatchError
from stream_app.demo.audience import SAMPLE_PLAYS, Audience, write_sample
from stream_app.events import read_catalog, read_events


def test_a_seed_gives_the_same_plays():
    videos = [Audience(seed).watch(500, 0, 1).video for seed in (1, 1, 2)]
    assert videos[0] == videos[1] != videos[2]


def test_most_viewers_go_on_to_the_next_episode():
    plays, trails = Audience().watch(10_000, 0, 1), defaultdict(list)
    for viewer, video in zip(plays.viewer, plays.video, strict=True):
        trails[viewer].append(video)
    after = Counter(b for trail in trails.values() for a, b in pairwise(trail) if a == "s01e02")
    assert after["s01e03"] > after.total() / 2


def test_a_story_is_watched_only_once_it_breaks_and_then_fades():
    audience = Audience()
    before, story = audience.watch(2000, 0, 1).video, audience.break_story().video_id
    soon, _, later = (audience.watch(plays, 0, 1).video.count(story) for plays in (2000, 60_000, 2000))
    assert story not in before and soon > 3 * later > 0


def test_the_sample_reads_back_whole_and_overwrites_nothing(tmp_path):
    events, catalog = write_sample(tmp_path / "new")
    with read_events(events) as log:
        assert (log.count, log.rejected.total()) == (SAMPLE_PLAYS, 0)
        watched = {video for batch in log.batches() for video in batch.video}
    assert watched == {record.video_id for record in read_catalog(catalog) if record.title}
    with pytest.raises(CowatchError, match="exists already"):
        write_sample(tmp_path / "new")
