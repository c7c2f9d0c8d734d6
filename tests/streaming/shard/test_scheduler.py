from types import SimpleNamespace

import pytest

from stream_app.settings import Settings
from stream_app.streaming.shard import scheduler as scheduler


def scheduler_of(waiting=0, lag=0):
    engine = SimpleNamespace(events=0, skipped=0, waiting=waiting)
    return scheduler.TickScheduler(
        SimpleNamespace(settings=Settings(), metrics=None), 0, engine, {0: 0}, {0: lag}
    )


def ticks(monkeypatch, *, waiting, lag=0, seconds_each=0.01):
    """When a shard's ticks start in its first three seconds, and their budgets, on a clock of our own."""
    clock = SimpleNamespace(now=0.0, monotonic=lambda: clock.now)
    monkeypatch.setattr(scheduler, "time", clock)
    shard = scheduler_of(waiting, lag)
    budgets = {}
    while clock.now < 2.99:
        if budget := shard.tick_due({0: 0}, SimpleNamespace(ends={0: lag})):
            budgets[round(clock.now, 1)] = budget
            clock.now += seconds_each
            shard.ticked(seconds_each)
        clock.now += 0.001
    return budgets


def test_a_shard_that_keeps_up_ticks_once_a_period(monkeypatch):
    assert list(ticks(monkeypatch, waiting=0)) == [0, 1, 2]


def test_while_lists_wait_a_periods_budget_is_spent_in_two_ticks(monkeypatch):
    assert ticks(monkeypatch, waiting=1) == {0: 2 / 3} | dict.fromkeys([0.5, 1, 1.5, 2, 2.5], 0.5)


def test_a_backlog_gets_one_short_tick_a_period(monkeypatch):
    assert ticks(monkeypatch, waiting=1, lag=10**6) == dict.fromkeys([0, 1, 2], pytest.approx(1 / 40))


def test_ticks_that_overrun_follow_each_other_at_once(monkeypatch):
    assert list(ticks(monkeypatch, waiting=1, seconds_each=0.7)) == [0, 0.7, 1.4, 2.1, 2.8]


def test_maintenance_yields_while_ticks_are_long_but_never_stops():
    shard = scheduler_of()
    for work, maintenance in (0.3, 1), (0.6, 0.125), (0.1, 1):
        for _ in range(10):
            shard.ticked(work)
        assert shard.maintenance == maintenance
