"""The catalogue, and an operator's commands."""

import asyncio
import json
import signal
import time
from urllib.request import Request, urlopen

import numpy as np
import pytest
from click.testing import CliRunner

from stream_app import Recommender
from stream_app.cli import main
from stream_app.events import EventBatch
from stream_app.storage import kept_versions
from stream_app.streaming.erasure.request import ErasureRequest, erase
from stream_app.streaming.ingest.consumer import Delivery, EventConsumer
from stream_app.streaming.ingest.merge import NO_EVENTS
from stream_app.streaming.kafka.clients import admin_client
from stream_app.streaming.kafka.topics import Topics, ensure_topics
from stream_app.streaming.worker import Worker
from tests.streaming.harness import audience, differences, published, unbroken, wait_for

TOKEN = "sixteen-characters"


def describe(service, video, record, publisher="p0"):
    """A record of None is a tombstone."""
    ensure_topics(service.settings(), "catalog")
    ids, producer = {"publisher_id": publisher, "video_id": video}, service.producer()
    producer.produce(service.topics.catalog, record and json.dumps(ids | record), f"{publisher}/{video}")
    producer.flush()


def anywhere(service):
    """Every video that has a list or is in one."""
    lists = service.lists() | service.lists("trending")
    return {video for (_, source), videos in lists.items() for video in (source, *videos)}


def rebuild(service, **changes):
    service.state.rename(service.folder / f"state-{time.time_ns()}")
    return service.run_until_idle(**changes)


def post(worker, path, body):
    headers = {"Authorization": f"Bearer {TOKEN}", "Content-Type": "application/json"}
    return json.load(urlopen(Request(worker.url + path, json.dumps(body).encode(), headers)))


def test_a_takedown_leaves_every_list_and_every_answer_within_two_ticks(make_service):
    service = make_service(tick=1, similar_lists=True)
    service.send(audience(3000, videos=40))
    worker = service.start()
    worker.wait_until_it_says("caught up")
    assert sum("v1" in videos for videos in service.lists().values()) > 20
    paths = ["recommendations?watched=v0", "up-next?video=v0", "similar?video=v2", "trending?k=40"]
    assert all(b'"v1"' in worker.get(f"/v1/{path}&publisher=p0") for path in paths)

    describe(service, "v1", {"available": False})
    ticks = worker.metrics()["cowatch_tick_seconds_count"]
    wait_for(lambda: worker.metrics()["cowatch_tick_seconds_count"] >= ticks + 2)
    worker.child.send_signal(signal.SIGSTOP)  # so that no third tick can help
    assert "v1" not in anywhere(service)
    assert not any("v1" in videos for videos in service.lists("similar").values())
    assert {len(videos) for videos in service.lists().values()} == {20}
    worker.child.send_signal(signal.SIGCONT)
    assert not any(b'"v1"' in worker.get(f"/v1/{path}&publisher=p0") for path in paths)


def test_a_takedown_outlives_compaction_plays_and_a_rebuild_until_it_is_lifted(service):
    service.send(audience(1000, videos=25, end=1.7e9))
    describe(service, "v1", {"title": "One"})
    describe(service, "v1", None)
    service.run_until_idle()
    assert all(
        record.value is None or b'"v1"' not in record.value for record in service.records("recommendations")
    )

    with admin_client(service.settings()) as admin:  # as compaction does, in time
        admin.delete_topics([service.topics.catalog])
        wait_for(lambda: service.topics.catalog not in admin.list_topics())
    service.send(audience(1000, videos=25))
    rebuild(service)
    assert "v1" not in anywhere(service)

    describe(service, "v1", {"available": True})
    service.run_until_idle()
    assert "v1" in anywhere(service)
    assert rebuild(service).up_next("v0", publisher="p0")[0].video_id == "v1"


def test_a_takedown_does_not_wait_for_a_backlog_even_in_lists_that_an_earlier_model_left(
    service, monkeypatch
):
    service.send(audience(1000, videos=25))
    service.run_until_idle()
    service.state.rename(service.folder / "lost")

    def never(self, offsets):
        while not self._stop.wait(0.05):
            yield Delivery(NO_EVENTS, offsets)

    async def run():
        async with Worker(service.settings()):
            await asyncio.to_thread(describe, service, "v1", {"unsafe": True})
            await asyncio.to_thread(wait_for, lambda: "v1" not in anywhere(service), 30, 0.2)

    monkeypatch.setattr(EventConsumer, "read", never)
    asyncio.run(run())


def test_an_embargo_lifts_on_a_quiet_topic(service):
    service.send(audience(1000, videos=25))
    worker = service.start()
    worker.wait_until_it_says("caught up")
    describe(service, "premiere", {"title": "Premiere", "available_from": (opens := time.time() + 1.5)})
    wait_for(lambda: ("p0", "premiere") in service.lists(), pause=0.2)
    written = [each for each in service.records("recommendations") if b"premiere" in (each.value or b"")]
    assert min(each.timestamp for each in written) >= int(opens * 1000)


def test_writes_over_http_reach_their_topics(make_service):
    service = make_service(serving={"token": TOKEN})
    worker = service.start()
    worker.wait_until_it_says("caught up")
    post(worker, "/v1/catalog", [{"video_id": "a", "available": False}])
    post(worker, "/v1/freeze", {"publisher": "p0", "frozen": True})
    shown = {"experiment": "e", "variant": "control", "viewer_id": "u", "timestamp": 1e9, "videos": ["b"]}
    post(worker, "/v1/impressions", [shown])
    wait_for(
        lambda: {each.key for each in service.records("control")} == {b"takedown/default/a", b"freeze/p0"}
    )
    worker.stop()
    assert [each.key for each in service.records("impressions")] == [b"default/u"]


def test_an_erasure_holds_in_kept_versions_rebuilds_and_trials(make_service, cowatch):
    service, events = make_service(), audience(2000, videos=25, publishers=2, end=time.time() - 60)
    service.send(events)
    describe(service, "unwatched", {"title": "Unwatched"}, publisher="p1")
    assert service.run_until_idle().history("u0", "p0")
    before = kept_versions(service.state)[-1].version

    elsewhere = ["--state", service.folder / "none"]  # as from a machine that has only the broker
    cowatch(service, "erase", "--yes", "--publisher", "p1", *elsewhere)
    cowatch(service, "erase", "--publisher", "p0", "--viewer", "u0", *elsewhere)
    assert not any(b"u0" in each.key + each.value for each in service.records("control"))
    for model in (service.run_until_idle(), Recommender.load(service.state, before), rebuild(service)):
        assert not model.history("u0", "p0")
        assert model.history("u2", "p0")
        assert not model.videos("p1")
        assert {publisher for publisher, _ in service.lists() | service.lists("trending")} == {"p0"}


def test_erased_events_from_a_fast_clock_stay_out_and_those_sent_afterwards_count(service, cowatch):
    service.send(audience(500, videos=25, publishers=2, end=time.time() + 280))
    assert service.run_until_idle().history("u0", "p0")
    cowatch(service, "erase", "--publisher", "p0", "--viewer", "u0")
    cowatch(service, "erase", "--yes", "--publisher", "p1")
    service.send(EventBatch(["p0", "p1"], ["u0", "u1"], ["again", "anew"], np.full(2, time.time())))
    for model in (service.run_until_idle(), rebuild(service)):
        assert model.history("u2", "p0")
        assert model.history("u0", "p0") == ["again"]
        assert model.videos("p1") == ["anew"]


def test_a_replay_of_the_topic_applies_erasures_and_takedowns(service, cowatch):
    events, replayed = (
        audience(500, videos=25, publishers=2, end=time.time() + 2),
        service.folder / "replayed",
    )
    service.send(events)
    describe(service, "v1", {"available": False})
    service.run_until_idle()
    cowatch(service, "erase", "--publisher", "p0", "--viewer", "u0")
    cowatch(service, "erase", "--yes", "--publisher", "p1")
    service.send(EventBatch(["p0", "p1"], ["u0", "u1"], ["again", "anew"], np.full(2, time.time())))
    cowatch(service, "replay", "--topic", service.topics.events, "--state", replayed)
    for model in (Recommender.load(replayed), service.run_until_idle(state=str(replayed))):
        assert model.history("u0", "p0") == ["again"]
        assert model.videos("p1") == ["anew"]
        assert "v1" not in [each.video_id for each in model.up_next("v0", publisher="p0")]
        assert model.up_next("v2", publisher="p0")[0].video_id == "v3"


def test_a_command_under_a_name_that_no_worker_has_is_refused_and_leaves_nothing(service, cowatch):
    service.send(audience(500, videos=25))
    service.run_until_idle()
    version, typo = kept_versions(service.state)[-1].version, f"{service.tree['name']}x"
    for command in (["freeze", "p0"], ["republish"], ["erase", "--viewer", "u"], ["rollback", version]):
        assert f"under the name {typo}" in cowatch(service, *command, "--name", typo, fails=True)
    assert f"no topic {typo}" in cowatch(service, "tail", "--once", "--name", typo, fails=True)
    with admin_client(service.settings()) as admin:
        assert not [topic for topic in admin.list_topics() if topic.startswith(typo)]
    assert Recommender.load(service.state).videos("p0")


def test_only_its_own_workers_roll_back_or_reshard_a_state(make_service, cowatch):
    production, trial = make_service(), make_service()
    production.send(audience(500, videos=25))
    production.run_until_idle()
    version = kept_versions(production.state)[-1].version
    trial.run_until_idle(state=str(trial.folder / "trial"))
    for command in (["rollback", version], ["reshard", 2]):
        arguments = [*command, "--name", trial.tree["name"]]
        assert f"take commands from {production.topics.control}" in cowatch(
            production, *arguments, fails=True
        )
    assert not trial.records("control") and len(trial.watermarks("shards").ends) == 1


def test_a_trial_applies_what_was_erased_in_production(service, cowatch):
    service.tree["topics"]["control"] = control = f"{service.tree['name']}-commands"
    service.send(audience(500, videos=25, publishers=2, end=time.time() - 60))
    list(erase(service.settings(name=None, state=None), ErasureRequest("p1", [], time.time())))
    model = service.run_until_idle()
    with admin_client(service.settings()) as admin:
        admin.delete_topics([control, Topics.of(service.settings()).control])
    assert model.videos("p0")
    assert not model.videos("p1")


def test_frozen_lists_stand_still_but_for_takedowns_and_move_when_thawed(service, cowatch):
    service.send(audience(1000, videos=25, end=1.7e9))
    service.run_until_idle()
    before = service.lists()
    cowatch(service, "freeze", "p0")
    service.send(audience(3000, videos=50, seed=1))
    service.run_until_idle()
    assert before.items() <= service.lists().items()

    describe(service, "v1", {"available": False})
    service.run_until_idle()
    assert "v1" not in anywhere(service)
    assert service.lists()["p0", "v24"][0] == "v0"
    cowatch(service, "freeze", "p0", "--thaw")
    service.run_until_idle()
    assert service.lists()["p0", "v24"][0] == "v25"


def test_a_running_worker_rolls_back_without_the_bad_events_and_keeps_takedowns(make_service, cowatch):
    service = make_service(snapshots={"interval": 3600})
    good, later = audience(1000, videos=25, end=1.7e9), audience(1000, videos=25, end=1.7e9 + 2000, seed=1)
    bad = audience(1000, videos=60, end=1.7e9 + 1000, seed=2)
    service.send(good)
    service.run_until_idle()
    version = kept_versions(service.state)[-1].version
    service.send(EventBatch.join([bad, later]))
    describe(service, "v1", None)
    worker = service.start()
    worker.wait_until_it_says("caught up")
    assert len(service.lists()) == 59

    assert "is not kept" in cowatch(service, "rollback", "999", fails=True)
    cowatch(service, "rollback", version, "--skip-from", 1.7e9 + 500, "--skip-until", 1.7e9 + 1500)
    worker.wait_until_it_says("caught up", times=2)
    worker.stop()
    assert worker.log.count("rolled back to version") == 1
    expected = unbroken(service.settings(), EventBatch.join([good, later]))
    for model in (service.run_until_idle(), rebuild(service)):
        assert not differences(model, expected)
    assert service.lists() == published(model)
    assert len(service.lists()) == 24
    assert "v1" not in anywhere(service)


def test_republish_sends_every_list_once_more(service, cowatch):
    service.send(audience(1000, videos=25))
    service.run_until_idle()
    written = service.watermarks("recommendations").ends[0]
    cowatch(service, "republish")
    for _ in range(2):  # the second start has nothing to write
        service.run_until_idle()
        assert service.watermarks("recommendations").ends[0] == written + 25


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["erase"], "say what to erase"),
        (["erase", "--viewer", ""], "say what to erase"),
        (["erase", "--publisher", "p0", "--yes", "--offline"], "holds no model"),
        (["reshard", "2"], "holds no model"),
        (["rollback", "1", "--skip-from", "2020-01-01"], "go together"),
        (["rollback", "1", "--skip-from", "2020-01-02", "--skip-until", "2020-01-01"], "must be earlier"),
    ],
)
def test_a_mistaken_command_is_refused_with_its_cause(tmp_path, arguments, words):
    result = CliRunner().invoke(main, [*arguments, "--state", str(tmp_path)])
    assert result.exit_code
    assert words in result.output
