import json
import random
import time

import numpy as np
import pytest
from click.testing import CliRunner

from stream_app.cli import main
from stream_app.events import CatalogRecord, EventBatch, encode_catalog
from stream_app.experiments import Impression, ImpressionFile
from tests.streaming.harness import Deployment, audience

TRIAL = """
[experiment]
name = "trial"
variants = {control = {}, hot = {scoring = "trending"}}
"""


@pytest.fixture
def config(tmp_path):
    (path := tmp_path / "trial.toml").write_text(TRIAL)
    return str(path)


def experiment(*arguments, env=None):
    return CliRunner().invoke(main, ["experiment", *map(str, arguments)], env=env, catch_exceptions=False)


def test_files_give_a_table_and_json(tmp_path, config):
    shown, events = tmp_path / "impressions.jsonl", tmp_path / "events.csv"
    variants = {f"u{number}": ("control", "hot")[number % 2] for number in range(200)}
    ImpressionFile(shown).write(
        [
            Impression(experiment="trial", variant=variant, viewer_id=viewer, timestamp=time, videos=["a"])
            for viewer, variant in variants.items()
            for time in (1.6e9, 1.7e9)
        ]
    )
    clickers = [*range(0, 160, 2), *range(1, 40, 2)]
    events.write_text("user,item,time\n" + "".join(f"u{number},a,1700000005\n" for number in clickers))
    arguments = "--config", config, "--impressions", shown, "--events", events, "--from", "2023-01-01"

    hot = json.loads(experiment(*arguments, "--json").stdout)["variants"]["hot"]
    assert (hot["viewers"], hot["impressions"], hot["measures"]["click_through"]["value"]) == (100, 100, 0.2)
    assert "watch_time" not in hot["measures"]
    table = " ".join(experiment(*arguments).stdout.split())
    assert "control 80.00% ±7.98% hot 20.00% ±7.98% -60.00% ±14.33% worse" in table
    assert "100 of 100 plays carry no progress" in table
    assert "no [experiment]" in experiment(*arguments[2:]).stderr


def test_an_experiment_runs_from_http_requests_to_its_verdict(broker, tmp_path, config):
    """Viewers click only on their next episode, which trending seldom shows."""
    rng, plays = random.Random(0), []
    with Deployment(broker, tmp_path, tick=0.1) as service:
        service.send(audience(4000, videos=60, end=time.time() - 60))
        worker = service.start("--config", config)
        worker.wait_until_it_says("caught up")
        for viewer in (f"new-{number}" for number in range(200)):
            last = rng.randrange(20)
            answer = worker.get(f"/v1/recommendations?publisher=p0&viewer={viewer}&watched=v{last}&k=2")
            if f"v{last + 1}" in [each["video_id"] for each in json.loads(answer)["neighbors"]]:
                plays.append((viewer, f"v{last + 1}", time.time()))
        worker.stop()
        viewers, videos, times = zip(*plays, strict=True)
        halfway = np.full(len(plays), 0.5, np.float32)
        service.send(EventBatch(["p0"] * len(plays), viewers, videos, np.array(times) + 1, halfway))
        producer = service.producer()
        for video in set(videos):
            key, value = encode_catalog(CatalogRecord(publisher_id="p0", video_id=video, duration=600))
            producer.produce(service.topics.catalog, value, key)
        producer.flush()
        report = json.loads(experiment("--config", config, "--json", env=service.environment()).stdout)

    variants = report["variants"].values()
    assert sum(each["viewers"] for each in variants) == 200
    watched = sum(each["viewers"] * each["measures"]["watch_time"]["value"] for each in variants)
    assert watched == pytest.approx(300 * len(plays))
    assert (report["watch_time_unit"], report["warnings"]) == ("seconds", [])
    for measure in ("click_through", "watch_time"):
        assert report["variants"]["hot"]["measures"][measure]["difference"]["verdict"] == "worse"
