"""The `cowatch` command. Each module of `commands` defines one subcommand, named `command`."""

import pkgutil
from importlib import import_module
from typing import Any

import click

from stream_app.cli import commands
from stream_app.cli.logs import start_logging
from stream_app.errors import CowatchError


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(module.name for module in pkgutil.iter_modules(commands.__path__))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        return import_module(f"{commands.__name__}.{cmd_name}").command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # as in `cowatch tail | head`, which click ends quietly
        except (CowatchError, OSError) as error:
            raise click.ClickException(str(error)) from error


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110}
)
@click.version_option(package_name="cowatch")
def main() -> None:
    """What each viewer should watch next, seconds after the audience shows it."""
    start_logging()
