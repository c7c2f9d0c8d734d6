from datetime import UTC, datetime, timedelta, timezone

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stream_app.model.viewers.hashed import PackedIds
from walker_ext.text.columns import (
    END,
    below,
    fill_in,
    gather,
    integers,
    iso_seconds,
    keys_holding,
    larger,
    plain_ids,
    plain_numbers,
)

ZONES = [None, UTC, timezone(timedelta(hours=-9, minutes=-30))]
IDS = st.lists(st.text(max_size=8) | st.text("\0ÿa"), max_size=12)


class Pair(msgspec.Struct):
    left: object = None
    right: object = None


@given(st.lists(st.integers(-(2**63), 2**64 - 1)))
def test_integers_keep_their_bits(cells):
    assert integers(int, iter(cells), len(cells)).view(np.uint64).tolist() == [cell % 2**64 for cell in cells]


def test_integers_pass_on_what_goes_wrong():
    with pytest.raises(TypeError):
        integers(str, [1], 1)
    with pytest.raises(KeyError):
        integers({}.__getitem__, ["absent"], 1)
    with pytest.raises(StopIteration):
        integers(int, [1], 2)


@given(st.lists(st.floats(allow_nan=False) | st.integers(-(10**30), 10**30)))
def test_plain_numbers_are_what_float_gives(cells):
    assert plain_numbers(cells, ...).tolist() == list(map(float, cells))


@pytest.mark.parametrize("cell", [True, b"1", np.float32(1)])
def test_one_other_cell_makes_numbers_not_plain(cell):
    assert plain_numbers([1, 2.5, cell], ...) is None


@settings(max_examples=300)
@given(st.text("019._e+- \t\0infa\uff11", max_size=5) | st.floats().map(str))
def test_text_is_read_or_refused_as_by_float(cell):
    try:
        expected = float(cell)
    except ValueError:
        with pytest.raises(ValueError):
            plain_numbers([cell], ...)
    else:
        np.testing.assert_equal(plain_numbers([cell], ...), [expected])


def test_a_number_that_is_not_there_is_nan():
    assert np.isnan(plain_numbers([None, 1, ...], ...)).tolist() == [True, False, True]


@pytest.mark.parametrize(
    ("step", "having", "lacking"),
    [(Pair.left, Pair(left=0), Pair(left=...)), (1, [5, 0], [5]), ("a", {"a": 0}, {"b": 0})],
)
def test_a_step_gives_a_column_only_if_some_cell_has_it(step, having, lacking):
    assert below([lacking, having, None, ..., "other"], step, ..., str.upper) == [..., 0, ..., ..., "OTHER"]
    assert below([lacking, None, "other"], step, ..., lambda cell: ...) is None


@pytest.mark.parametrize("step", [-1, 1.0, dict.get, complex.real])
def test_only_a_key_an_index_or_a_slot_is_a_step(step):
    with pytest.raises(TypeError):
        below([], step, ..., repr)


@given(st.lists(st.text("a\0é", max_size=4) | st.sampled_from([None, ..., 7]), max_size=4))
def test_plain_ids_are_short_ascii(cells):
    given_cells, ids = list(cells), ["" if cell in (None, ...) else cell for cell in cells]
    is_plain = all(one in ("", "a", "aa", "aaa") for one in ids)
    assert plain_ids(cells, ..., 3) == plain_ids(tuple(cells), ..., 3) == (ids if is_plain else None)
    assert cells == given_cells


@given(st.lists(st.datetimes(datetime(1800, 1, 1), datetime(2200, 1, 1), timezones=st.sampled_from(ZONES))))
def test_iso_times_are_what_datetime_gives(moments):
    expected = [moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() for moment in moments]
    assert iso_seconds([moment.isoformat() for moment in moments], 64).tolist() == expected


@pytest.mark.parametrize("cell", [None, 7, "20240131", "18:05", "2024-01-31T18:05:00." + "0" * 50])
def test_one_other_cell_makes_times_not_iso(cell):
    assert iso_seconds(["2024-01-31T18:05Z", cell], 64) is None


def test_only_blank_cells_are_filled_in():
    assert fill_in((None, "", ..., 0, "a"), "vwxyz", ...) == ["v", "w", "x", 0, "a"]


@given(st.lists(st.text("[{a", max_size=80).map(str.encode)))
def test_larger_values_are_those_with_more_bytes_or_brackets(values):
    expected = [row for row, one in enumerate(values) if len(one) > 60 or len(one) - one.count(b"a") > 9]
    assert larger(values, 60, 9) == expected


@given(st.lists(st.dictionaries(st.text("uUbl", max_size=40), st.text("ubl", max_size=4), max_size=3)))
def test_keys_are_found_by_three_letters(objects):
    expected = {}
    for row, key in ((row, key) for row, one in enumerate(objects) for key in one if "ubl" in key.lower()):
        expected.setdefault(key.encode(), []).append(row)
    assert keys_holding(list(map(msgspec.json.encode, objects)), b"ubl", range(len(objects))) == expected


@pytest.mark.parametrize("start", [-1, 2, 4])
def test_gather_stays_within_the_text(start):
    with pytest.raises(IndexError):
        gather(b"a" + END + b"bc", np.array([start]))


@given(st.lists(IDS, min_size=1, max_size=3), st.randoms())
def test_packed_ids_are_selected_joined_and_sent_as_lists_would_be(lists, random):
    chosen = [np.array(random.sample(range(len(ids)), len(ids) // 2), np.intp) for ids in lists]
    packed = [PackedIds.of([each.encode() for each in ids]) for ids in lists]
    joined = PackedIds.join([ids[rows] for ids, rows in zip(packed, chosen, strict=True)])
    expected = [ids[row] for ids, rows in zip(lists, chosen, strict=True) for row in rows]
    assert joined.decode() == PackedIds.read(joined.text).decode() == expected
    assert joined[1:].decode() == expected[1:]
