import os
import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from stream_app.demo.library import CATALOG
from stream_app.streaming.kafka.topics import ensure_topics
from stream_app.streaming.tools.source import sample_topic

COWATCH = Path(sys.executable).with_name("cowatch")


def demo(*arguments, **variables):
    done = subprocess.run(
        [COWATCH, "demo", *arguments], env=os.environ | variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module", autouse=True)
def show(tmp_path_factory):
    """The whole demo, which mostly waits for the clock, and so runs beside the other tests."""
    state = tmp_path_factory.mktemp("demo") / "state"
    with ThreadPoolExecutor() as pool:
        yield pool.submit(demo, COWATCH_STATE=str(state)), state


@pytest.mark.parametrize("route", [[], ["--kafka"]], ids=["memory", "kafka"])
def test_a_file_is_streamed_and_its_ids_stay_text(tmp_path, route, request):
    if route:
        request.getfixturevalue("local_broker")
    rows = (
        f"u{n},{video},{1.7e9 + n + step * 60}\n"
        for n in range(40)
        for step, video in enumerate(["[red]a", ":cat:"])
    )
    (tmp_path / "log.csv").write_text("viewer_id,video_id,timestamp\n" + "".join(rows))
    shown = demo("--events", tmp_path / "log.csv", "--tick", "0.1", *route)
    assert re.search(r"Up next after \[red\]a.*\n│ 1 :cat: .* watched-next", shown)


def test_the_audience_is_sent_to_a_broker_until_sigterm(kafka_settings):
    settings = kafka_settings()
    topics = ensure_topics(settings, "events", "catalog")
    variables = {"COWATCH_TOPICS_EVENTS": topics.events, "COWATCH_TOPICS_CATALOG": topics.catalog}
    with subprocess.Popen(
        [COWATCH, "demo", "--send-to", settings.broker], env=os.environ | variables
    ) as sending:
        try:
            while len(sample_topic(settings, topics.events, 300)) < 300:
                assert sending.poll() is None
                time.sleep(0.2)
        finally:
            sending.terminate()
    assert sending.returncode == 0
    assert len(sample_topic(settings, topics.catalog, 100)) == len(CATALOG)


def test_a_newcomer_sees_episode_2_lead_to_3_and_a_new_video_enter_the_lists(show):
    running, state = show
    shown = running.result()
    series, story = shown.partition("2. An audience.")[2].split("3. A new video.")
    assert re.search(r"│ 1 Harbour Lights, episode 3.* watched-next", series)
    assert "=> Episode 2 leads to episode 3" in series
    assert re.search(r"│ [123] Breaking: .* watched-next", story)
    assert "=> The new video entered the lists" in story
    assert "\x1b" not in shown
    assert not state.exists()
