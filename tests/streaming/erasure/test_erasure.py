"""What is erased never counts again, and its bytes leave the disk."""

import asyncio
import errno
import json
import time
from unittest.mock import Mock

import numpy as np
import pytest
from click.testing import CliRunner

from stream_app import Recommender, Settings
from stream_app.cli import main
from stream_app.engine import Engine
from stream_app.events import EventBatch
from stream_app.experiments import Impression, ImpressionFile
from stream_app.model.ids import hash_id
from stream_app.serving.saved import SavedState
from stream_app.storage import kept_versions, record_erasures
from stream_app.streaming.erasure.request import ErasureRequest, erase
from stream_app.streaming.kafka.clients import admin_client
from stream_app.streaming.kafka.topics import Topics
from stream_app.streaming.worker import Worker
from tests.streaming.harness import audience, describe, rebuild, unbroken, wait_for


def shown(viewer, publisher="p0", at=1e9):
    return Impression(
        experiment="e", variant="a", publisher_id=publisher, viewer_id=viewer, timestamp=at, videos=[]
    )


def viewers_in(path):
    return [
        (each["publisher_id"], each["viewer_id"]) for each in map(json.loads, path.read_text().splitlines())
    ]


@pytest.fixture
def state(tmp_path):
    unbroken(Settings(), audience(500, videos=25, publishers=2, end=1.7e9)).save(tmp_path / "state")
    return tmp_path / "state"


def erase_offline(state, *arguments, answer=None):
    return CliRunner().invoke(main, ["erase", "--offline", "--state", *map(str, (state, *arguments))], answer)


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


def test_a_trial_applies_what_was_erased_in_production(service, cowatch):
    service.tree["topics"]["control"] = control = f"{service.tree['name']}-commands"
    service.send(audience(500, videos=25, publishers=2, end=time.time() - 60))
    list(erase(service.settings(name=None, state=None), ErasureRequest("p1", [], time.time())))
    model = service.run_until_idle()
    with admin_client(service.settings()) as admin:
        admin.delete_topics([control, Topics.of(service.settings()).control])
    assert model.videos("p0")
    assert not model.videos("p1")


def test_erase_says_what_it_found_and_sends_its_command_on_a_full_disk(service, cowatch, monkeypatch):
    service.send(audience(500, videos=25, end=1.7e9))
    service.run_until_idle()
    for state in (service.state, service.folder / "none"):  # without a state, the lists tell
        said = cowatch(service, "erase", "--publisher", "p00", "--viewer", "u0", "--state", state, fails=True)
        assert "no publisher 'p00'" in said and "'p0'" in said

    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as disk:
        disk.setattr("os.fsync", full)
        said = cowatch(service, "erase", "--publisher", "p0", "--viewer", "u0", "--viewer", "uu", fails=True)
    assert "histories of 1 of 2 viewer(s)" in said and "none of 'uu'" in said
    assert "the workers have the command" in said and "No space left" in said
    assert not service.run_until_idle().history("u0", "p0")


class Killed(BaseException):
    """Stands for the end of a process that runs out of memory."""


def test_the_command_goes_out_and_is_recorded_though_the_look_for_viewers_is_killed(service, monkeypatch):
    service.send(audience(500, videos=25, end=1.7e9))
    assert service.run_until_idle().history("u0", "p0")
    with monkeypatch.context() as memory, pytest.raises(Killed):
        memory.setattr(Engine, "restore", Mock(side_effect=Killed))
        list(erase(service.settings(), ErasureRequest("p0", ["u0"], time.time())))
    assert not Recommender.load(service.state).history("u0", "p0")
    assert not rebuild(service).history("u0", "p0")


def test_a_viewer_is_found_by_their_first_erasure_and_not_by_their_second(state):
    said = [erase_offline(state, "--publisher", "p0", "--viewer", "u0").output for _ in range(2)]
    assert "histories of 1 of 1" in said[0] and "histories of 0 of 1" in said[1]


@pytest.mark.parametrize("look", ["saved_publishers", "defer_load"])
def test_a_look_that_fails_does_not_stop_the_erasure(state, monkeypatch, look):
    monkeypatch.setattr(f"stream_app.streaming.erasure.request.{look}", Mock(side_effect=MemoryError))
    assert "could not" in erase_offline(state, "--publisher", "p0", "--viewer", "u0").output
    assert not Recommender.load(state).history("u0", "p0")


def test_on_a_quiet_shard_snapshots_and_impressions_from_before_an_erasure_go_in_time(service, cowatch):
    service.send(audience(500, videos=25, end=1.7e9))
    service.run_until_idle()
    before = {each.version for each in kept_versions(service.state)}
    impressions = ImpressionFile(service.state / "impressions.jsonl")
    impressions.write([shown("u0"), shown("u1")])
    cowatch(service, "erase", "--publisher", "p0", "--viewer", "u0", "--state", service.folder / "none")

    def only_later_ones():
        kept = {each.version for each in kept_versions(service.state)}
        return len(kept) >= 2 and not kept & before

    async def run():
        async with Worker(service.settings(snapshots={"interval": 0.2, "keep_hours": 1 / 3600})):
            await asyncio.to_thread(wait_for, only_later_ones, 60)

    asyncio.run(run())
    assert viewers_in(impressions.path) == [("p0", "u1")]


def test_a_whole_publisher_is_erased_only_after_a_yes(state):
    for answer in (None, "n\n"):
        assert erase_offline(state, "--publisher", "p1", answer=answer).exit_code
        assert Recommender.load(state).videos("p1")
    assert not erase_offline(state, "--publisher", "p1", answer="y\n").exit_code
    assert Recommender.load(state).publishers() == ["p0"]


def test_with_no_worker_the_bytes_leave_snapshots_and_impression_files_at_once(state, tmp_path):
    def holding_the_trail():
        """The erasure itself names the hash too, but as text."""
        key = np.uint64(hash_id("u0") % 2**64).tobytes()
        return [path for path in state.rglob("*.snapshot") if key in path.read_bytes()]

    files = ImpressionFile(state / "impressions.jsonl"), ImpressionFile(tmp_path / "elsewhere.jsonl")
    for file in files:
        file.write([shown("u0"), shown("u0", "p1"), shown("u2"), shown("u0", at=4e9)])
        with file.path.open("a") as torn:
            torn.write('{"experiment":"e","viewer_id":"u0","timest')
    assert holding_the_trail()
    said = erase_offline(state, "--publisher", "p0", "--viewer", "u0", "--impressions", files[1].path).output
    assert said.count("removed 3 impression(s)") == 2
    assert not holding_the_trail()
    assert all(viewers_in(file.path) == [("p1", "u0"), ("p0", "u2")] for file in files)
    assert Recommender.load(state).history("u2", "p0")


def test_serve_cleans_its_file_of_impressions_and_keeps_late_ones_out(state, tmp_path):
    file = ImpressionFile(tmp_path / "elsewhere.jsonl")
    file.write([shown("u0"), shown("u1", "p1"), shown("u2")])
    record_erasures(state, [("p0", hash_id("u0"), 1.8e9), ("p1", None, 1.8e9)])
    SavedState(Settings(state=str(state)), file).refresh()
    file.write([shown("u0"), shown("u3", "p1", at=1.9e9)])
    assert viewers_in(file.path) == [("p0", "u2"), ("p1", "u3")]
