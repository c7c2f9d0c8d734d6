import csv
import json

import duckdb
import pytest
from click.testing import CliRunner

from stream_app import Recommender
from stream_app.cli import main
from tests.rules.library import NOW, build, ids

FORMULA = '=HYPERLINK("http://example.com","x")'


@pytest.fixture(scope="module")
def state(tmp_path_factory):
    folder, (model, _) = tmp_path_factory.mktemp("state"), build(size=60)
    model.observe(catalog=[{"video_id": "-odd", "title": FORMULA, "tags": ["odd"]}], now=NOW)
    model.save(folder)
    return folder


@pytest.fixture
def run(state, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda command, *arguments: CliRunner().invoke(main, [command, "--state", str(state), *arguments])


def lists_in(path, column):
    if path.suffix == ".jsonl":
        lines = map(json.loads, path.read_text().splitlines())
        return {line[column]: [n["video_id"] for n in line["neighbors"]] for line in lines}
    lists = {}
    for name, rank, video in duckdb.sql(f"SELECT {column}, rank, neighbor_id FROM '{path}'").fetchall():
        lists.setdefault(name.removeprefix("'"), []).append(video.removeprefix("'"))
        assert rank == len(lists[name.removeprefix("'")])
    return lists


@pytest.mark.parametrize("name", ["lists.jsonl", "lists.parquet", "lists.csv"])
def test_every_videos_list_is_written_under_the_rules(run, state, tmp_path, name):
    done = run("export", "-o", name, "-k", "4", "--where", '{"language": "fr"}')
    model = Recommender.load(state)
    assert done.exit_code == 0, done.output
    expected = {video: ids(model.up_next(video, 4, where={"language": "fr"})) for video in model.videos()}
    assert lists_in(tmp_path / name, "video_id") == expected
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_the_snapshots_time_is_said(run):
    saved = run("status").stdout.split()[3]
    assert f"from the snapshot of {saved}: later takedowns" in run("export", "-o", "lists.csv").stderr


def test_viewers_get_their_own_lists_in_order_from_any_number_of_processes(run, state, tmp_path):
    rows = [(f"u{n}", "FR" * (n % 2)) for n in range(2100)]
    text = "".join(f"{viewer};x@example.com;{country}\r\n" for viewer, country in [*rows, rows[0], ("", "")])
    (tmp_path / "viewers.csv").write_text(f"User ID;E-mail;Country\r\n{text}")
    done = run("export", "--viewers", "viewers.csv", "-o", "out.jsonl", "-k", "3", "--processes", "2")
    model = Recommender.load(state)
    assert "have no history" in done.stderr
    expected = [
        (viewer, ids(model.recommend(k=3, viewer=viewer, country=country))) for viewer, country in rows
    ]
    assert list(lists_in(tmp_path / "out.jsonl", "viewer_id").items()) == expected


@pytest.mark.parametrize(
    "above",
    [
        "",
        "sep=;\n",
        "sep=,\nviewer_id\n",
        "Weekly subscribers\n",
        "Weekly subscribers\nMade on 4 March, 2026\nUser ID\n",
        "Subscribers\n\nuser\n",
        "Subscribers\nviewer_id\n",
    ],
)
def test_what_stands_above_the_viewers_is_no_viewer(run, tmp_path, above):
    viewers = ["u1", "u2", "u3", "u4"] if above else ["u1", "user", "id", "u4"]
    (tmp_path / "viewers.csv").write_text(above + "\n".join([*viewers, "# the end"]))
    run("export", "--viewers", "viewers.csv", "-o", "out.jsonl")
    assert list(lists_in(tmp_path / "out.jsonl", "viewer_id")) == viewers


def test_no_cell_of_a_csv_file_is_a_formula_and_parquet_keeps_the_text(run, tmp_path):
    (tmp_path / "viewers.txt").write_text("@home\n")
    for name in "out.csv", "out.parquet":
        run("export", "--viewers", "viewers.txt", "-o", name, "--tag", "odd", "--fields", "title")
    with (tmp_path / "out.csv").open(newline="") as file:
        (row,) = csv.DictReader(file)
    assert (row["viewer_id"], row["neighbor_id"], row["fields.title"]) == ("'@home", "'-odd", f"'{FORMULA}")
    kept = duckdb.sql("""SELECT viewer_id, neighbor_id, "fields.title" FROM 'out.parquet'""").fetchall()
    assert kept == [("@home", "-odd", FORMULA)]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--where", '{"agee": 1}'], "`agee`"),
        (["--where", "age=1"], "must be JSON"),
        (["--viewers", "missing.csv"], "missing.csv"),
        (["--viewers", "out.csv"], "would overwrite"),
        (["--publisher", "other"], "no publisher 'other'"),
        (["-o", "out.xlsx"], "must end in"),
    ],
)
def test_a_failed_export_leaves_the_last_file_as_it_was(run, tmp_path, arguments, cause):
    (tmp_path / "out.csv").write_text("last night")
    done = run("export", "-o", "out.csv", *arguments)
    assert done.exit_code and cause in done.stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["last night"]


@pytest.mark.parametrize(
    ("flags", "method", "first"),
    [
        (["v1"], "recommend", [["v1"]]),
        (["v1", "--up-next"], "up_next", ["v1"]),
        (["v1", "--similar"], "similar", ["v1"]),
        (["--trending"], "trending", []),
    ],
)
def test_recommend_takes_the_same_rules_and_explains_the_same_list(run, state, flags, method, first):
    boost = {"where": {"language": "fr"}, "by": 5}
    rules = {"exclude": ["v2", "v3"], "max_per": {"channel": 1}, "boost": [boost], "fields": ["age"]}
    flags = [*flags, "--viewer", "u1", "--exclude", "v2", "--exclude", "v3", "--fields", "age"]
    flags += ["--max-per", '{"channel": 1}', "--boost", json.dumps(boost)]
    expected = getattr(Recommender.load(state), method)(*first, viewer="u1", **rules)
    found = json.loads(run("recommend", *flags, "--json").stdout)["neighbors"]
    assert [(n["video_id"], n["fields"]) for n in found] == [(n.video_id, n.fields) for n in expected]
    assert expected[0].video_id in run("recommend", *flags).stdout
    explained = json.loads(run("recommend", *flags, "--explain", expected[2].video_id).stdout)
    assert (explained["rank"], explained["score"]) == (3, expected[2].score)
