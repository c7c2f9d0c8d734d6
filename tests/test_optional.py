"""What needs gensim says so where it is missing, as on Python 3.14."""

import sys

import pytest
from click.testing import CliRunner

from stream_app import CowatchError, Recommender
from stream_app.cli import main
from stream_app.demo.audience import write_sample


@pytest.fixture(scope="module")
def events(tmp_path_factory):
    events, _ = write_sample(tmp_path_factory.mktemp("sample"))
    events.write_text("".join(events.read_text().splitlines(keepends=True)[:1500]))
    return events


@pytest.fixture(autouse=True)
def no_gensim(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "gensim", None)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "gensim.toml").write_text("embeddings.trainer = 'gensim'")


@pytest.mark.parametrize(
    "line",
    [
        "embed -i {} -o model",
        "similar {} a",
        "serve --model {}",
        "backtest {} --rows textbook",
        "replay {} --config gensim.toml --output lists.jsonl",
    ],
)
def test_a_command_that_needs_gensim_says_so(events, line):
    result = CliRunner().invoke(main, [word.format(events) for word in line.split()], catch_exceptions=False)
    assert result.exit_code == 1
    assert "needs gensim" in result.stderr and "Python 3.11" in result.stderr


def test_a_backtest_goes_on_without_the_textbook_row(events, caplog):
    result = CliRunner().invoke(main, ["backtest", str(events), "--rows", "baselines"])
    assert "transitions" in result.stdout and "textbook" not in result.stdout
    assert "textbook is left out" in caplog.text


def test_vectors_need_gensim(events):
    with pytest.raises(CowatchError, match="needs gensim"):
        Recommender.fit(events).vectors()
