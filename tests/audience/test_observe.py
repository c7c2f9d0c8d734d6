"""Learning in the caller's own process."""

import asyncio

import faust
import pandas as pd
import pytest

from stream_app import CowatchError, Recommender, Settings
from stream_app.engine import Engine
from stream_app.events import events_of
from tests.audience.service import START

PLAYS = [{"viewer_id": "u", "video_id": video, "timestamp": START + n} for n, video in enumerate("abc")]


@pytest.mark.parametrize("events", [PLAYS, PLAYS[::-1], pd.DataFrame(PLAYS)])
def test_dicts_and_frames_are_learned_in_time_order(events):
    model = Recommender(settings=Settings(seed=1))
    model.observe(events, now=START + 10)
    assert model.history("u") == ["a", "b", "c"] and model.published()["a"] == ["b", "c"]


def test_a_model_goes_by_the_clock_that_it_is_given():
    model = Recommender()
    model.observe(PLAYS, catalog=[{"video_id": "b", "available_until": START + 100}], now=START + 10)
    assert model.up_next("a")[0].video_id == "b"
    model.observe(now=START + 100)
    assert model.published()["a"] == ["c"]


def test_a_loaded_model_goes_on_learning(tmp_path):
    model = Recommender()
    model.observe(PLAYS[:2])
    model.save(tmp_path)
    loaded = Recommender.load(tmp_path)
    loaded.observe(PLAYS[2:])
    assert loaded.up_next("b")[0].video_id == "c"


def test_an_unusable_event_is_named_and_nothing_is_learned():
    model = Recommender()
    with pytest.raises(CowatchError, match="event 4: no video_id"):
        model.observe([*PLAYS, {"viewer_id": "u", "timestamp": START}])
    assert model.publishers() == []


@pytest.mark.parametrize("erased_first", [False, True])
def test_erasing_a_viewer_erases_their_earlier_ids_in_a_rebuild_too(erased_first):
    logins = [
        {"type": "identify", "viewer_id": viewer, "previous_id": previous, "timestamp": START + 5}
        for previous, viewer in [("u", "known"), ("x", "housemate"), ("housemate", "known")]
    ]
    others = [{"viewer_id": viewer, "video_id": "d", "timestamp": START + 6} for viewer in ("u", "housemate")]
    engine = Engine(Settings())
    batch, _ = events_of([*PLAYS, *logins, *others], engine.settings.events, START + 10)
    if erased_first:
        engine.erase("default", "known", START + 10)
    engine.apply(batch)
    engine.erase("default", "known", START + 10)
    engine.apply(batch[:3])
    histories = {viewer: Recommender(engine).history(viewer) for viewer in ("u", "known", "housemate")}
    assert histories == {"u": [], "known": [], "housemate": ["d"]}


def test_a_users_own_faust_agent_can_teach_a_model(broker, kafka_settings, tmp_path):
    """The agent of docs/python.md, on a real broker."""
    name, model = kafka_settings().name, Recommender()

    async def run():
        app = faust.App(
            name, broker=f"kafka://{broker}", web_enabled=False, datadir=tmp_path, topic_partitions=1
        )
        topic = app.topic(f"{name}-events", value_serializer="json", internal=True)

        @app.agent(topic)
        async def learn(stream):
            async for events in stream.take(500, within=1):
                await asyncio.to_thread(model.observe, events)

        await app.start()
        try:
            for play in PLAYS:
                await topic.send(value=play)
            async with asyncio.timeout(60):
                while model.history("u") != ["a", "b", "c"]:
                    await asyncio.sleep(0.1)
        finally:
            await app.stop()

    asyncio.run(run())
    assert model.up_next("a")[0].video_id == "b"
