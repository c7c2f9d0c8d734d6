"""Options that several commands share."""

import functools
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import click

Command = Callable[..., Any]
FILE = click.Path(exists=True, dir_okay=False, path_type=Path)

FLAGS = {
    "broker": click.option("--broker", metavar="HOST:PORT", help="Kafka.  [default: 127.0.0.1:9092]"),
    "state": click.option("--state", metavar="DIR", help="The folder of the saved model."),
    "name": click.option("--name", help="Prefix of the worker's group and of the topics that it writes."),
    "http": click.option("--http", metavar="HOST:PORT", help="Serve HTTP and the console here."),
    "tick": click.option("--tick", type=float, metavar="S", help="Seconds between ticks.  [default: 1]"),
    "seed": click.option("--seed", type=int, metavar="N", help="Seed of all that is random.  [default: 0]"),
    "threads": click.option("--threads", type=int, metavar="N", help="Threads for kernels.  [default: 1]"),
}

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def with_settings(*flags: str) -> Callable[[Command], Command]:
    """Add `--config` and the named flags, and pass the command their result as `settings`."""

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def run(config: Path | None, **options: Any) -> Any:
            from stream_app.settings import load_settings

            settings = load_settings(config, **{flag: options.pop(flag) for flag in flags})
            return command(settings=settings, **options)

        decorated: Command = run
        for flag in reversed(flags):
            decorated = FLAGS[flag](decorated)
        config = click.option("--config", type=FILE, envvar="COWATCH_CONFIG", help="Settings, in TOML.")
        return config(decorated)

    return decorate


def table_options(command: Command) -> Command:
    """Add `--columns` and `--delimiter`, for a command that reads a table."""
    columns = click.option(
        "--columns",
        metavar="NAMES",
        help="Names in order, for a file with no header, or pairs such as viewer_id=uid,video_id=media.",
    )
    delimiter = click.option("--delimiter", metavar="TEXT", help="What separates the columns.")
    return columns(delimiter(command))


def require_room(option: str, output: Path, inputs: Iterable[str | Path | None]) -> None:
    """Refuse an output that cannot be written or would replace an input, before the long work."""
    from stream_app.events.files.paths import files_named

    if not output.parent.is_dir():
        raise click.UsageError(f"{option}: there is no folder {output.parent}")
    read = (file for source in inputs if source for file in files_named(source))
    if output.is_file() and any(map(output.samefile, read)):
        raise click.UsageError(f"{option} would overwrite {output}, which is an input")
