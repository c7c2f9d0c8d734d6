"""The graph and the trails, held to what sorting the whole log and counting would give."""

import math
from collections import defaultdict
from itertools import groupby

import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from stream_app.recommender import Recommender
from tests.engine.plays import DAY, HOUR, START, YEAR, batch, engine_with, links, restored

MAX_GAP = 7 * DAY
PROGRESS = {"a": 1.0, "b": 0.2, "c": math.nan, "d": 0.6, "e": 0.0}


def steps_of(events):
    """[video, start, end] for a viewer's (time, video) events: repeats in a row are one step."""
    steps = []
    for time, video in sorted(events):
        if steps and steps[-1][0] == video and time - steps[-1][2] <= MAX_GAP:
            steps[-1][2] = time
        else:
            steps.append([video, time, time])
    return steps


def is_echo(steps, at):
    video, start, _ = steps[at]
    same = [i for i in range(at) if steps[i][0] == video and start - steps[i][1] < DAY]
    return len(same) >= 3 or any(i and steps[i - 1][0] == steps[at - 1][0] for i in same)


def naive_links(trails):
    """(channel, a, b, time, weight) for every link."""
    for steps in trails:
        for at, (video, start, _) in enumerate(steps):
            if is_echo(steps, at):
                continue
            weight = 1 if math.isnan(PROGRESS[video]) else 0.25 + 0.75 * PROGRESS[video]
            strength, met = 1, set()
            for back in range(1, min(at, 8) + 1):
                source, gap = steps[at - back][0], steps[at - back + 1][1] - steps[at - back][2]
                if gap > MAX_GAP or source == video:
                    break
                strength = min(strength, math.sqrt(1800 / gap))
                if source not in met:
                    part = weight * strength / max(back - 1, 1)
                    yield "next" if back == 1 else "later", source, video, start, part
                    yield "before" if back == 1 else "earlier", video, source, start, part
                met.add(source)


class EngineAndNaiveModel(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.engine = engine_with(limits={"videos": 64, "viewers": 64, "publishers": 4})
        self.events = defaultdict(list)  # by publisher and viewer
        self.sent = []

    def send(self, publisher, viewer, video, time):
        self.engine.apply(batch([(viewer, video, time)], publisher, progress=[PROGRESS[video]]))
        self.sent.append((publisher, viewer, video, time))

    @rule(
        publisher=st.sampled_from(["acme", "acme", "other"]),
        viewer=st.sampled_from(["u1", "u1", "u2"]),
        video=st.sampled_from(sorted(PROGRESS)),
        time=st.one_of(st.integers(0, 2 * HOUR), st.integers(0, 2 * DAY), st.integers(0, 20 * DAY)),
    )
    def watch_in_any_order(self, publisher, viewer, video, time):
        own = self.events[publisher, viewer]
        runs = [len(list(run)) for _, run in groupby(video for _, video in sorted([*own, (time, video)]))]
        # A step keeps only its first and last time, and a trail only so many steps.
        if max(runs) <= 2 and len(own) < 24 and all(time != other for other, _ in own):
            own.append((time, video))
            self.send(publisher, viewer, video, time)

    @precondition(lambda self: self.sent)
    @rule(data=st.data())
    def deliver_again(self, data):
        self.send(*data.draw(st.sampled_from(self.sent)))

    @rule()
    def tick(self):
        self.engine.tick(START)

    @rule()
    def save_and_load(self):
        self.engine = restored(self.engine)

    @invariant()
    def trails_agree(self):
        for (publisher, viewer), events in self.events.items():
            assert Recommender(self.engine).history(viewer, publisher) == [s[0] for s in steps_of(events)]
        assert self.engine.events == len(self.sent)

    def teardown(self):
        for publisher in {publisher for publisher, *_ in self.sent}:
            trails = [steps_of(events) for (owner, _), events in self.events.items() if owner == publisher]
            self.engine.flush()
            now = (
                self.engine.capacity.publishers.as_of(self.engine.capacity.publishers.slots[publisher])
                - START
            )
            assert max(s[-1][1] for s in trails if s) <= now <= max(s[-1][2] for s in trails if s)
            for name, half_life in ("15 minutes", 900), ("1 day", DAY), ("1 year", YEAR):
                expected = defaultdict(lambda: defaultdict(float))
                for channel, a, b, time, weight in naive_links(trails):
                    expected[channel][a, b] += weight * 0.5 ** ((now - time) / half_life)
                for channel in ("next", "before", "later", "earlier"):
                    found = links(self.engine, publisher, half_life=name, channel=channel)
                    if half_life == YEAR:
                        assert found.keys() == expected[channel].keys()
                    for pair in found.keys() | expected[channel].keys():
                        assert found.get(pair, 0) == pytest.approx(expected[channel].get(pair, 0), abs=1e-3)
            assert self.engine.stats(publisher).edges == len(links(self.engine, publisher))


TestEngineAndNaiveModel = EngineAndNaiveModel.TestCase
TestEngineAndNaiveModel.settings = settings(
    max_examples=60,
    stateful_step_count=50,
    phases=[Phase.generate],  # shrinking would take minutes
)
