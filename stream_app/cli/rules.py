"""The options of a command that asks for lists: one for each rule, and the publisher."""

import functools
from typing import TYPE_CHECKING, Any

import click
from msgspec import inspect

from stream_app.cli.options import Command
from stream_app.errors import CowatchError
from stream_app.rules import Rules, TextForm
from stream_app.rules.declaration import checked

if TYPE_CHECKING:
    from stream_app.recommender import Recommender

_SINGULARS = {"tags": ["--tag"], "exclude_tags": ["--exclude-tag"]}

k_option = click.option("-k", "--k", type=int, help="How many.  [default: 20, or all the candidates]")


def with_rules(command: Command) -> Command:
    """Add an option for each rule, and pass the command their result as `rules`."""
    fields: tuple[Any, ...] = inspect.type_info(Rules).fields  # type: ignore[attr-defined]
    forms = list(map(TextForm.of, fields))

    @functools.wraps(command)
    def run(**options: Any) -> Any:
        given = {form.name: form.read(texts) for form in forms if (texts := options.pop(form.name))}
        return command(rules=checked(given, Rules, strict=False), **options)

    decorated: Command = run
    for field, form in reversed(list(zip(fields, forms, strict=True))):
        decorated = click.option(
            *_SINGULARS.get(form.name, ()),
            f"--{form.name.replace('_', '-')}",
            form.name,
            multiple=True,
            metavar="JSON" if form.is_json else "TEXT",
            help=field.type.extra_json_schema["description"] + " May be repeated." * form.repeats,
        )(decorated)
    return decorated


def publishers_of(model: "Recommender") -> list[str]:
    if not (known := model.publishers()):
        raise CowatchError(
            "the saved model is empty: a worker saves at each snapshots.interval, and as it stops"
        )
    return known


def choose_publisher(known: list[str], named: str | None) -> str:
    """By default the only one, or else `default`."""
    from stream_app.events import DEFAULT_PUBLISHER

    publisher = named or (known[0] if len(known) == 1 else DEFAULT_PUBLISHER)
    if publisher not in known:
        raise CowatchError(
            f"the model has no publisher {publisher!r}: pass --publisher, one of {', '.join(known[:10])}"
        )
    return publisher
