import json
import subprocess
import sys

import pytest
from click.testing import CliRunner

from stream_app.cli import main
from tests.engine.plays import START, browsing

# Hit rate and MRR of the best counting baseline and of the textbook recipe, as published with the logs.
LOGS = {
    "mars-en": (86400, (0.5418, 0.3512), (0.4110, 0.2286)),
    "rsc15": (1800, (0.4787, 0.2576), (0.3944, 0.2036)),
}


def cowatch(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture
def events(tmp_path):
    lines = [f"{viewer},{video},{START + time}" for viewer, video, time in browsing(0, events=1500)]
    (tmp_path / "events.csv").write_text("\n".join(["viewer_id,video_id,timestamp", *lines]))
    return tmp_path / "events.csv"


def test_the_same_file_and_seed_give_the_same_bytes_with_or_without_a_state(events, tmp_path):
    def lists(*options):
        return cowatch("replay", events, "--tick", 600, "--output", "-", *options).stdout

    assert lists() == lists("--state", tmp_path / "state") != lists("--seed", 1)


def test_a_replayed_state_answers_from_the_shell(events, tmp_path):
    state = tmp_path / "state"
    assert cowatch("replay", events, "--state", state).exit_code == 0
    assert json.loads(cowatch("status", "--state", state, "--json").stdout)["events"] == 1500
    answer = json.loads(cowatch("recommend", "v3", "v4", "--state", state, "-k", 3, "--json").stdout)
    assert [len(answer["neighbors"]), answer["neighbors"][0]["video_id"]] == [3, "v5"]
    assert "watched-next" in cowatch("recommend", "v4", "--state", state).stdout
    assert "similar" in cowatch("recommend", "v4", "--similar", "--state", state).stdout
    assert json.loads(cowatch("recommend", "v4", "--explain", "v5", "--state", state).stdout)["rank"] == 1


def test_replay_destroys_neither_a_model_nor_its_own_input(events, tmp_path):
    cowatch("replay", events, "--tick", 600, "--state", tmp_path / "state")
    assert "already holds a model" in cowatch("replay", events, "--state", tmp_path / "state").stderr
    for source in (events, tmp_path, tmp_path / "*.csv"):
        assert "would overwrite" in cowatch("replay", source, "--output", events).stderr
    assert events.read_text().startswith("viewer_id")


def test_a_catalogue_that_names_no_publisher_holds_for_the_logs_only_one(tmp_path):
    rows = [f"acme,u,{video},{START + step}" for step, video in enumerate("abc")]
    (tmp_path / "log.csv").write_text("\n".join(["publisher_id,viewer_id,video_id,timestamp", *rows]))
    (tmp_path / "catalog.csv").write_text("video_id,available\nb,no\n")
    lists = cowatch(
        "replay", tmp_path / "log.csv", "--catalog", tmp_path / "catalog.csv", "--output", "-"
    ).stdout
    assert '"c"' in lists
    assert '"b"' not in lists


@pytest.mark.parametrize("log", LOGS)
@pytest.mark.parametrize("scoring", ["ranker", "embeddings"])
def test_lists_beat_counting_and_embeddings_alone_beat_the_textbook(
    data, tmp_path, monkeypatch, log, scoring
):
    tick, counting, textbook = LOGS[log]
    events, lists = data / log / "events.csv.gz", tmp_path / "lists.jsonl"
    monkeypatch.setenv("COWATCH_MODEL_SCORING", scoring)
    cowatch("replay", events, "--tick", tick, "--output", lists)
    scorer = [sys.executable, "-B", data.parent / "tools" / "score_lists.py", events, "--tick", str(tick)]
    scored = subprocess.run(
        [*scorer, "--lists", lists, "--no-baselines", "--json"], capture_output=True, check=True
    )
    figures = json.loads(scored.stdout)["lists"]
    least = [1.02 * figure for figure in counting] if scoring == "ranker" else textbook
    assert figures["hit_rate"] > least[0]
    assert figures["mrr"] > least[1]
