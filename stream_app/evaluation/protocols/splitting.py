"""The ways to split a log into what may be learned and what must be predicted."""

from typing import get_args

import numpy as np

from stream_app.errors import CowatchError
from stream_app.evaluation.protocols.plays import NONE, LogTrails, Mask, Plays, Rows
from stream_app.evaluation.protocols.split import GIVEN, LookAheadError, Protocol, Split
from stream_app.evaluation.wording import duration_text
from stream_app.events import parse_time

HELD_OUT_SHARE = 0.2
LIKED_PROGRESS = 0.5  # where events carry progress, a liked video is one watched at least this far
CHANCE_OVERLAP = 0.01  # of a test file; two files that each number their viewers from 1 share a few events
MIN_CASES = 100  # below this, a hit rate's interval is wider than ±0.1
MIN_VIEWERS = 10  # intervals rest on the spread between viewers


def choose_protocol(protocol: Protocol | None, has_test: bool, has_split: bool) -> Protocol:
    protocol = protocol or ("test-file" if has_test else "stream")
    if protocol not in get_args(Protocol):
        raise CowatchError(f"the protocol {protocol!r} is not one of {', '.join(get_args(Protocol))}")
    if has_test != (protocol == "test-file"):
        raise CowatchError("--test FILE and the protocol test-file go together")
    if has_split and protocol not in ("stream", "time-split"):
        raise CowatchError(f"--split has no meaning in the protocol {protocol}")
    return protocol


def split_log(
    plays: Plays, protocol: Protocol, split_at: float | str | None, training: int, max_gap: float, seed: int
) -> Split:
    """`training` is the number of events in the first file."""
    if protocol == "held-out":
        return hold_out_viewers(plays, max_gap, seed)
    if protocol == "leave-one-out":
        return leave_last_out(plays, max_gap)
    if protocol == "test-file":
        return with_test_file(plays, training, max_gap)
    cut = along_stream if protocol == "stream" else split_by_time
    return cut(plays, _first_test_row(plays, 0.5 if split_at is None else split_at), max_gap)


def along_stream(plays: Plays, first: int, max_gap: float) -> Split:
    """Test, then train: from row `first` on, each move to another video is predicted before it is learned."""
    return _next_plays("stream", plays, np.ones(len(plays), bool), plays.trails(max_gap), first, max_gap)


def split_by_time(plays: Plays, first: int, max_gap: float) -> Split:
    """The same cases, for a model that stops learning before the time of row `first`."""
    training = plays.time < (plays.time[first] if first < len(plays) else np.inf)
    return _next_plays("time-split", plays, training, plays.trails(max_gap), first, max_gap)


def with_test_file(plays: Plays, first: int, max_gap: float) -> Split:
    """Rows from `first` on are the test file. Each prefix of a viewer's events there predicts the next."""
    training = np.arange(len(plays)) < first
    _require_unlearned(plays, first)
    trails = plays.trails(np.inf, repeats=True)
    return _next_plays("test-file", plays, training, trails, first, max_gap)


def leave_last_out(plays: Plays, max_gap: float) -> Split:
    """A viewer's plays predict the last video that was new to them, from which on none is learned."""
    trails = plays.trails(np.inf)
    viewer = plays.viewer[trails.rows]
    pairs = viewer.astype(np.int64) * len(plays.videos) + plays.video[trails.rows]
    new = np.sort(np.unique(pairs, return_index=True)[1])
    last = new[np.diff(viewer[new], append=NONE) != 0]
    last = last[trails.depth[last] > 0]
    withheld_from = np.full(plays.viewer.max(initial=0) + 2, len(plays))  # NONE indexes the last
    withheld_from[viewer[last]] = trails.rows[last]
    training = np.arange(len(plays)) < withheld_from[plays.viewer]
    return _cases_at("leave-one-out", plays, training, trails, last, max_gap)


def hold_out_viewers(plays: Plays, max_gap: float, seed: int) -> Split:
    """Some viewers are never learned from. Their first ten liked videos predict their other liked ones."""
    rows = np.flatnonzero((plays.viewer != NONE) & ~(plays.progress < LIKED_PROGRESS))
    pairs = plays.viewer[rows].astype(np.int64) * len(plays.videos) + plays.video[rows]
    rows = np.sort(rows[np.unique(pairs, return_index=True)[1]])
    rows = rows[np.argsort(plays.viewer[rows], kind="stable")]

    viewers, starts, likes = np.unique(plays.viewer[rows], return_index=True, return_counts=True)
    eligible = np.flatnonzero(likes > GIVEN)
    held = np.sort(np.random.default_rng(seed).permutation(eligible)[: round(HELD_OUT_SHARE * len(eligible))])
    start, time = starts[held], plays.time[rows]
    at = start + GIVEN
    return Split(
        protocol="held-out",
        plays=plays,
        training=~np.isin(plays.viewer, viewers[held]),
        max_gap=max_gap,
        trail=plays.video[rows],
        start=start,
        at=at,
        stop=start + likes[held],
        viewer=viewers[held],
        time=time[at],
        gap=time[at] - time[at - 1],
    )


def _first_test_row(plays: Plays, split_at: float | str) -> int:
    """A number below 1 is a share of the events; anything else is a time."""
    try:
        share = float(split_at)
    except ValueError:
        share = np.nan
    if 0 <= share < 1:
        return int(share * len(plays))
    try:
        moment = parse_time(str(split_at))
    except CowatchError as error:
        raise CowatchError(f"--split takes a share of the events below 1, or a time: {error}") from None
    if len(plays) and not plays.time[0] <= moment <= plays.time[-1]:
        raise CowatchError(f"--split {split_at} is neither a share below 1 nor a time within the log")
    return int(np.searchsorted(plays.time, moment))


def _require_unlearned(plays: Plays, first: int) -> None:
    # An event as one number, for `isin`: its time, and as the imaginary part its viewer's id and its video.
    events = plays.time + 1j * (plays.viewer.astype(np.int64) // 2 * len(plays.videos) + plays.video)
    tested = events[first:][plays.viewer[first:] != NONE]
    shared = np.count_nonzero(np.isin(tested, events[:first]))
    if shared > CHANCE_OVERLAP * len(tested):
        raise LookAheadError(f"{shared:,} of the test file's events are in the training file too")


def _next_plays(
    protocol: Protocol, plays: Plays, training: Mask, trails: LogTrails, first: int, max_gap: float
) -> Split:
    at = np.flatnonzero((trails.depth > 0) & (trails.rows >= first))
    return _cases_at(protocol, plays, training, trails, at, max_gap)


def _cases_at(
    protocol: Protocol, plays: Plays, training: Mask, trails: LogTrails, at: Rows, max_gap: float
) -> Split:
    """A case for each of those places in the trails, in time order."""
    at = at[np.argsort(trails.rows[at])]
    rows = trails.rows[at]
    return Split(
        protocol=protocol,
        plays=plays,
        training=training,
        max_gap=max_gap,
        trail=plays.video[trails.rows],
        start=at - trails.depth[at],
        at=at,
        stop=at + 1,
        viewer=plays.viewer[rows],
        time=plays.time[rows],
        gap=trails.gap[at],
    )


def require_enough(split: Split, tick: float) -> None:
    """Refuse a split whose figures would mean nothing."""
    viewers = len(np.unique(split.viewer))
    if split.protocol == "held-out":
        if viewers < MIN_VIEWERS:
            raise CowatchError(
                f"the log is too short to judge: holding out {MIN_VIEWERS} viewers takes "
                f"{MIN_VIEWERS / HELD_OUT_SHARE:.0f} who each liked more than {GIVEN} videos"
            )
    elif len(split) < MIN_CASES or viewers < MIN_VIEWERS:
        raise CowatchError(
            f"the log is too short to judge: in its test part, {viewers:,} viewers go from one video to the "
            f"next {len(split):,} times. A backtest needs {MIN_CASES} such cases from {MIN_VIEWERS} viewers"
        )
    if not len(split.learned):
        raise CowatchError("the log is too short to judge: no event comes before the cases, to learn from")
    if (split.learned.time[0] // tick + 1) * tick > split.moment.max():
        raise CowatchError(
            f"the log is too short to judge: it ends before its first tick of {duration_text(tick)} does"
        )
