import time
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_app import CowatchError
from stream_app.events import format_time, parse_time, to_times

MOMENT = datetime(2024, 1, 31, 18, 5, 9, tzinfo=UTC).timestamp()


@pytest.fixture
def new_york(monkeypatch):
    monkeypatch.setenv("TZ", "EST5EDT")
    time.tzset()
    yield
    monkeypatch.undo()
    time.tzset()


@pytest.mark.parametrize(
    "text",
    [
        "1706724309", "1706724309000", "1.706724309e9", "1,706,724,309", "1706724309,0",
        "2024-01-31T18:05:09Z", "2024-01-31 18:05:09", "20240131T180509Z", "2024-01-31 18:05:09 UTC",
        "2024-01-31 13:05:09-05", "2024-01-31 23:35:09 +0530", "2024-01-31 18:05:09.000000000 +0000 UTC",
        "2024/01/31 18:05:09", "31/01/2024 18:05:09", "1/31/24 6:05:09 PM", "31.01.2024 18:05:09",
        "31 Jan 2024 18:05:09", "January 31st, 2024 at 6:05:09 pm", "31-Jan-24 18:05:09",
        "Wed, 31 Jan 2024 18:05:09 GMT", "Wed Jan 31 18:05:09 2024", "31/Jan/2024:11:05:09 -0700",
    ],
)  # fmt: skip
def test_spellings_give_one_time_on_any_machine(new_york, text):
    assert parse_time(text) == MOMENT


@pytest.mark.parametrize(
    "text",
    [
        "",
        "soon",
        "nan",
        "inf",
        "2024-02-30",
        "2024-01-31 25:00",
        "2024-01-31 18:05 CST",
        "18:05",
        "1/31/2024 13:00 pm",
    ],
)
def test_what_is_no_time_is_refused(text):
    with pytest.raises(CowatchError, match="is not a time"):
        parse_time(text)


def test_the_order_of_day_and_month_is_never_guessed():
    with pytest.raises(CowatchError, match="day or the month first"):
        parse_time("01/02/2024")
    assert format_time(to_times(["01/02/2024 12:00 am"], "day-first")[0]) == "2024-02-01T00:00:00Z"
    assert format_time(to_times(["01/02/2024 12:00 pm"], "month-first")[0]) == "2024-01-02T12:00:00Z"


@given(
    st.datetimes(datetime(1970, 1, 1), datetime(2068, 1, 1)).map(
        lambda moment: moment.replace(microsecond=0)
    ),
    st.sampled_from(
        ["%d/%m/%y %H:%M:%S", "%a %b %d %I:%M:%S %p %Y", "%d %B %Y, %H:%M:%S", "%Y/%m/%d %H:%M:%S"]
    ),
)
def test_times_agree_with_strftime(moment, pattern):
    expected, written = moment.replace(tzinfo=UTC).timestamp(), [moment.strftime(pattern)]
    assert to_times(written, "day-first")[0] == to_times(written, pattern)[0] == expected
