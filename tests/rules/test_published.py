import msgspec

from stream_app import Recommender, Settings
from stream_app.engine import Engine
from stream_app.events import events_of
from tests.rules.library import NOW

KIDS = {"where": {"age": {"lte": 6}}, "max_per": {"channel": 2}}
SHAPED = {"scenarios": {"kids": KIDS}, "publishers": {"junior": {"scenario": "kids"}}}


def record(publisher, number, age=None):
    attributes = {"age": (0, 18)[number % 2] if age is None else age, "channel": f"c{number // 10}"}
    return {"publisher_id": publisher, "video_id": str(number), "attributes": attributes}


def engine_with(tables):
    engine = Engine(msgspec.convert(tables, Settings))
    engine.apply_catalog([record(name, number) for number in range(40) for name in ("junior", "senior")])
    plays = [
        {
            "publisher_id": name,
            "viewer_id": f"u{n // 4}",
            "video_id": str(n * 7 % 40),
            "timestamp": NOW - 500 + n,
        }
        for n in range(400)
        for name in ("junior", "senior")
    ]
    engine.apply(events_of(plays, engine.settings.events, NOW)[0])
    engine.tick(NOW)
    return engine


def listed(engine, publisher):
    return {int(video) for videos in Recommender(engine).published(publisher).values() for video in videos}


def test_a_scenario_shapes_the_lists_of_its_publisher_alone():
    engine = engine_with(SHAPED)
    lists = Recommender(engine).published("junior")
    assert len(lists) == 40
    for videos in lists.values():
        assert sorted(int(video) // 10 for video in videos) == [0, 0, 1, 1, 2, 2, 3, 3]
    assert {number % 2 for number in listed(engine, "junior")} == {0}
    assert {number % 2 for number in listed(engine, "senior")} == {0, 1}


def test_a_video_that_stops_passing_leaves_every_list_at_the_next_tick():
    engine = engine_with(SHAPED)
    number = min(listed(engine, "junior"))
    engine.apply_catalog([record("junior", number, age=18)])
    engine.tick(NOW + 1)
    assert number not in listed(engine, "junior")


def test_a_scenario_that_is_set_at_a_restart_changes_the_lists_that_were_published():
    before = engine_with({})
    engine = Engine.restore(msgspec.convert(SHAPED, Settings), *before.state())
    engine.tick(NOW + 1)
    assert {number % 2 for number in listed(engine, "junior")} == {0}
