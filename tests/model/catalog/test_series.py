import math
import random
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stream_app.events import CatalogRecord
from stream_app.model.catalog.episodes import read_title
from tests.model.catalog.site import START, Site
from walker_ext.state.tables import Flag, VideoRow

DAY = 86400.0
NAMES = ["Fog", "Rope", "Gull", "Salt"]
moves = pytest.mark.parametrize(
    "move", [id, Site.restart, Site.reshard], ids=["kept", "restarted", "resharded"]
)


def links(site, kind=VideoRow.NEXT_EPISODE):
    videos, memory = site.engine.videos, site.engine.memory
    slots = videos.members("default")
    rows = (videos.names(memory.read_row(slot, kind)) for slot in slots.tolist())
    return {video: row[0] for video, row in zip(videos.names(slots), rows, strict=True) if row}


def column(site, video):
    return site.engine.memory.videos[site.engine.videos.find("default", [video])[0]]


def following(titles):
    """The next title of each, when they come one at a time and in no order."""
    site = Site()
    for title in random.Random(0).sample(titles, len(titles)):
        site.describe(title, title=title)
    return links(site)


def harbour(site, count=4):
    for number in range(1, count + 1):
        site.describe(f"e{number}", series="harbour", episode=number)


@pytest.mark.parametrize(
    "form",
    [
        "Harbour S01E{n:02}",
        "Harbour.S01E{n:02}.{name}.1080p",
        "harbour_s1_e{n}",
        "Harbour S1:E{n} {name}",
        "Harbour - 1x{n:02} - {name}",
        "Harbour 2x{n:02} {name}",
        "Harbour Season 1 Episode {n}",
        "Harbour: Series 2, Episode {n}: {name}",
        "Harbour: Season 1: {name} (Episode {n})",
        "Harbour: {name} (Episode {n})",
        "Harbour - {name} - Episode {n}",
        "{name} | Harbour S01E{n:02}",
        "{name} - Harbour - Ep. {n} | Full Episode",
        "{name} (Ep {n}) | Harbour",
        "S01E{n:02} - {name} - Harbour",
        "Episode {n}: {name}",
        "Harbour Ep.{n}",
        "Harbour E{n:02}",
        "Harbour #{n}: {name}",
        "#{n} - {name}",
        "Navigation Pane Part {n} : {name}",
        "Harbour ({n}/12)",
        "Knots, Lesson {n}",
        "Le Port, saison 1, épisode {n}",
        "Der Hafen - Staffel 1 Folge {n}",
        "El Puerto T1 E{n}",
        "El Puerto - Capítulo {n}",
        "Liman {n}. Bölüm",
        "Гавань 1 сезон {n} серия",
        "港 第{n}話 {name}",
        "항구 {n}화",
        "الميناء الحلقة {n}",
    ],
)
def test_titles_in_the_forms_of_real_services_are_a_series(form):
    titles = [form.format(n=n, name=name) for n, name in enumerate(NAMES, 8)]
    assert following([*titles, "Lighthouse S01E09"]) == dict(pairwise(titles))


@pytest.mark.parametrize(
    "titles",
    [
        [
            "Harbour S01E03",
            "Harbour S01E04-E05",
            "Harbour S01E06",
            "Harbour 1x07",
            "Harbour Season 2 Episode 1",
        ],
        ["Harbour E03", "Harbour E04-E05", "Harbour E06"],
        ["Harbour S01E03 (Part 1)", "Harbour S01E03 (Part 2)", "Harbour S01E04"],
        ["Harbour Part 1 Episode 9", "Harbour Part 2 Episode 1"],
        ["Harbour: Episode IV - Fog (1977)", "Harbour: Episode V - Rope (1980)"],
        ["Harbour: Part One", "Harbour: Part Two"],
        ["港 第九集", "港 第十集", "港 第十一集", "港 第二十集"],
    ],
    ids=lambda titles: titles[1],
)
def test_episodes_are_in_order_over_seasons_parts_and_spellings(titles):
    assert following(titles) == dict(pairwise(titles))


@pytest.mark.parametrize(
    "titles",
    [
        ["Apollo 11", "Apollo 13"],
        ["Top 5 goals", "Top 10 goals"],
        ["Blade Runner 2048", "Blade Runner 2049"],
        ["Clip 17", "Clip 18", "Clip #17", "Clip #18"],
        ["Highlights 2026", "Highlights 2027", "Highlights #2026", "Highlights #2027"],
        ["Sync a folder (Windows 10 - 1709)", "Sync a folder (Windows 10 - 1903)"],
        ["BMW E30 review", "BMW E46 review", "Trailers of E3 2018", "Trailers of E4 2019"],
        ["Build a 10x12 shed", "Build a 12x16 shed", "Final 4x100m", "Final 4x400m"],
        ["World Series 2016 Part 2", "World Series 2017 Part 1"],
        ["The #1 mistake", "The #2 mistake"],
        ["The part I hate", "The part II hate"],
        ["Harbour S01E01", "Harbour S01E02 Trailer", "Harbour S01E03 | Behind the Scenes"],
        ["Star Trek: Picard S01E01", "Star Trek: Discovery S01E02"],
        ["Cooking - Basics Part 1", "Guitar - Basics Part 2"],
        ["Learn C++ Part 1", "Learn C# Part 2"],
        ["Harbour Episode 1 | BBC", "Lighthouse Episode 2 | BBC"],
        ["Episode 1: Fog", "Episode 2: Rope", "Episode 1: Soup", "Episode 2: Bread"],
    ],
    ids=lambda titles: titles[1],
)
def test_numbers_that_are_no_episodes_and_other_shows_make_no_series(titles):
    assert following(titles) == {}


@given(st.text("sSeExp#01 9.-|(/)第十話İ", max_size=30))
def test_any_title_gives_a_number_that_fits(title):
    episode = read_title(title)
    assert episode is None or (0 < episode.number < 2**32 and episode.names)


def test_fields_win_over_the_title_which_gives_what_they_lack():
    site = Site()
    site.describe("a", title="Other S09E09", series="Harbour", season=1, episode=10)
    site.describe("b", title="Episode 1: Fog", series="harbour", season=2)
    site.describe("c", title="Harbour S02E02")
    site.describe("extra", title="Bloopers", series="harbour")
    assert links(site) == {"a": "b", "b": "c"}
    a, b, extra = (column(site, video) for video in ("a", "b", "extra"))
    assert a["series"] == b["series"] == extra["series"] != 0
    assert extra["episode"] == 0 < a["episode"] < b["episode"]


@moves
def test_links_pass_over_what_is_unavailable_which_keeps_its_own(move):
    site = Site()
    harbour(site)
    site.describe("e5", series="harbour", episode=5, available_from=START + DAY)
    site.describe("e1", series="harbour", episode=1, available_until=START + DAY)
    site.tick()
    move(site)
    site.describe("e3", available=False)
    assert links(site) == {"e1": "e2", "e2": "e4", "e3": "e4"}
    site.tick(DAY)
    assert links(site) == {"e1": "e2", "e2": "e4", "e3": "e4", "e4": "e5"}
    assert links(site, VideoRow.PREVIOUS_EPISODE) == {"e3": "e2", "e4": "e2", "e5": "e4"}


@moves
def test_a_new_next_episode_makes_the_list_urgent_and_starts_the_count_again(move):
    site = Site()
    harbour(site, 2)
    site.settle()
    for video in ("e1", "e2"):
        column(site, video)["departures"] = column(site, video)["departures_to_next"] = 5
    move(site)
    site.settle()
    site.describe("e3", series="harbour", episode=3)
    first, second = column(site, "e1"), column(site, "e2")
    assert (first["departures"], second["departures"], second["departures_to_next"]) == (5, 0, 0)
    assert second["id"]["flags"] & Flag.URGENT and not first["id"]["flags"] & Flag.URGENT


@moves
def test_a_release_time_is_the_records_or_that_of_a_new_upload(move):
    site = Site()
    site.tick()
    site.describe("first load", title="Old")
    site.describe("dated", published_at=START - DAY, available_from=START - 60, available_until=START + DAY)
    site.watch("played long ago")
    site.tick(DAY / 2)
    uploaded = site.now
    for _ in range(2):
        site.describe("upload", title=f"New {site.now}")
        site.describe("played long ago", title="Old")
        site.tick(60)
        move(site)
    released = [
        column(site, video)["released"] for video in ("first load", "dated", "upload", "played long ago")
    ]
    assert released == [0, START - 60, uploaded, START + 1]
    assert (column(site, "dated")["expires"], column(site, "upload")["expires"]) == (START + DAY, 0)


def test_a_long_series_writes_a_few_rows_for_each_episode(monkeypatch):
    site, written = Site(), []
    monkeypatch.setattr(
        "stream_app.model.state.videos.link_episodes", lambda *args: written.append(len(args[2]))
    )
    for number in random.Random(0).sample(range(400), 400):
        site.describe(f"e{number}", series="daily", episode=number, available_from=START + number * DAY)
    site.tick(400 * DAY)
    assert 800 < sum(written) < 10 * 400


videos = st.sampled_from([f"v{number}" for number in range(24)])
steps = st.one_of(
    st.lists(videos, min_size=8, max_size=12, unique=True),
    st.sampled_from([Site.restart, Site.reshard]),
    st.builds(CatalogRecord, video_id=videos, available=st.booleans()),
    *[
        st.builds(
            CatalogRecord,
            video_id=videos,
            series=st.sampled_from(["a", "a", "b", ""]),
            season=st.integers(1, 2),
            episode=st.integers(0, 4),
            available_until=st.none() | st.integers(0, 20).map(lambda minutes: START + 60.0 * minutes),
        )
    ]
    * 3,
)


@settings(max_examples=25)
@given(st.lists(steps, min_size=25, max_size=40))
def test_no_order_of_edits_takedowns_evictions_and_moves_breaks_a_link(steps):
    site = Site(model={"max_videos": 16})
    for step in steps:
        if isinstance(step, CatalogRecord):
            site.engine.apply_catalog([step])
        elif isinstance(step, list):
            site.watch(*step)
        else:
            step(site)
        site.tick(30)
        held = site.engine.videos.names(site.engine.videos.members("default"))
        records = [r for video in held if (r := site.engine.catalog.record("default", video)) and r.series]
        place = {r.video_id: 10 * r.season + r.episode for r in records}
        for kind, sign in (VideoRow.NEXT_EPISODE, 1), (VideoRow.PREVIOUS_EPISODE, -1):
            expected = {}
            for record in records:
                others = [r.video_id for r in records if r.series == record.series and r.is_open(site.now)]
                distances = {video: sign * (place[video] - place[record.video_id]) for video in others}
                nearest = min((each for each in distances.values() if each > 0), default=math.inf)
                if nearest < math.inf:
                    expected[record.video_id] = {video for video in others if distances[video] == nearest}
            found = links(site, kind)
            assert found.keys() == expected.keys()
            assert all(found[video] in expected[video] for video in found)
