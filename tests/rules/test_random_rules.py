"""Seeded rules against the slow, obvious reading of them in library.py."""

import random
import threading

import pytest

from stream_app import Recommender, Settings
from stream_app.engine import Engine
from stream_app.settings import ModelSettings
from stream_app.storage import load_shards
from tests.rules.library import (
    NOW,
    allowed,
    build,
    ids,
    random_plays,
    random_record,
    random_rules,
    within_caps,
)


def check(model, records, rng, times):
    """No answer breaks a rule, and none is short while a video could be added to it."""
    held = model.videos()
    for _ in range(times):
        rules, k = random_rules(rng, list(records)), rng.choice([1, 5, 20, 150])
        viewer = rng.choice([None, f"u{rng.randrange(300)}"])
        kind, named = rng.choice(["recommend", "up_next", "similar", "trending"]), rng.sample(held, 1)
        first = {"recommend": [named], "trending": []}.get(kind, named)
        listed = ids(getattr(model, kind)(*first, k, viewer=viewer, **rules))

        seen = {*(named if first else ()), *(model.history(viewer) if viewer else ())}
        pool = set(held) | set(rules.get("candidates", ()))
        passing = {video for video in pool - seen if allowed(video, records[video], rules)}
        chosen, caps = [records[video] for video in listed], rules.get("max_per", {})
        assert len(set(listed)) == len(listed) <= k, (kind, rules)
        assert set(listed) <= passing, (kind, rules)
        assert within_caps(chosen, caps), (kind, rules)
        if len(listed) < k:
            left = (passing & set(held)) - set(listed)
            assert not [v for v in left if within_caps([*chosen, records[v]], caps)], (kind, viewer, rules)


@pytest.mark.parametrize("seed", range(3))
def test_no_list_breaks_a_rule_or_is_short_while_videos_pass(seed):
    check(*build(seed), random.Random(seed), 300)


def test_the_index_follows_edits():
    (model, records), rng = build(), random.Random(1)
    for number in range(3):
        edits = {video: random_record(rng, video) for video in rng.sample(list(records), 200)}
        model.observe(catalog=list(edits.values()), now=NOW + number)
        records |= edits
        check(model, records, rng, 50)


def test_the_index_follows_eviction():
    model, records = build(settings=Settings(model=ModelSettings(max_videos=300)))
    assert len(model.videos()) <= 300
    held = set(model.videos())
    check(model, {video: records[video] for video in sorted(held)}, random.Random(2), 150)


def test_the_index_is_whole_after_a_restore_and_in_another_shard(tmp_path):
    model, records = build()
    model.save(tmp_path)
    check(Recommender.load(tmp_path), records, random.Random(3), 100)

    (old,) = load_shards(tmp_path)
    new = Engine(Settings())
    new.apply_catalog([{"publisher_id": "other", "video_id": f"x{n}", "tags": ["kids"]} for n in range(70)])
    new.adopt(old, ["default"])
    check(Recommender(new), records, random.Random(4), 100)


def test_filtered_trending_is_the_most_watched_of_what_passes():
    (model, records), rng = build(size=2000), random.Random(5)
    for hour in range(1, 4):  # what was measured an hour ago is out of date
        videos = rng.sample(list(records), 900)
        model.observe(random_plays(rng, videos, 2000, NOW + 3600 * hour - 300), now=NOW + 3600 * hour)
        every = model.videos()
        parts = (every[start : start + 1000] for start in range(0, len(every), 1000))
        scores = {
            n.video_id: n.score for part in parts for n in model.trending(candidates=part, country="FR")
        }
        for channel in ("c1", "c2", "c3"):
            rules = {"where": {"channel": channel}, "country": "FR"}
            best = sorted((scores[v] for v in every if allowed(v, records[v], rules)), reverse=True)
            assert [n.score for n in model.trending(30, **rules)] == pytest.approx(best[:30], abs=2e-5)


def test_a_filter_holds_while_another_thread_edits_and_evicts():
    engine = Engine(Settings(model=ModelSettings(max_videos=200)))

    def write(numbers):
        for number in numbers:
            engine.apply_catalog(
                [
                    {"video_id": f"{age}-{number}-{n}", "attributes": {"age": age, "own": f"{number}-{n}"}}
                    for age in (6, 18)
                    for n in range(20)
                ]
            )
            engine.tick(NOW + number)

    write([0])
    writer, answers = threading.Thread(target=write, args=(range(1, 80),)), []
    writer.start()
    while writer.is_alive() or not answers:
        answers += ids(Recommender(engine).trending(50, where={"age": {"lt": 12}}, max_per={"age": 30}))
    writer.join()
    assert {video.partition("-")[0] for video in answers} == {"6"}
