import numpy as np
import pytest

from stream_app import CowatchError
from stream_app.events import Layout, Names, ReadReport, read_ratings, read_table, to_numbers

EDGES = Layout(
    {"source": Names("from"), "target": Names("to"), "weight": Names()},
    required=("source", "target"),
    order=("source", "target", "weight"),
)


@pytest.mark.parametrize(
    ("content", "header", "first_line"),
    [
        ("a,b\n01,c\n", None, 1),
        ("# a remark\n# From To\na  b\n01\tc\n", None, 3),
        ("To;From\nb;a\nc;01\n", None, 2),
        ("x,y\na,b\n01,c\n", True, 2),
    ],
)
def test_columns_are_found_by_name_or_by_place(write, content, header, first_line):
    (chunk,) = read_table(write(content), EDGES, header=header)
    assert (chunk.get("source"), chunk.get("target"), chunk.get("weight")) == (["a", "01"], ["b", "c"], None)
    assert chunk.where(0).endswith(f"events.csv, line {first_line}")


@pytest.mark.parametrize(
    ("content", "sources", "titles"),
    [
        (",b\nc,d\n", ["", "c"], 0),
        ("a,\nc,d\ne,\n", ["a", "c", "e"], 0),
        ("sep=|\na,1|b\nc,2|d\n", ["a,1", "c,2"], 0),
        ("Links\n,b\nc,d\n", ["", "c"], 1),
        ("Links,\nMarch 2026,\n,\na,b\nc,d\n", ["a", "c"], 2),
    ],
)
def test_with_no_header_a_first_row_is_read_or_is_named_as_a_title(write, content, sources, titles):
    report = ReadReport()
    (chunk,) = read_table(write(content), EDGES, report=report)
    assert chunk.get("source") == sources
    assert sum("skipped as a title" in note for note in report.notes) == titles


def test_without_a_report_a_malformed_row_is_an_error(write):
    with pytest.raises(CowatchError, match="line 4: too many columns"):
        list(read_table(write('a,b\n"c\nd",e\nf,g,h\ni,j\n'), EDGES))


def test_numbers_are_read_unless_they_are_ambiguous():
    cells = ["1,5", "0,125", "1,234.5", "1.234,5", "1 234 567", "5%", 2, "1,234", "", True, None, "x"]
    expected = [1.5, 0.125, 1234.5, 1234.5, 1234567, 0.05, 2, *[np.nan] * 5]
    np.testing.assert_array_equal(to_numbers(cells), expected)


def test_ratings_need_no_time_and_leave_out_what_links_nothing(write, caplog):
    ratings = read_ratings(write("userId,movieId,stars\nb,07,4.5\nnull,7,1\na,7,3\nb,9,good\nb,7,5\n"))
    assert (ratings.viewer_ids, ratings.viewer.tolist()) == (["b", "a"], [0, 1, 0])
    assert (ratings.video_ids, ratings.video.tolist()) == (["07", "7"], [0, 1, 1])
    assert (ratings.rating.tolist(), ratings.timestamp) == ([4.5, 3, 5], None)
    assert "rating is not a number" in caplog.text


def test_plays_are_ratings_without_a_rating(write):
    ratings = read_ratings(write("viewer_id,video_id,timestamp\nu,v,1700000000\n"))
    assert (ratings.rating, ratings.timestamp.tolist()) == (None, [1700000000])


def test_ratings_with_no_header_are_in_the_order_of_movielens(write):
    ratings = read_ratings(write("1::10::5::978300760\n"))
    assert (ratings.video_ids, ratings.rating[0], ratings.timestamp[0]) == (["10"], 5, 978300760)
    with pytest.raises(CowatchError, match="third column is no rating"):
        read_ratings(write("1,10,978300760\n"))
