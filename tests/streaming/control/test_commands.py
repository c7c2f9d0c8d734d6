"""The catalogue, and an operator's commands."""

import asyncio
import json
import signal
import time
from urllib.request import Request, urlopen

import pytest
from click.testing import CliRunner

from stream_app import Recommender
from stream_app.cli import main
from stream_app.events import EventBatch
from stream_app.storage import kept_versions
from stream_app.streaming.ingest.consumer import Delivery, EventConsumer
from stream_app.streaming.ingest.merge import NO_EVENTS
from stream_app.streaming.kafka.clients import admin_client
from stream_app.streaming.kafka.topics import ensure_topics
from stream_app.streaming.worker import Worker
from tests.streaming.harness import (
    anywhere,
    audience,
    describe,
    differences,
    published,
    rebuild,
    unbroken,
    wait_for,
)

TOKEN = "sixteen-characters"


def post(worker, path, body, method="POST"):
    headers = {"Authorization": f"Bearer {TOKEN}", "Content-Type": "application/json"}
    return json.load(urlopen(Request(worker.url + path, json.dumps(body).encode(), headers, method=method)))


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
    post(worker, "/v1/catalog", [{"video_id": "a", "title": "One"}], "PATCH")
    headers = {"Authorization": f"Bearer {TOKEN}"}
    wait_for(lambda: b"One" in urlopen(Request(f"{worker.url}/v1/catalog?video=a", headers=headers)).read())
    post(worker, "/v1/freeze", {"publisher": "p0", "frozen": True})
    shown = {"experiment": "e", "variant": "control", "viewer_id": "u", "timestamp": 1e9, "videos": ["b"]}
    post(worker, "/v1/impressions", [shown])
    wait_for(
        lambda: {each.key for each in service.records("control")} == {b"takedown/default/a", b"freeze/p0"}
    )
    worker.stop()
    assert [each.key for each in service.records("impressions")] == [b"default/u"]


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


def test_republish_sends_every_list_once_more_and_so_does_a_changed_list_size(service, cowatch):
    service.send(audience(1000, videos=25))
    service.run_until_idle()
    written = service.watermarks("recommendations").ends[0]
    cowatch(service, "republish")
    for _ in range(2):  # the second start has nothing to write
        service.run_until_idle()
        assert service.watermarks("recommendations").ends[0] == written + 25
    service.run_until_idle(model={"list_size": 3})  # which needs no command
    assert {len(videos) for videos in (service.lists() | service.lists("trending")).values()} == {3}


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


def test_commands_of_the_first_release_apply_and_an_unknown_one_is_reported(service, caplog):
    service.send(audience(500, videos=25, publishers=2, end=1.7e9))
    ensure_topics(service.settings(), "control")
    erase = {"order": "erase", "publisher": "p1", "viewer": None, "until": 1.8e9, "source": "watch-events"}
    producer = service.producer()
    for key, command in [
        ("erase/p1", erase),
        ("erase/p1", erase | {"format": 2}),  # which must not cancel the one before
        ("erase/p0", erase | {"format": 2, "publisher": "p0"}),
        ("purge/p0", {"order": "purge"}),
    ]:
        producer.produce(service.topics.control, json.dumps(command), key)
    producer.flush()

    async def run():
        async with Worker(service.settings(http="127.0.0.1:0")) as worker:
            await worker.idle()
            assert worker.recommender.publishers() == ["p0"]
            counted = b"cowatch_unknown_commands 3.0"
            await asyncio.to_thread(wait_for, lambda: counted in urlopen(f"{worker.url}/metrics").read(), 30)

    asyncio.run(run())
    assert "cannot apply the control command b'purge/p0' at offset 3" in caplog.text
