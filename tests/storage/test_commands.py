import json

import pytest
from click.testing import CliRunner

from stream_app.cli import main
from stream_app.engine import Engine
from stream_app.settings import Settings
from stream_app.storage import Store, take_over


@pytest.fixture
def cowatch(folder):
    def run(*arguments, fails=False):
        result = CliRunner().invoke(main, [*arguments, "--state", str(folder)], catch_exceptions=False)
        assert bool(result.exit_code) == fails, result.output
        return result.stderr if fails else result.stdout

    return run


def test_status_reports_the_snapshot_that_a_worker_would_load(cowatch, folder, engine, watch, damage):
    with Store(folder).lock() as store:
        store.save(engine, {})
        store.save(watch(engine, "xy", publisher="acme"), {})
        status = json.loads(cowatch("status", "--json"))
    assert [status[key] for key in ("events", "publishers", "videos", "edges", "version")] == [
        10,
        2,
        5,
        3,
        "2",
    ]
    assert json.loads(cowatch("status", "--version", "1", "--json"))["events"] == 6
    damage("2")
    assert cowatch("status").split()[:2] == ["version", "1"]
    assert "damaged" in cowatch("status", "--version", "2", fails=True)


def test_status_adds_up_the_shards(cowatch, folder, engine, watch):
    with take_over(folder) as whole:
        whole.replace([(engine, {}), (watch(Engine(Settings()), "xy", publisher="acme"), {})])
    assert json.loads(cowatch("status", "--json"))["events"] == 10
    assert "0 at version 1, 1 at version 2" in cowatch("status")


@pytest.mark.parametrize("arguments", [["status"], ["versions"], ["versions", "1"]])
def test_a_folder_with_no_model_is_an_error_and_is_left_alone(cowatch, folder, arguments):
    assert "holds no saved model" in cowatch(*arguments, fails=True)
    assert not folder.exists()


def test_versions_are_listed_and_compared(cowatch, folder, engine, watch):
    odd = "[red]\x1b[2J"
    with Store(folder).lock() as store:
        store.save(watch(engine, "xy", publisher=odd), {})
        store.save(watch(engine, "ad", viewers=30), {})
    assert [each["stats"]["events"] for each in json.loads(cowatch("versions", "--json"))] == [10, 70]
    assert [line.split()[0] for line in cowatch("versions").splitlines()[2:]] == ["1", "2"]

    comparison = json.loads(cowatch("versions", "1", "--json"))
    assert (comparison["after"], list(comparison["publishers"])) == ("2", ["default", odd])
    changed, still = comparison["publishers"].values()
    assert (changed["shared"], changed["added"], changed["coverage_before"]) == (3, 1, 1)
    assert changed["drift"] > 0 == still["drift"] and changed["new_first"] >= 1 / 3
    table = cowatch("versions", "1", "2", "--publisher", odd)
    assert r"[red]\x1b[2J" in table and "default" not in table
    assert "version 7 is not kept" in cowatch("versions", "1", "7", fails=True)
    assert "neither version has" in cowatch("versions", "1", "--publisher", "nobody", fails=True)


def test_replay_keeps_the_model_that_is_there_unless_told(cowatch, folder, engine, tmp_path):
    (log := tmp_path / "events.csv").write_text(
        "viewer_id,video_id,timestamp\nu,a,1700000000\nu,b,1700000001\n"
    )
    with Store(folder).lock() as store:
        store.save(engine, {})
    assert "already holds a model" in cowatch("replay", str(log), fails=True)
    assert json.loads(cowatch("status", "--json"))["events"] == 6
    lists = cowatch("replay", str(log), "--overwrite", "--output", "-").splitlines()
    status = json.loads(cowatch("status", "--json"))
    assert status["events"] == 2
    assert {json.loads(line)["version"] for line in lists} == {status["version"]}
