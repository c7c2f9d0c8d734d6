import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from stream_app.errors import CowatchError
from stream_app.offline import read_graph


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "edges").write_text(text)
        return read_graph(tmp_path / "edges", **options)

    return read


def edges(graph):
    return {(graph.labels[a], graph.labels[b]): weight for (a, b), weight in graph.links.todok().items()}


def test_ids_stay_text(read):
    assert read("7,007\n7.0,x7\nNA,null\n1e3,1000\n").labels == [
        "7",
        "7.0",
        "NA",
        "1e3",
        "007",
        "x7",
        "null",
        "1000",
    ]


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("a b 2\nb c 3\n", {}),
        ("a b 2\nb c 3\n", {"delimiter": " "}),
        ("# a remark\na\tb\t2\n\nb\tc\t3", {}),
        ("source,target,weight\na,b,2\nb,c,3\n", {}),
        ("source,target,similarity\na,b,2\nb,c,3\n", {"has_header": True}),
        ("x;y;z\na;b;2\nb;c;3\n", {"has_header": True, "delimiter": ";"}),
        ("n,y,x\n2,b,a\n3,c,b\n", {"columns": "source=x,target=y,weight=n"}),
        ("a,b,2,\nb,c,3,\n", {}),
        ("a b 2 881250949\nb c 3 891717742\n", {"columns": "source,target,weight"}),
        ("source,target,weight,time\na,b,2,881250949\nb,c,3,891717742\n", {}),
    ],
)
def test_usual_layouts_give_one_graph(read, text, options):
    assert edges(read(text, **options)) == {("a", "b"): 2, ("b", "c"): 3}


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("1\t2\t3\t881250949\n2\t1\t5\t891717742\n", {}),
        ("1::2::3::881250949\n2::1::5::891717742\n", {}),
        ("userId,movieId,rating,timestamp\n1,2,3,881250949\n", {}),
        ("userId,movieId,rating,timestamp\n1,2,3,881250949\n", {"has_header": True}),
    ],
)
def test_ratings_are_not_taken_for_edges(read, text, options):
    with pytest.raises(CowatchError, match="--recipe"):
        read(text, **options)


@pytest.mark.parametrize(
    "text",
    [
        "id_1,id_2\n0,1\n1,2\n",
        "# friends\nu v\n0 1\n1 2\n",
        "wer,wem\nu1,v1\nu2,v1\n",
        "node1\tnode2\nann\tbob\nbob\tcy\n",
        "characterA;characterB\nann;bob\nbob;cy\n",
        "Parent,Child\nann,bob\nbob,cy\n",
    ],
)
def test_an_unknown_header_is_not_taken_for_an_edge(read, text):
    with pytest.raises(CowatchError, match=r"--has-header.*--columns source,target"):
        read(text)
    assert len(read(text, has_header=True).labels) == 3
    assert len(read(text, columns="source,target").labels) == 5


@pytest.mark.parametrize("text", ["8,9\n0,1\n", "n1,n2\nn3,n4\n", "ann,bob\ncy,di\n", "root,user\nuser,1\n"])
def test_a_first_edge_that_is_like_the_others_is_an_edge(read, text):
    assert len(edges(read(text))) == 2


@pytest.mark.parametrize("delimiter", [" ", ",", "\t"])
@pytest.mark.parametrize("attributes", [{}, {"weight": 2.5}, {"label": "x, {y}", "weight": 2}])
def test_the_edge_lists_of_networkx_are_read(tmp_path, delimiter, attributes):
    network = nx.DiGraph([("a", "b", attributes), ("b", "c")])
    nx.write_edgelist(network, tmp_path / "edges.gz", delimiter=delimiter)
    assert edges(read_graph(tmp_path / "edges.gz")) == edges(read_graph(network))


@pytest.mark.parametrize("row", ["New York b {}", "b c {'weight': np.float64(2.0)}", "b c 2"])
def test_what_networkx_could_not_read_back_is_refused(read, row):
    with pytest.raises(CowatchError, match=r'line 2.*data=\["weight"\]'):
        read(f"a b {{}}\n{row}\n")


def test_rows_that_all_end_in_a_delimiter_have_no_weights(read):
    assert edges(read("a\tb\t\nb\tc\t\n")) == {("a", "b"): 1, ("b", "c"): 1}
    with pytest.raises(CowatchError, match="weight"):
        read("a,b,\n" * 100_000 + "b,c,2\n")


def test_a_point_beside_decimal_commas_is_ambiguous(read):
    assert edges(read("a;b;2,5\nb;c;1200\n")) == {("a", "b"): 2.5, ("b", "c"): 1200}
    with pytest.raises(CowatchError, match=r"2,5, 1\.200 is ambiguous"):
        read("b;c;1.200\n" + "c;d;1\n" * 100_000 + "a;b;2,5\n")


def test_a_column_of_another_name_is_no_weight(read):
    assert edges(read("source,target,year\na,b,1997\n")) == {("a", "b"): 1}


def test_repeated_edges_are_summed_and_self_loops_kept(read):
    assert edges(read("a,b\na,b\nb,b\n")) == {("a", "b"): 2, ("b", "b"): 1}
    assert edges(read("a,b,1\nb,a,2\n", undirected=True)) == {("a", "b"): 3, ("b", "a"): 3}


def test_repeated_edges_that_overflow_are_an_error(read):
    with pytest.raises(CowatchError, match="add up"):
        read("a,b,1e308\nb,a,1e308\n", undirected=True)


def test_a_zero_weight_gives_nodes_but_no_link(read):
    graph = read("a,b,0\nb,c,1\n")
    assert (sorted(graph.labels), edges(graph)) == (["a", "b", "c"], {("b", "c"): 1})


@pytest.mark.parametrize("row", ["b,c,-1", "b,c,nan", "b,c,inf", "b,c,heavy", "b,c,", ",c,1", "b", "b,c,1,2"])
def test_a_bad_row_is_an_error_with_its_line(read, row):
    with pytest.raises(CowatchError, match="line 3"):
        read(f"a,b,1\nb,c,5\n{row}\nc,a,1\n")


@pytest.mark.parametrize("text", ["", "\n\n", "source,target\n"])
def test_an_empty_file_is_an_error(read, text):
    with pytest.raises(CowatchError, match="no edges"):
        read(text)


def test_a_saved_graph_has_jwalks_layout_and_reads_back(read, tmp_path):
    graph = read("007,b,2\nb,é,0\n")
    graph.save(tmp_path / "graph.npz")
    with np.load(tmp_path / "graph.npz") as file:
        assert set(file) == {"data", "indices", "indptr", "shape", "labels"}
    again = read_graph(tmp_path / "graph.npz")
    assert (again.labels, edges(again)) == (graph.labels, edges(graph))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"indices": [1, 9]}, "indices"),
        ({"indptr": [0, 3, 2]}, "indptr"),
        ({"data": [1, np.nan]}, "'b' links to 'a' with nan"),
        ({"labels": ["a"]}, "2 nodes but 1 labels"),
        ({"labels": [b"a", b"a"]}, "two nodes have the label 'a'"),
        ({"labels": np.array(["a", "b"], object)}, "plain arrays"),
        ({"shape": [2, 3]}, "square"),
    ],
)
def test_a_faulty_npz_is_an_error(tmp_path, change, cause):
    good = {"data": [1, 1], "indices": [1, 0], "indptr": [0, 1, 2], "shape": [2, 2], "labels": ["a", "b"]}
    np.savez(tmp_path / "graph.npz", **good | change)
    with pytest.raises(CowatchError, match=cause):
        read_graph(tmp_path / "graph.npz")


def test_matrices_frames_and_networkx_graphs_are_taken(tmp_path):
    matrix = sparse.csc_matrix([[0, 2, 0], [0, 0, 0], [0, 0, 0]])
    sparse.save_npz(tmp_path / "scipy.npz", matrix)
    network = nx.MultiDiGraph([(0, 1), (0, 1)])
    network.add_node(2)
    for source in (matrix, matrix.toarray(), tmp_path / "scipy.npz", network):
        graph = read_graph(source)
        assert (graph.labels, edges(graph)) == (["0", "1", "2"], {("0", "1"): 2})
    assert edges(read_graph(matrix, labels="xyz")) == {("x", "y"): 2}
    assert edges(read_graph(nx.Graph([("a", "b", {"weight": 3})]))) == {("a", "b"): 3, ("b", "a"): 3}
    assert edges(read_graph(pd.DataFrame({"source": [1], "target": ["b"]}))) == {("1", "b"): 1}
