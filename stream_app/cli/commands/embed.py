"""`cowatch embed`: vectors from an edge list or from ratings. It takes jwalk's command lines."""

import atexit
import functools
import gc
import logging
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from stream_app.cli.options import FILE, table_options

if TYPE_CHECKING:
    from stream_app.offline import Baskets, Likes, Walks

Options = dict[str, Any]

OUTPUT = click.Path(dir_okay=False, writable=True, path_type=Path)
COUNT = click.IntRange(1)
LEVELS = click.Choice(["debug", "info", "warning", "warn", "error", "critical"], case_sensitive=False)

IMPORTED_OBJECTS = 100_000  # none is garbage, and by default the collector would look at them over and over
TRAINING = ("embedding_size", "window_size", "epochs", "workers", "seed", "model")
WALKING = ("num_walks", "walk_length", "p", "q")
GRAPHS = (*WALKING, "save_graph", "stats")
RATINGS = ("min_rating", "min_count", "min_average", "user_ratings", "publisher", "evaluate")
UNUSED_BY = {"edges": RATINGS, "co-like": ("undirected",), "item2vec": (*GRAPHS, "undirected")}

option = functools.partial(click.option, show_default=True)
log = logging.getLogger(__name__)


@click.command()
@option("-i", "--input", required=True, metavar="FILE", help="An edge list, an .npz graph, or ratings.")
@option("-o", "--output", required=True, type=OUTPUT, help="Where the model goes.")
@option("--recipe", type=click.Choice(list(UNUSED_BY)), default="edges", help="The last two read ratings.")
@option("--format", type=click.Choice(["gensim", "word2vec"]), default="gensim", help="A model, or text.")
@table_options
@option("--has-header", is_flag=True, help="The first line of the edge list names its columns.")
@option("--undirected", is_flag=True, help="Each edge goes both ways.")
@option("-n", "--num-walks", type=COUNT, default=1, help="Walks from each node in an epoch.")
@option("--walk-length", type=COUNT, default=10, help="Nodes in a walk.")
@option("--p", default=1.0, help="node2vec's return parameter: higher turns back less.")
@option("--q", default=1.0, help="node2vec's in-out parameter: higher stays nearer.")
@option("--embedding-size", type=COUNT, show_default="200", help="Dimensions.")
@option("--window-size", type=COUNT, default=5, help="How far a node's context reaches, each way.")
@option("--epochs", type=COUNT, show_default="more for a small corpus", help="Passes, each on new sentences.")
@option("--workers", "--threads", type=COUNT, show_default="all cores", help="Threads.")
@option("--seed", type=click.IntRange(0), default=0, help="With one worker, a seed fixes the vectors.")
@option("-m", "--model", type=FILE, help="Go on from this gensim model, a pickle that you trust.")
@option("--min-rating", default=4.0, help="The lowest rating that is a like.")
@option("--min-count", type=COUNT, help="Likes that a link (co-like: 20) or an item (item2vec: 5) needs.")
@option("--min-average", type=float, help="Keep only items whose mean rating is this or more.")
@option(
    "--user-ratings",
    type=(int, int),
    metavar="MIN MAX",
    show_default="30 400 for item2vec",
    help="Keep only users who gave that many ratings.",
)
@option("--publisher", help="Whose ratings, where the input has several publishers.")
@option("--evaluate", is_flag=True, help="Also score the recipe on held-out viewers, beside popularity.")
@option("--save-graph", "--graph-path", type=OUTPUT, help="Write the graph as an .npz.")
@option("--stats", is_flag=True, help="Print how many different nodes a walk visits.")
@option("--plot", type=OUTPUT, help="Draw a t-SNE map, as .png, .svg or .pdf.")
@option("--titles", type=FILE, help="A table of ids and titles, for the map.")
@option("-l", "--log-level", type=LEVELS, default="info", metavar="LEVEL", help="Of standard error.")
@option("--debug", is_flag=True, help="Open a debugger on a failure.")
def command(log_level: str, debug: bool, **options: Any) -> None:
    """Learn a vector for each node of a graph (DeepWalk, node2vec) or each rated item (co-like, item2vec)."""
    from stream_app.errors import CowatchError

    logging.getLogger("stream_app").setLevel(log_level.upper())
    _check(options)
    gc.set_threshold(IMPORTED_OBJECTS)
    atexit.register(gc.freeze)  # or the last collections, a tenth of a small job, take every module apart
    try:
        _embed(options)
    except Exception as error:
        if debug and sys.stderr.isatty():
            import pdb

            log.exception("embed failed")
            pdb.post_mortem()
        if isinstance(error, MemoryError):
            raise CowatchError(f"the input and its vectors do not fit in memory: {error}") from error
        raise


def _check(options: Options) -> None:
    context, recipe = click.get_current_context(), options["recipe"]
    for name in UNUSED_BY[recipe]:
        if context.get_parameter_source(name) is not ParameterSource.DEFAULT:
            raise click.UsageError(f"--{name.replace('_', '-')} has no meaning for --recipe {recipe}")
    if options["evaluate"] and options["model"]:
        raise click.UsageError("--evaluate cannot hold viewers out of what --model has already learned")
    taken = {Path(options[name]).resolve(): name for name in ("model", "titles", "input") if options[name]}
    for name in filter(options.get, ("output", "save_graph", "plot")):
        other = taken.get(options[name].resolve())
        if other and (name, other) != ("output", "model"):
            raise click.UsageError(f"--{name} would overwrite the file of --{other}".replace("_", "-"))
        taken[options[name].resolve()] = name


def _embed(options: Options) -> None:
    from stream_app import offline
    from stream_app.offline.files import check_writable
    from stream_app.offline.models import check_format
    from stream_app.offline.neighbors import check_titles
    from stream_app.optional import require_gensim

    require_gensim("`cowatch embed`")
    check_writable(options["output"])
    if options["plot"]:
        from stream_app.offline.plot import check_plot, draw_map

        check_plot(options["plot"])
    titles = offline.read_titles(options["titles"]) if options["titles"] else {}
    likes = None if options["recipe"] == "edges" else _likes(options)
    if likes and options["evaluate"]:
        _evaluate(likes, options)
    corpus = _corpus(likes, options)
    check_format(corpus.labels, options["format"])
    if options["titles"]:
        check_titles(options["titles"], titles, corpus.labels)
    if isinstance(corpus, offline.Walks) and options["stats"]:
        click.echo(corpus.describe(options["seed"]))
    model = offline.train(corpus, **_pick(options, *TRAINING))
    offline.save_model(model, options["output"], options["format"])
    count, size = model.wv.vectors.shape
    log.info("saved %s vectors of %d dimensions in %s", f"{count:,}", size, options["output"])
    if options["plot"]:
        draw_map(offline.Library(model.wv, titles), options["plot"], seed=options["seed"])


def _pick(options: Options, *names: str) -> Options:
    """Those that were given, so that the others take the library's defaults."""
    return {name: options[name] for name in names if options[name] is not None}


def _likes(options: Options) -> "Likes":
    from stream_app.offline.likes import ITEM2VEC_USER_RATINGS, read_likes

    usual = ITEM2VEC_USER_RATINGS if options["recipe"] == "item2vec" else None
    reading = _pick(options, "min_rating", "min_average", "publisher", "columns", "delimiter")
    return read_likes(options["input"], user_ratings=options["user_ratings"] or usual, **reading)


def _corpus(likes: "Likes | None", options: Options) -> "Baskets | Walks":
    from stream_app import offline

    if likes is None:
        graph = offline.read_graph(
            options["input"], **_pick(options, "undirected", "has_header", "columns", "delimiter")
        )
    elif options["recipe"] == "co-like":
        graph = offline.co_like_graph(likes, **_pick(options, "min_count"))
    else:
        return offline.Baskets(likes, **_pick(options, "min_count"))
    log.info(
        "the graph has %s nodes and %s directed links", f"{len(graph.labels):,}", f"{len(graph.targets):,}"
    )
    if options["save_graph"]:
        graph.save(options["save_graph"])
    return offline.Walks(graph, **_pick(options, *WALKING))


def _evaluate(likes: "Likes", options: Options) -> None:
    from stream_app.evaluation.held_out import HeldOut
    from stream_app.offline import recommend_items, train

    held = HeldOut(likes.by_viewer(), seed=options["seed"])
    corpus = _corpus(likes.without(held.viewers), options | {"save_graph": None})
    model = train(corpus, **_pick(options, *TRAINING))
    ours, popular = held.score(functools.partial(recommend_items, model)), held.score_popular()
    click.echo(
        f"{len(held.viewers):,} held-out viewers; ten likes predict the rest; lists of 10; 95% intervals"
    )
    click.echo(f"{'':12}{options['recipe']:26}popularity")
    for measure in ("precision", "recall", "ndcg", "hit_rate", "coverage"):
        cells = [f"{f.value:.3f} ({f.low:.3f} to {f.high:.3f})" for f in (ours[measure], popular[measure])]
        click.echo(f"{measure:12}{cells[0]:26}{cells[1]}")
