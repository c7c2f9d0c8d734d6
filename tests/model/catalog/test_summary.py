import json

import pytest
from click.testing import CliRunner

from stream_app.cli import main

CATALOG = """id,name,status,language,empty
7,Harbour: Rope (Episode 2),public,fr,
8,Harbour: Fog (Episode 1),draft,en,
9,Apollo 13,public,en,
"""


@pytest.fixture
def inspect(tmp_path):
    def run(catalog, *options, played=None):
        (tmp_path / "catalog.csv").write_text(catalog)
        (tmp_path / "plays.csv").write_text("user,video,ts\n" + "".join(f"u,{v},1\n" for v in played or ()))
        log = [str(tmp_path / "plays.csv")] if played else []
        return CliRunner().invoke(
            main, ["inspect", *log, "--catalog", str(tmp_path / "catalog.csv"), *options]
        )

    return run


def test_inspect_says_how_a_catalogue_is_read_and_how_it_matches_the_log(inspect):
    summary = json.loads(inspect(CATALOG, "--json", played=[7, 8, 1]).stdout)
    assert summary["columns"] == {"video_id": ["id"], "title": ["name"], "available": ["status"]}
    assert (summary["attributes"], summary["unused"]) == (
        {"status": ["text"], "language": ["text"]},
        ["empty"],
    )
    assert summary["series"] == [{"publisher_id": "default", "name": "harbour", "videos": ["8", "7"]}]
    assert [summary[name] for name in ("records", "withheld", "matched", "played")] == [3, 1, 2, 3]
    assert "harbour: 2 episodes, 8 to 7" in inspect(CATALOG).stdout


@pytest.mark.parametrize("played", [None, [7]])
def test_inspect_fails_after_its_report_if_the_ids_would_match_nothing(inspect, played):
    result = inspect("id,title\n7.0,Seven\n", played=played)
    assert (result.exit_code, "Records" in result.stdout, "look like floats" in result.stderr) == (
        1,
        True,
        True,
    )
