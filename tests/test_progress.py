import time

from stream_app.progress import progress_bar


def test_quick_work_says_nothing_and_long_work_counts_all_that_it_has_done(capsys, monkeypatch):
    with progress_bar("quick", 3) as bar:
        bar.update(3)
    assert not capsys.readouterr().err

    with progress_bar("long", 700, "rows") as bar:
        bar.update(100)
        later = time.monotonic() + 60
        monkeypatch.setattr(time, "monotonic", lambda: later)
        bar.update(200)
        bar.update(400)
    assert "long: 100%" in (shown := capsys.readouterr().err) and "700/700" in shown
