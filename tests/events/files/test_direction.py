import json
import random

import pytest
from click.testing import CliRunner

from stream_app.cli import main


def history(viewer, days=3, each_day=3, first=1):
    return [(viewer, f"e{n}", f"2024-03-{first + n // each_day:02}") for n in range(days * each_day)]


def as_csv(rows):
    return "user,video,date\n" + "".join(",".join(row) + "\n" for row in rows)


def by_viewer(pairs):
    return sorted((tuple(pair)[:2] for pair in pairs), key=lambda pair: pair[0])


A, B, ONE_DAY = history("a"), history("b", first=2), history("c", days=1)
TOGETHER = sorted(A + B + ONE_DAY, key=lambda row: row[2])
ORDERS = {
    "oldest first": TOGETHER,
    "newest first": TOGETHER[::-1],
    "by viewer": A + B + ONE_DAY,
    "by viewer, each newest first": A[::-1] + B[::-1] + ONE_DAY[::-1],
    "one viewer newest first": A + B[::-1] + ONE_DAY,
    "the latest viewer first, each oldest first": B + A + ONE_DAY,
}


@pytest.mark.parametrize("on_disk", [False, True])
@pytest.mark.parametrize("order", ORDERS)
def test_a_day_is_read_in_the_direction_of_its_rows(read, write, monkeypatch, order, on_disk):
    if on_disk:
        monkeypatch.setattr("stream_app.events.files.log.EVENT_BYTES", 2**30)
    assert by_viewer(event.values() for event in read(write(as_csv(ORDERS[order])))) == by_viewer(TOGETHER)


def test_a_long_first_day_follows_what_later_rows_show(read, write):
    rows = history("a", days=2, each_day=15_000)
    assert [event["video_id"] for event in read(write(as_csv(rows[::-1])))] == [row[1] for row in rows]


@pytest.mark.parametrize("grouped", [False, True])
def test_ties_of_a_shuffled_file_keep_its_order(read, write, grouped):
    rows = [row for viewer in range(200) for row in history(f"u{viewer}", each_day=2)]
    random.Random(0).shuffle(rows)
    rows.sort(key=lambda row: grouped and row[0])
    expected = [row[:2] for row in sorted(rows, key=lambda row: row[2])]
    assert [(event["viewer_id"], event["video_id"]) for event in read(write(as_csv(rows)))] == expected


@pytest.mark.parametrize(("rows", "newest_first"), [(A, False), (A[::-1], True)])
def test_inspect_says_which_way_a_file_runs(write, rows, newest_first):
    arguments = ["inspect", str(write(as_csv(rows)))]
    assert json.loads(CliRunner().invoke(main, [*arguments, "--json"]).stdout)["newest_first"] == newest_first
    assert ("newest first" in CliRunner().invoke(main, arguments).stdout) == newest_first
