import asyncio
import time

from stream_app.serving import Unavailable, token_check


def test_a_token_for_a_publisher_that_is_not_there_is_reported_with_the_nearest_name(serve, station, caplog):
    serve(
        station,
        serving={"publisher_tokens": {"default": "token-for-the-default", "Rivals": "token-for-the-rival"}},
    )
    while "[serving]" not in caplog.text:
        time.sleep(0.01)
    assert "player key for 'Rivals'" in caplog.text and "did you mean 'rival'?" in caplog.text
    assert "'default'" not in caplog.text and "token-for" not in caplog.text


def test_only_the_ready_worker_that_would_hold_a_publisher_reports_it(empty_station, caplog, monkeypatch):
    station, unready, moving = empty_station, ["restoring"] * 2, ["absent"]

    def why_unready():
        if unready:
            return unready.pop()
        station.describe("video", "restored")
        return None

    def owner(publisher):
        if publisher in moving:
            raise Unavailable(moving.pop())
        return "another worker" if publisher == "elsewhere" else None

    station.why_unready, station.owner = why_unready, owner
    monkeypatch.setattr(token_check, "POLL_SECONDS", 0)
    asyncio.run(token_check.warn_of_absent_publishers(station, ["restored", "elsewhere", "absent"]))
    assert [record.args[0] for record in caplog.records if record.levelname == "WARNING"] == ["absent"]
