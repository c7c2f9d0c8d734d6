import asyncio
import json
import subprocess
import sys
import time
from pathlib import Path

import pytest
from click.testing import CliRunner

from stream_app import CowatchError, Recommender, Settings
from stream_app.cli import main
from stream_app.experiments import Impression, ImpressionFile
from stream_app.serving.saved import SavedState, Standalone
from stream_app.storage import record_erasures

CONFIG = """
[serving]
token = "token-for-everything"
[experiment]
name = "trial"
variants = { control = {}, short = { history = 1 } }
"""


@pytest.fixture
def state(station, tmp_path):
    station.recommender.save(tmp_path / "state")
    return tmp_path / "state"


@pytest.fixture
def run_serve(client_of):
    """Starts the command itself, and gives its process and a client."""
    processes = []

    def start(*arguments):
        command = [Path(sys.executable).with_name("cowatch"), "serve", "--http", "127.0.0.1:0", *arguments]
        processes.append(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
        return processes[-1], client_of(processes[-1].stdout.readline().removeprefix("ready at ").strip())

    yield start
    for process in processes:
        process.kill()
        process.communicate()


def test_the_command_serves_a_state_follows_it_and_keeps_impressions(run_serve, state, station, tmp_path):
    (tmp_path / "cowatch.toml").write_text(CONFIG)
    process, client = run_serve("--state", state, "--config", tmp_path / "cowatch.toml")
    client = client.bearing("token-for-everything")
    assert client.get("/v1/up-next", video="s01e01").ids[0] == "s01e02"
    assert "read-only" in client.post("/v1/catalog", [{"video_id": "s01e02"}]).json["error"]

    station.describe("s01e02", available=False)
    station.recommender.save(state, overwrite=True)
    deadline = time.monotonic() + 30
    while "s01e02" in client.get("/v1/up-next", video="s01e01").ids:
        assert time.monotonic() < deadline
        time.sleep(0.05)

    shown = client.get("/v1/recommendations", viewer="u1", watched="s02e01").ids
    process.terminate()
    assert process.wait(30) == 0
    assert json.loads((state / "impressions.jsonl").read_text())["videos"] == shown


@pytest.mark.gensim
def test_the_command_opens_a_model_from_embed(run_serve, tmp_path):
    (tmp_path / "vectors.txt").write_text("3 2\n1 1 0\n2 0 1\n007 1 0.1\n")
    (tmp_path / "titles.csv").write_text("movieId,title\n007,Goldfinger\n")
    _, client = run_serve("--model", tmp_path / "vectors.txt", "--titles", tmp_path / "titles.csv")
    assert client.get("/v1/search", q="gold").ids == ["007"]
    assert client.get("/v1/similar", video="007").ids == ["1", "2"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [([], "pass --state DIR"), (["--state", ".", "--titles", __file__], "goes with --model")],
)
def test_the_command_names_a_mistake(arguments, cause):
    result = CliRunner().invoke(main, ["serve", *arguments])
    assert result.exit_code and cause in result.stderr


def test_a_folder_without_a_model_is_named_and_never_ready(tmp_path):
    backend = SavedState(Settings(state=str(tmp_path)))
    with pytest.raises(CowatchError, match="holds no saved model"):
        backend.refresh()
    assert backend.why_unready()


def test_windows_and_erasures_take_effect_in_a_saved_model(serve, station, tmp_path, monkeypatch):
    now = time.time()
    station.describe("s01e02", available_from=now + 1000, available_until=now + 2000)
    station.recommender.save(tmp_path)
    backend = SavedState(Settings(state=str(tmp_path)))
    client = serve(backend)
    for later, offered in (0, False), (1500, True), (2500, False):
        monkeypatch.setattr("stream_app.serving.saved.time.time", lambda later=later: now + later)
        backend.refresh()
        assert ("s01e02" in client.get("/v1/up-next", video="s01e01").ids) == offered
    record_erasures(tmp_path, [("rival", None, now)])
    backend.refresh()
    assert client.get("/v1/publishers").json["publishers"] == ["default"]


def test_impressions_outlast_a_file_that_cannot_be_written(tmp_path):
    path = tmp_path / "impressions.jsonl"
    backend = Standalone(Recommender(), ImpressionFile(path))
    backend.write_impressions(
        [Impression(experiment="e", variant="a", viewer_id="u", timestamp=1, videos=[])]
    )
    path.unlink()
    path.mkdir()
    with pytest.raises(IsADirectoryError):
        asyncio.run(backend.flush())
    path.rmdir()
    for _ in range(2):
        asyncio.run(backend.flush())
    assert len(path.read_text().splitlines()) == 1
