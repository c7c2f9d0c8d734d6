import os
import resource
import shutil
import signal
import socket
import stat
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, contextmanager

import pytest

from stream_app import CowatchError, Recommender
from stream_app.engine import Engine
from stream_app.model import hash_ids
from stream_app.settings import Settings, SnapshotSettings
from stream_app.storage import (
    FencedError,
    LockedError,
    Store,
    _format,
    _reading,
    describe_shards,
    kept_versions,
    load_shards,
    record_erasures,
    shard_count,
    take_over,
)


def save_in_child(store, engine, position):
    return store.begin_save(engine, position).wait()


both_ways = pytest.mark.parametrize("save", [Store.save, save_in_child])


def kept(folder):
    return [snapshot.version for snapshot in kept_versions(folder)]


def temporaries(folder):
    return list(folder.rglob("*.tmp"))


@contextmanager
def full_disk(room=1024):
    """The kernel refuses to let any file of this process, or of a child, pass so many bytes."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@both_ways
def test_a_saved_engine_comes_back_with_its_position(folder, engine, save):
    with Store(folder).lock() as store:
        assert store.load() is None
        snapshot = save(store, engine, {"offsets": [3, 2**62]})
    loaded, position = Store(folder).load()
    assert (loaded.version, position) == ("1", {"offsets": [3, 2**62]})
    assert loaded.stats() == engine.stats()
    assert Recommender(loaded).published()["a"] == Recommender(engine).published()["a"] == ["b", "c"]
    assert kept_versions(folder) == [snapshot]


@pytest.mark.parametrize("is_small", [True, False])
def test_a_snapshot_holds_the_moment_at_which_it_began(folder, engine, watch, monkeypatch, is_small):
    if not is_small:  # so that the child gets no head start
        monkeypatch.setattr("stream_app.storage._store.SMALL_BYTES", 0)
    with Store(folder).lock() as store:
        saving = store.begin_save(engine, {})
        watch(engine, "xyz")
        assert kept(folder) == []
        assert saving.wait().stats["events"] == 6
    assert sorted(Recommender.load(folder).videos()) == ["a", "b", "c"]


@both_ways
def test_lists_name_the_snapshot_that_will_hold_them(folder, engine, watch, save):
    with Store(folder).lock() as store:
        store.stamp(engine)
        for videos in ("de", "fg"):
            named = watch(engine, videos).version
            assert save(store, engine, {}).version == named != engine.version
            assert videos[0] in Recommender.load(folder, named).published()


def test_versions_never_repeat_after_a_crash_a_rollback_or_a_lost_ledger(folder, engine):
    with Store(folder).lock() as store:
        used = [store.save(engine, {}).version, store.save(engine, {}).version, engine.version]
    backed_up = (folder / "ledger.json").read_bytes()
    for version, ledger in [(None, None), ("1", None), (None, b"\xff{"), (None, backed_up)]:
        if ledger:
            (folder / "ledger.json").write_bytes(ledger)
        with Store(folder).lock() as store:
            engine, _ = store.load(version=version)
            used += [store.save(engine, {}).version, engine.version]
    assert used == sorted(set(used), key=int)


def test_old_versions_are_pruned(folder, engine):
    with Store(folder, settings=SnapshotSettings(keep=3)).lock() as store:
        for _ in range(6):
            store.save(engine, {})
    assert kept(folder) == ["1", "5", "6"]
    with pytest.raises(CowatchError, match="version 2 is not kept"):
        load_shards(folder, "2")


@pytest.mark.parametrize("offset", [0, 100, -1], ids=["preamble", "arrays", "index"])
def test_a_damaged_snapshot_falls_back_and_says_so(folder, engine, watch, damage, caplog, offset):
    with Store(folder, settings=SnapshotSettings(keep=2)).lock() as store:
        store.save(engine, {"at": 1})
        store.save(watch(engine), {"at": 2})
        damage("2", offset)
        engine, position = store.load()
        assert (engine.events, position) == (6, {"at": 1})
        assert "2.snapshot is damaged" in caplog.text and "falling back to version 1" in caplog.text
        with pytest.raises(CowatchError, match="damaged"):
            load_shards(folder, "2")
        newest = store.save(engine, {}).version
    assert sorted(path.stem for path in folder.rglob("*.snapshot")) == ["1", newest]


def test_a_listing_names_a_damaged_index_once_however_often_it_is_polled(folder, engine, damage, caplog):
    with Store(folder).lock() as store:
        store.save(engine, {})
        damage(store.save(engine, {}).version, -1)
    assert kept(folder) == kept(folder) == ["1"]
    assert caplog.text.count("2.snapshot is damaged") == 1


def test_with_every_snapshot_damaged_there_is_never_a_fresh_start(folder, engine, damage):
    with Store(folder).lock() as store:
        for _ in range(2):
            damage(store.save(engine, {}).version)
    for _ in range(2):
        with Store(folder).lock() as store, pytest.raises(CowatchError, match="no good snapshot is left"):
            store.load()


def test_a_newer_format_is_refused_with_no_fallback(folder, engine, monkeypatch):
    with Store(folder).lock() as store:
        store.save(engine, {})
        with monkeypatch.context() as later_release:
            later_release.setattr(_format, "FORMAT", 3)
            store.save(engine, {})
    with pytest.raises(CowatchError, match=r"format 3.*upgrade cowatch"):
        Store(folder).load()


@both_ways
def test_a_full_disk_keeps_the_last_good_snapshot(folder, engine, watch, save):
    with Store(folder).lock() as store:
        store.save(engine, {})
        with pytest.raises(CowatchError, match=r"version 2 was not saved.*File too large"), full_disk():
            save(store, watch(engine), {})
        assert (kept(folder), temporaries(folder), load_shards(folder)[0].events) == (["1"], [], 6)
        assert save(store, engine, {}).stats["events"] == 12


def test_a_writer_starts_on_a_full_disk_and_saves_once_there_is_room(folder, engine, watch):
    with Store(folder).lock() as store:
        store.save(engine, {})
    with ExitStack() as stack:
        with full_disk(room=0):
            store = stack.enter_context(Store(folder).lock())
            engine, _ = store.load()
            assert (engine.events, engine.version) == (6, "3")
            with pytest.raises(LockedError), Store(folder).lock():
                pass
            with pytest.raises(CowatchError, match=r"no snapshot was saved.*File too large"):
                store.save(watch(engine), {})
        assert store.save(engine, {}).version == "3"
    assert (kept(folder), load_shards(folder)[0].events) == (["1", "3"], 12)


def test_a_writer_that_started_on_a_full_disk_is_fenced_like_any_other(folder, engine):
    with Store(folder).lock() as store:
        store.save(engine, {})
    with ExitStack() as stack:
        with full_disk(room=0):
            stale = stack.enter_context(Store(folder).lock())
        next(folder.rglob("lock")).unlink()
        with Store(folder).lock():
            pass
        with pytest.raises(FencedError):
            stale.save(engine, {})


@pytest.mark.parametrize(
    "deleted", ["state", "state/*", "state/layout-*", "state/*/shard-1-*", "**/*.snapshot"]
)
def test_writers_save_again_after_their_files_are_deleted(folder, engine, deleted):
    with take_over(folder) as whole:
        whole.replace([(engine, {})] * 2)
    with Store(folder, 0).lock() as first, Store(folder, 1).lock() as second:
        before = max(int(store.save(engine, {}).version) for store in (first, second))
        assert not second.has_lost_snapshot()
        for path in list(folder.parent.glob(deleted)):
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        assert second.has_lost_snapshot()
        after = [int(store.save(engine, {"by": "memory"}).version) for store in (second, first)]
        assert before < after[0] < after[1]
        for shard in range(2):
            with pytest.raises(LockedError), Store(folder, shard).lock():
                pass
    assert [snapshot.position for snapshot in describe_shards(folder)] == [{"by": "memory"}] * 2


def test_a_writer_does_not_save_over_one_that_took_the_emptied_folder(folder, engine):
    with Store(folder).lock() as stale:
        shutil.rmtree(folder)
        with Store(folder).lock() as store:
            store.save(engine, {"by": "new"})
        with pytest.raises(FencedError):
            stale.save(engine, {})


def test_a_killed_child_commits_nothing(folder, engine, monkeypatch):
    monkeypatch.setattr(Engine, "state", lambda _: os.kill(os.getpid(), signal.SIGKILL))
    with Store(folder).lock() as store, pytest.raises(CowatchError, match="SIGKILL"):
        save_in_child(store, engine, {})
    assert (kept(folder), temporaries(folder)) == ([], [])


def test_the_child_holds_none_of_its_parents_sockets(folder, engine, monkeypatch):
    with socket.socket() as inherited, Store(folder).lock() as store:
        monkeypatch.setattr(Engine, "state", lambda _: inherited.getsockname())
        with pytest.raises(CowatchError, match="Bad file descriptor"):
            save_in_child(store, engine, {})


ORPHAN = """
import os, sys
from pathlib import Path
from stream_app.engine import Engine
from stream_app.storage import Store

with Store(Path(sys.argv[1])).lock() as store:
    engine, _ = store.load()
    state = Engine.state
    Engine.state = lambda self: (sys.stdin.read(), state(self))[1]
    saving = store.begin_save(engine, {"by": "the orphan"})
    os.kill(os.getpid(), 9)
"""


def test_the_orphan_of_a_killed_writer_holds_no_lock_and_commits_nothing(folder, engine):
    with Store(folder).lock() as store:
        store.save(engine, {"by": "the first"})
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", ORPHAN, folder], **pipes) as writer:
        assert writer.wait() == -signal.SIGKILL
        assert len(temporaries(folder)) == 1
        with Store(folder).lock() as store:
            writer.communicate()  # lets the orphan write, and waits for its end
            assert store.load()[1] == {"by": "the first"}
    assert temporaries(folder) == []


def test_two_writers_cannot_share_a_shard(folder):
    with Store(folder, shards=2).lock(), Store(folder, 1).lock():
        with pytest.raises(LockedError, match="another process is writing"), Store(folder).lock():
            pass
        with pytest.raises(LockedError), take_over(folder):
            pass
    with Store(folder).lock():
        pass


def test_a_writer_that_lost_its_lock_is_fenced(folder, engine):
    with Store(folder).lock() as stale:
        saving = stale.begin_save(engine, {"by": "stale"})
        next(folder.rglob("lock")).unlink()  # as when a network file system drops it
        with Store(folder).lock() as store:
            store.save(engine, {"by": "new"})
        for write in (saving.wait, lambda: stale.save(engine, {})):
            with pytest.raises(FencedError):
                write()
    assert [snapshot.position for snapshot in kept_versions(folder)] == [{"by": "new"}]


def test_everything_is_private_whatever_the_umask(folder, engine):
    umask = os.umask(0)
    try:
        with take_over(folder) as whole:
            whole.replace([(engine, {})])
        with Store(folder).lock() as store:
            save_in_child(store, engine, {})
        record_erasures(folder, [("gone", None, 0.0)])
    finally:
        os.umask(umask)
    assert {stat.S_IMODE(path.stat().st_mode) for path in (folder, *folder.rglob("*"))} == {0o600, 0o700}


def test_no_kept_version_brings_back_what_was_erased(folder, engine, watch):
    with Store(folder).lock() as store:
        store.save(watch(engine, publisher="gone"), {})
        assert Recommender.load(folder).history("viewer-0-0") == ["a", "b", "c"]
        for _ in range(2):
            record_erasures(
                folder, [("gone", None, time.time()), ("default", int(hash_ids(["viewer-0-0"])[0]), 2e9)]
            )
        model = Recommender.load(folder, "1")
        assert (model.publishers(), model.history("viewer-0-0")) == (["default"], [])
        assert model.history("viewer-0-1") == ["a", "b", "c"]
    (folder / "erasures.json").write_text("[[")
    with pytest.raises(CowatchError, match=r"erasures\.json is damaged"):
        load_shards(folder)


def test_a_model_is_not_overwritten_unasked(folder, engine, watch):
    with take_over(folder) as whole:
        whole.replace([(engine, {})])
    with pytest.raises(CowatchError, match="already holds a model"), take_over(folder):
        pass
    with take_over(folder, overwrite=True) as whole:
        whole.replace([(watch(engine), {})])
    assert (kept(folder), load_shards(folder)[0].events) == (["2"], 12)


def test_shards_are_replaced_all_at_once_or_not_at_all(folder, engine, watch):
    shards = [(watch(Engine(Settings()), publisher=name), {"of": name}) for name in "pq"]

    def failing():
        yield shards[0]
        raise KeyboardInterrupt

    with Store(folder).lock() as store:
        store.save(engine, {})
    with take_over(folder, overwrite=True) as whole:
        with pytest.raises(KeyboardInterrupt):
            whole.replace(failing())
        assert (Recommender.load(folder).publishers(), temporaries(folder)) == (["default"], [])
        whole.replace(shards)
        with pytest.raises(FencedError):
            whole.stores[0].save(engine, {})
    assert (shard_count(folder), Store(folder, 1).load()[1]) == (2, {"of": "q"})
    assert len(list(folder.rglob("*.snapshot"))) == 2
    with pytest.raises(CowatchError, match=r"holds 2 shard.*not 3.*reshard"), Store(folder, shards=3).lock():
        pass
    shutil.rmtree(next(folder.rglob("shard-0-of-2")))
    with pytest.raises(CowatchError, match="shard-0-of-2 is missing"):
        load_shards(folder)


def test_a_version_brings_the_other_shards_as_they_then_stood(folder, engine):
    with Store(folder, 0, shards=2).lock() as first, Store(folder, 1).lock() as second:
        saved = [store.save(engine, {}).version for store in (first, second, first, second, first)]
    assert [snapshot.version for snapshot in describe_shards(folder, saved[2])] == [saved[2], saved[1]]
    assert [snapshot.version for snapshot in describe_shards(folder)] == [saved[4], saved[3]]


def test_readers_work_while_a_writer_prunes_and_reshards(folder, engine):
    def write():
        for count in (1, 2) * 5:
            with take_over(folder, overwrite=True) as whole:
                whole.replace([(engine, {"of": count})] * count)
            with Store(folder, settings=SnapshotSettings(keep=2)).lock() as store:
                for _ in range(4):
                    store.save(engine, {"of": count})

    with Store(folder).lock() as store:
        store.save(engine, {"of": 1})
    writer, seen = threading.Thread(target=write), set()
    writer.start()
    try:
        while writer.is_alive():
            shards = describe_shards(folder)
            assert [snapshot.position for snapshot in shards] == [{"of": len(shards)}] * len(shards)
            assert kept_versions(folder)
            seen.add(shards[0].version)
    finally:
        writer.join()
    assert len(seen) > 1


@pytest.mark.parametrize("change", ["prune", "reshard"])
def test_a_listing_of_versions_follows_a_writer(folder, engine, monkeypatch, change):
    with Store(folder).lock() as store:
        store.save(engine, {"by": "old"})
    listing = _reading.snapshot_files

    def list_and_replace(shard):
        monkeypatch.undo()
        files = listing(shard)
        with take_over(folder, overwrite=True) as whole:
            if change == "reshard":
                whole.replace([(engine, {"by": "new"})])
            else:
                whole.stores[0].save(engine, {"by": "new"})
                files[1].unlink(missing_ok=True)
        return files

    monkeypatch.setattr(_reading, "snapshot_files", list_and_replace)
    assert [snapshot.position for snapshot in kept_versions(folder)] == [{"by": "new"}]


def test_a_snapshot_that_is_pruned_while_it_loads_still_loads(folder, engine, monkeypatch):
    with Store(folder).lock() as store:
        store.save(engine, {})
    restore = Engine.restore
    monkeypatch.setattr(Engine, "restore", lambda *given: (shutil.rmtree(folder), restore(*given))[1])
    assert load_shards(folder)[0].events == 6


def test_a_folder_that_is_no_state_gets_a_clear_line(tmp_path):
    (file := tmp_path / "file").touch()
    for path in (tmp_path, tmp_path / "nowhere", file):
        with pytest.raises(CowatchError, match=r"holds no saved model|Not a directory"):
            load_shards(path)
    with pytest.raises(CowatchError, match="cannot write the state"), Store(file).lock():
        pass
