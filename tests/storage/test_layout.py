"""Snapshots of other layouts than today's. Each is made by rewriting one of a model with trained rankers."""

import numpy as np
import pytest
from numpy.lib.recfunctions import repack_fields

from stream_app import CowatchError, Recommender, Settings
from stream_app.engine import Engine
from stream_app.storage import Store, _contents, load_shards
from stream_app.storage._format import SnapshotReader, write_snapshot
from stream_app.storage.layout.description import SnapshotLayout
from stream_app.storage.layout.saved import RowValues, SavedModel
from tests.storage.golden import make

VIDEOS, VIEWERS, PUBLISHERS = "model.videos", "model.viewers", "model.publishers"
FEATURES = ["two_hop", "cosine", "own_plays"]  # the last is only the history ranker's


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    engine = Engine(Settings())
    engine.apply_catalog(make.records())
    for part in range(15):
        engine.apply(make.plays("news", 100, make.START + 1000 * part, seed=part))
        engine.tick(make.START + 1000 * (part + 1))
    with Store(folder := tmp_path_factory.mktemp("original")).lock() as store:
        store.save(engine, {})
    return next(folder.rglob("*.snapshot"))


@pytest.fixture
def rewritten(original, tmp_path_factory):
    """Loads the snapshot after those changes to it."""

    def load(*changes):
        folder = tmp_path_factory.mktemp("rewritten")
        path = folder / original.relative_to(original.parents[2])
        path.parent.mkdir(parents=True)
        with original.open("rb") as source, path.open("wb") as target:
            reader = SnapshotReader(source)
            saved = SavedModel(SnapshotLayout.from_json(reader.meta()["layout"]), reader.meta(), reader)
            for change in changes:
                change(saved)
            saved.rebuild_heap()
            write_snapshot(target, reader.snapshot, saved.meta | {"layout": saved.layout.to_json()}, saved)
        return load_shards(folder)[0]

    return load


@pytest.fixture
def add_migration(monkeypatch):
    return lambda step: monkeypatch.setattr(_contents, "MIGRATIONS", [*_contents.MIGRATIONS, step])


def answers(engine):
    model = Recommender(engine)
    return make.answers(model, "news"), model.records(make.VIDEOS, "news")


def without_features(*, remove):
    """A change that removes the weights of FEATURES, or else sets them to zero."""

    def change(saved):
        for row, network in saved.layout.networks.items():
            count, hidden = len(network.features), network.hidden
            inputs = np.arange(count)
            feature_of = np.r_[inputs.repeat(hidden), [-1] * 2 * hidden, inputs]  # by weight
            gone = np.isin(feature_of, [n for n, name in enumerate(network.features) if name in FEATURES])
            weights = saved.read_rows(PUBLISHERS, row).heads.reshape(3, -1)
            assert weights[:, gone].all(axis=0).mean() > 0.9
            weights = (weights[:, ~gone] if remove else np.where(gone, np.float32(0), weights)).ravel()
            saved.write_rows(PUBLISHERS, row, RowValues(np.array([len(weights)]), weights))
            if remove:
                network.features = [name for name in network.features if name not in FEATURES]

    return change


def with_fields(array, choose):
    def change(saved):
        records = saved.read(array)
        saved.write(array, repack_fields(records[choose(list(records.dtype.names))]))

    return change


def with_record_fields(choose):
    def change(saved):
        saved.layout.record_fields = choose(saved.layout.record_fields)

    return change


def all_but(*unwanted):
    """In reverse order, too."""
    return lambda names: [name for name in reversed(names) if name not in unwanted]


def test_todays_layout_is_loaded_without_a_copy(original):
    with original.open("rb") as file:
        _, arrays = _contents.read_contents(SnapshotReader(file))
        assert not any(array.flags.writeable for array in arrays.values() if array.size)


def test_no_struct_of_two_floats_is_saved_as_a_complex_number(original):
    """Its fields would have no names. `dtype_of` in tables.pyx has to list each such struct."""
    with original.open("rb") as file:
        layout = str(SnapshotReader(file).meta()["layout"])
    assert "'watched', '<f4'" in layout
    assert "<c8" not in layout
    assert "<c16" not in layout


def test_fewer_features_fields_rows_and_arrays_give_the_same_lists(rewritten):
    def fewer_rows(saved):
        saved.drop_row(VIDEOS, "SHOWN_SIMILAR")
        saved.drop_array("model.rates")
        for array in (VIDEOS, PUBLISHERS):
            saved.arrange_rows(array, list(saved.layout.rows[array])[::-1])

    older = rewritten(
        without_features(remove=True),
        fewer_rows,
        with_fields(VIDEOS, all_but("duration", "label")),
        with_fields(PUBLISHERS, all_but("hits")),
        with_fields("catalog.documents", all_but("floor")),
        with_record_fields(all_but("available", "duration")),
    )
    expected = rewritten(without_features(remove=False))
    assert answers(older) == answers(expected) != answers(rewritten())
    assert older.stats("news").hits == 0 < expected.stats("news").hits


def test_flags_are_matched_by_name(rewritten):
    def swap_two_flags(saved):
        numbers, videos = saved.layout.enums["Flag"], saved.read(VIDEOS).copy()
        first, second = numbers["UNAVAILABLE"], numbers["POOLED"]
        numbers["UNAVAILABLE"], numbers["POOLED"] = second, first
        flags = videos["id"]["flags"]
        flags[(flags & first > 0) != (flags & second > 0)] ^= first | second
        saved.write(VIDEOS, videos)

    assert answers(rewritten(swap_two_flags)) == answers(rewritten())


def widen_a_field(saved):
    videos = saved.read(VIDEOS)
    fields = [(name, "f8" if name == "repeats" else videos.dtype[name]) for name in videos.dtype.names]
    saved.write(VIDEOS, videos.astype(fields))


def widen_a_row(saved):
    lengths, heads, tails = saved.read_rows(VIDEOS, "TOP")
    saved.write_rows(VIDEOS, "TOP", RowValues(lengths, heads, tails.astype("f8")))


def narrow_a_row(saved):
    lengths, heads, tails = saved.read_rows(VIDEOS, "TOP")
    saved.write_rows(VIDEOS, "TOP", RowValues(lengths, heads, tails.astype("f4")))


RENAMES = {
    "field": lambda saved, a, b: saved.rename_field(VIDEOS, f"tally.{a or 'views'}", b or "views"),
    "row": lambda saved, a, b: saved.rename_row(VIDEOS, a or "LINKS", b or "LINKS"),
    "array": lambda saved, a, b: saved.rename_array(a or "model.biases", b or "model.biases"),
    "feature": lambda saved, a, b: saved.rename_feature(a or "cosine", b or "cosine"),
    "Flag": lambda saved, a, b: saved.rename_member("Flag", a or "UNAVAILABLE", b or "UNAVAILABLE"),
    "catalogue's field": lambda saved, a, b: saved.rename_record_field(a or "title", b or "title"),
}


@pytest.mark.parametrize("kind", RENAMES)
def test_an_unknown_name_is_refused_until_a_migration_renames_it(rewritten, add_migration, kind):
    expected, rename = answers(rewritten()), RENAMES[kind]
    with pytest.raises(CowatchError, match=f"cannot load .*{kind} former is unknown"):
        rewritten(lambda saved: rename(saved, None, "former"))
    add_migration(lambda saved: rename(saved, "former", None))
    assert answers(rewritten(lambda saved: rename(saved, None, "former"))) == expected


def test_a_row_of_another_type_is_refused_until_a_migration_rewrites_it(rewritten, add_migration):
    expected = answers(rewritten())
    with pytest.raises(CowatchError, match=r"videos\.TOP is float64, not float32"):
        rewritten(widen_a_row)
    add_migration(narrow_a_row)
    assert answers(rewritten(widen_a_row)) == expected


def test_what_a_migration_drops_is_gone_from_memory(rewritten, add_migration):
    def add_extras(saved):
        count = len(saved.read(VIEWERS))
        saved.write_rows(
            VIEWERS, "NOTES", RowValues(np.full(count, 6), np.frombuffer(b"secret" * count, "u1"))
        )
        saved.rename_field(VIDEOS, "label", "former")
        saved.rename_feature("cosine", "former")
        saved.rename_member("Flag", "UNAVAILABLE", "FORMER")

    def drop_extras(saved):
        saved.drop_row(VIEWERS, "NOTES")
        saved.drop_field(VIDEOS, "former")
        saved.drop_feature("former")
        saved.drop_flag("FORMER")

    add_migration(drop_extras)
    model = Recommender(engine := rewritten(add_extras))
    assert make.TAKEN_DOWN in model.videos("news")
    assert model.history("u3", "news") == Recommender(rewritten()).history("u3", "news") != []
    assert b"secret" not in engine.state()[1]["model.heap"].tobytes()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (widen_a_field, r"videos\.repeats is float64, not float32"),
        (lambda saved: saved.layout.constants.update(epoch_seconds=60), "its epoch_seconds is 60"),
        (lambda saved: setattr(saved.layout.networks["LIST_NETWORK"], "hidden", 8), "8 hidden units"),
        (lambda saved: setattr(saved.layout, "migrations", 10_000), "a later release wrote it"),
        (lambda saved: saved.layout.arrays.update({"model.biases": np.dtype("O")}), "no objects"),
    ],
)
def test_what_cannot_be_understood_is_refused(rewritten, change, cause):
    with pytest.raises(CowatchError, match=cause):
        rewritten(change)
