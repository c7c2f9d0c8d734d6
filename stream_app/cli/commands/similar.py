from pathlib import Path

import click

from stream_app.cli.options import FILE, json_option, table_options
from stream_app.errors import CowatchError

OTHER_MATCHES = 3


@click.command()
@click.argument("model", type=FILE)
@click.argument("query")
@click.option("--titles", type=FILE, help="A table of ids and titles, such as movies.csv or u.item.")
@click.option("-k", type=click.IntRange(1), default=10, show_default=True, help="Neighbours to print.")
@click.option("--plot", type=click.Path(dir_okay=False, path_type=Path), help="Mark them on a t-SNE map.")
@table_options
@json_option
def command(
    model: Path,
    query: str,
    titles: Path | None,
    k: int,
    plot: Path | None,
    columns: str | None,
    delimiter: str | None,
    as_json: bool,
) -> None:
    """Print the items nearest to one, by cosine, in a model from `cowatch embed`.

    QUERY is an id or a part of a title. A gensim MODEL is a pickle: open only those that you trust.
    """
    import msgspec

    from stream_app.events import printable
    from stream_app.offline import Library, load_vectors, read_titles
    from stream_app.offline.neighbors import check_titles
    from stream_app.offline.plot import draw_map

    names = read_titles(titles, columns=columns, delimiter=delimiter) if titles else {}
    library = Library(load_vectors(model), names)
    if titles:
        check_titles(titles, names, library.vectors.index_to_key)
    matches = library.find(query, 1 + OTHER_MATCHES)
    if not matches:
        hint = "" if titles else ": pass --titles to search by title"
        raise CowatchError(f"no item in {model} has the id or title {query!r}{hint}")
    item, *others = matches
    neighbors = library.similar(item, k)
    if as_json:
        rows = [{"video_id": one, "title": library.title(one), "score": score} for one, score in neighbors]
        click.echo(msgspec.json.encode({"video_id": item, "title": library.title(item), "neighbors": rows}))
    else:

        def name(one: str) -> str:
            return printable(f"{names[one]} [{one}]" if one in names else str(one))

        if others:
            click.echo(f"Also matching: {'; '.join(map(name, others))}", err=True)
        click.echo(f"Nearest to {name(item)}")
        for one, score in neighbors:
            click.echo(f"{score:6.3f}  {name(one)}")
    if plot:
        draw_map(library, plot, [item, *(one for one, _ in neighbors)])
