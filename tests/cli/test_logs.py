import logging

import pytest

from stream_app.cli.logs import MAX_IDENTICAL, MAX_SIMILAR, WINDOW_SECONDS, RepeatFilter


@pytest.fixture
def clock():
    return [0.0]


@pytest.fixture
def log(clock, caplog):
    logger = logging.Logger("repeats")
    logger.addFilter(RepeatFilter(lambda: clock[0]))
    logger.addHandler(caplog.handler)
    return logger


def test_identical_lines_are_left_out_and_counted_in_the_next_minute(log, clock, caplog):
    for clock[0] in [0.0] * 1000 + [WINDOW_SECONDS]:
        log.error("the disk is 100%% %s", "full")
    assert len(caplog.messages) == MAX_IDENTICAL + 1
    assert caplog.messages[-2] == "the disk is 100% full (repeats are left out for up to a minute)"
    assert (
        caplog.messages[-1] == f"the disk is 100% full ({1000 - MAX_IDENTICAL} lines like this were left out)"
    )


def test_lines_that_differ_in_a_value_are_limited_and_hide_no_other_line(log, caplog):
    for offset in range(1000):
        log.warning("bad record at %d", offset)
    log.warning("another fault")
    assert len(caplog.messages) == MAX_SIMILAR + 1
    assert caplog.messages[-1] == "another fault"


def test_debug_lines_all_pass(log, caplog):
    for _ in range(1000):
        log.debug("a step")
    assert len(caplog.messages) == 1000
