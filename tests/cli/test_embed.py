import json
import shlex

import networkx as nx
import numpy as np
import pytest
from click.testing import CliRunner

from stream_app.cli import main
from stream_app.optional import NO_GENSIM

Word2Vec = pytest.importorskip("gensim.models", reason=NO_GENSIM).Word2Vec


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    nx.write_edgelist(nx.karate_club_graph(), "karate.edgelist", data=False)
    return tmp_path


def run(line):
    result = CliRunner().invoke(main, shlex.split(line), catch_exceptions=False)
    assert result.exit_code == 0, result.stderr
    return result.stdout


def test_jwalks_command_lines_work():
    run("embed -i karate.edgelist -o karate.emb --delimiter=' '")
    assert Word2Vec.load("karate.emb").wv.vectors.shape == (34, 200)
    stats = run(
        "embed --input karate.edgelist --output out/karate.emb --delimiter ' ' --has-header --undirected "
        "--num-walks 2 --walk-length 2 --window-size 3 --embedding-size 7 --workers 3 --stats -l DEBUG "
        "--debug --graph-path graph.npz"
    )
    assert "68 walks: mean 2, std 0, min 2" in stats
    assert len(np.load("graph.npz")["data"]) == 2 * 77
    run("embed -i graph.npz -o out/karate.emb -m out/karate.emb -n 3")
    assert Word2Vec.load("out/karate.emb").wv.vectors.shape == (34, 7)


def test_a_model_opens_without_cowatch(folder):
    run("embed -i karate.edgelist -o model --undirected")
    assert b"stream_app" not in (folder / "model").read_bytes()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("video_id,title\nv0,A\nv1,B\n", "such as 'v0', 'v1', the model '0'"),
        ("video_id,title\n", "titles.csv"),
    ],
)
@pytest.mark.parametrize(
    "line", ["similar model 0", "serve --model model --http 127.0.0.1:0", "embed -i karate.edgelist -o new"]
)
def test_titles_that_match_nothing_are_refused(folder, line, text, cause):
    run("embed -i karate.edgelist -o model --epochs 1")
    (folder / "titles.csv").write_text(text)
    result = CliRunner().invoke(main, [*line.split(), "--titles", "titles.csv"], catch_exceptions=False)
    assert result.exit_code == 1
    assert cause in result.stderr


def test_similar_finds_by_id_or_title_in_either_format_and_draws(folder):
    (folder / "titles.csv").write_text("video_id,title\n0,The Instructor\n33,The $\\President$\n")
    run("embed -i karate.edgelist --undirected -o text --format word2vec --plot map.svg --titles titles.csv")
    assert "The Instructor" in (folder / "map.svg").read_text()
    by_title = json.loads(run("similar text instructor --titles titles.csv -k 3 --json --plot near.png"))
    assert (by_title["video_id"], len(by_title["neighbors"])) == ("0", 3)
    assert (folder / "near.png").read_bytes().startswith(b"\x89PNG")
    assert run("similar text 0").splitlines()[1].split()[1] == by_title["neighbors"][0]["video_id"]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("embed -i missing.csv -o model", "missing.csv"),
        ("embed -i empty -o model", "no edges"),
        ("embed -i empty -o model --recipe co-like", "empty"),
        ("embed -i karate.edgelist -o karate.edgelist", "overwrite"),
        ("embed -i karate.edgelist -o empty/model", "cannot write"),
        ("embed -i karate.edgelist -o model -m empty", "neither a gensim model"),
        ("embed -i karate.edgelist -o model --min-rating 3", "--min-rating has no meaning"),
        ("embed -i karate.edgelist -o model --plot map.doc", ".png"),
        ("embed -i karate.edgelist -o model --p 0", "p and q"),
        ("similar karate.edgelist 0", "no vectors"),
    ],
)
def test_a_mistake_is_named_and_writes_nothing(folder, line, cause):
    (folder / "empty").touch()
    result = CliRunner().invoke(main, line.split(), catch_exceptions=False)
    assert result.exit_code != 0
    assert cause in result.stderr
    assert {path.name for path in folder.iterdir()} == {"empty", "karate.edgelist"}


def test_co_likes_of_movielens_put_the_sequel_near_star_wars(data):
    run(
        f"embed -i '{data}/ml-100k/u.data' -o model --recipe co-like --min-rating 4 --min-count 20 "
        "--embedding-size 64 --num-walks 200 --walk-length 20 --window-size 10 --p 2 --q 1 "
        "--workers 1 --save-graph g.npz"
    )
    with np.load("g.npz") as graph:
        assert (len(graph["labels"]), len(graph["data"])) == (563, 2 * 35_904)
    nearest = run(f"similar model 'star wars' --titles '{data}/ml-100k/u.item'")
    assert "Return of the Jedi" in nearest
    assert "Raiders of the Lost Ark" in nearest


def test_item2vec_beats_popularity_on_held_out_viewers(data):
    table = run(
        f"embed -i '{data}/ml-latest-small/ratings.csv' -o model --recipe item2vec --evaluate --workers 1 "
        "--embedding-size 32"
    )
    row = next(line.split() for line in table.splitlines() if line.startswith("precision"))
    assert float(row[1]) > float(row[5])
