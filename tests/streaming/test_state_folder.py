"""A worker whose state folder is old, emptied or full."""

import resource
import shutil
from contextlib import suppress

from stream_app import Recommender
from stream_app.storage import holds_model, kept_versions
from tests.storage.golden import make
from tests.storage.test_golden import unpack
from tests.streaming.harness import audience, differences, published, unbroken, wait_for


def test_a_worker_goes_on_from_two_shards_in_format_1_and_keeps_them(make_service):
    service = make_service(worker={"shards": 2}, snapshots={"keep": 2}, **make.SETTINGS)
    unpack("two-shards", service.folder)
    before = Recommender.load(service.state)
    for part in range(2):
        for publisher in make.PUBLISHERS:
            service.send(make.plays(publisher, 100, make.END + 1 + 1000 * part, seed=part))
        model = service.run_until_idle()
    for publisher in make.PUBLISHERS:
        assert model.stats(publisher).events == before.stats(publisher).events + 200
    assert service.lists() == published(model)
    assert model.published("courses") == before.published("courses")  # it is frozen
    assert make.TAKEN_DOWN not in model.videos("news")
    assert sorted(each.shard for each in kept_versions(service.state) if each.format == 1) == [0, 1]


def test_a_quiet_worker_saves_again_from_memory_when_its_folder_is_emptied(service):
    events = audience(2000, videos=30)
    service.send(events[:1000])
    service.run_until_idle()
    worker = service.start()
    worker.wait_until_it_says("caught up")
    service.state.rename(service.folder / "gone")  # at one instant, so that the test does not race the worker
    shutil.rmtree(service.folder / "gone")
    wait_for(lambda: holds_model(service.state))
    assert Recommender.load(service.state).stats().events == 1000
    service.send(events[1000:])
    wait_for(lambda: worker.metrics()["cowatch_events_total"] >= 1000)
    assert worker.metrics()["cowatch_events_total"] == 1000  # none was read again
    worker.stop()
    assert "taken over" not in worker.log
    assert not differences(Recommender.load(service.state), unbroken(service.settings(), events))


def test_a_worker_restarts_on_a_full_disk_and_saves_when_there_is_room(service):
    events, limits = audience(2000, videos=30), resource.getrlimit(resource.RLIMIT_FSIZE)
    service.send(events[:1000])
    service.run_until_idle()
    service.send(events[1000:])

    resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))  # which the worker inherits
    try:
        worker = service.start(snapshots={"interval": 0.2})
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    wait_for(lambda: failures(worker))
    assert Recommender.load(service.state).stats().events == 1000
    wait_for(lambda: worker.metrics()["cowatch_events_total"] == 1000)
    resource.prlimit(worker.child.pid, resource.RLIMIT_FSIZE, limits)
    service.wait_until_saved()
    assert not differences(Recommender.load(service.state), unbroken(service.settings(), events))


def failures(worker):
    """Its log is a file too, so only HTTP can tell."""
    assert worker.child.poll() is None
    with suppress(OSError):  # it is still starting
        return worker.metrics()["cowatch_snapshot_failures_total"]
