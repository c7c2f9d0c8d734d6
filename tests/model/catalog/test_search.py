from itertools import islice

import pytest

from stream_app.model.catalog import TitleBlock, find_titles
from stream_app.model.catalog.text import fold_lines, numbering_of


def found(text, titles):
    return [titles[position] for position in find_titles(text, TitleBlock(titles))]


def test_better_matches_come_first_and_shorter_titles_among_equals():
    best_first = [
        "Star Wars",
        "Star Wars: Rebels",
        "Star Wars: Episode IV - A New Hope (1977)",
        "Lego Star Wars",
        "Warships of the Stars",
        "Megastar Boxwars",
    ]
    assert found("star wars", ["Star Trek", "", *reversed(best_first)]) == best_first


@pytest.mark.parametrize(
    ("text", "title"),
    [
        ("amelie", "Amélie (2001)"),
        ("AMÉLIE", "Ame\u0301lie"),
        ("strasse", "Die Straße"),
        ("spider man", "Spider-Man"),
        ("spiderman", "Spider-Man"),
        ("schindlers list", "Schindler's List (1993)"),
        ("schindler's list", "Schindler\u2019s List"),
        ("oceans 11", "Ocean\u2019s 11"),
        ("mash", "M*A*S*H"),
        ("10000 bc", "10,000 BC"),
        ("the matrix", "Matrix, The (1999)"),
        ("千尋", "千と千尋の神隠し"),
        ("ｶﾞﾝﾀﾞﾑ", "機動戦士ガンダム"),
        ("ЁЛКИ", "Елки 2"),
        ("दिल", "दिलवाले"),
        ("two lines", "Two\nlines"),
        ("part 3", "Part ٣"),
    ],
)
def test_case_accents_and_punctuation_do_not_matter(text, title):
    assert found(text, ["Dal दाल", title, "Something else"]) == [title]


@pytest.mark.parametrize("text", ["", "  ", ".*", "\n", "%", "\0", "\ud800", "zebra", "one two"])
def test_what_is_in_no_title_finds_nothing(text):
    assert found(text, ["one", "two", ""]) == []


def test_positions_count_through_all_blocks_and_each_is_given_once():
    blocks = [TitleBlock(f"the clip {n}" for n in range(start, start + 1500)) for start in (0, 1500)]
    assert list(islice(find_titles("clip 2000", TitleBlock([]), *blocks), 1)) == [2000]
    assert sorted(find_titles("the", *blocks)) == list(range(3000))


@pytest.mark.parametrize(
    ("first", "second", "numbers"),
    [
        ("Dark S1 E3", "Dark S1 E4", (1, 4)),
        ("Dark S01E09: The Cave", "Dark S01E10: Alpha and Omega", (1, 10)),
        ("進撃の巨人 第3話", "進撃の巨人 第４話", (0, 4)),
        ("3. Knots", "4. Knots", (0, 4)),
        ("News 2027-01-05", "News 2027-01-06", (1, 6)),
    ],
)
def test_titles_that_differ_in_their_numbers_are_one_series(first, second, numbers):
    a, b, other = map(numbering_of, fold_lines([first, second, f"Another {second}"]).splitlines())
    assert a.series == b.series != other.series
    assert (b.season, b.episode) == numbers
