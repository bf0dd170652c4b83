"""The `postsort` command: finds its subcommands, and turns every ending into an exit status."""

import gc
import sys
from importlib import import_module
from pathlib import Path
from typing import Any

import click

from postsort.producer.interrupts import stop_on_signals
from postsort.producer.repeats import refuse_repeats
from postsort.shared.cores import tune_process
from postsort.shared.errors import PostsortError
lazy from postsort.shared.names import printable

INTERRUPTED = 130

_COMMANDS = Path(__file__).with_name("commands")


class Commands(click.Group):
    """Loads a command's module only when that command is asked for."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(path.stem for path in _COMMANDS.glob("[a-z]*.py"))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        module = import_module(f"postsort.producer.commands.{cmd_name}")
        command: click.Command = getattr(module, cmd_name)
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if not ctx.resilient_parsing:
            refuse_repeats(ctx, args[0], args[1:])
        return super().resolve_command(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt as interrupt:
            _report("Interrupted.", interrupt)
            ctx.exit(INTERRUPTED)
        except BrokenPipeError:
            raise  # Click ends quietly when its reader, such as `head`, has left.
        except (PostsortError, OSError) as error:
            _report(f"Error: {error}", error)
            ctx.exit(error.exit_status if isinstance(error, PostsortError) else 1)


def _report(message: str, error: BaseException) -> None:
    for line in (*message.split("\n"), *getattr(error, "__notes__", ())):
        click.echo(printable(line), err=True)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="postsort")
def postsort() -> None:
    """Read handwritten postal codes in bulk, and give each piece of mail its bin.

    \b
    Example:
      postsort demo
      postsort submit scans/
      postsort review serve
    """


def main() -> None:
    stop_on_signals()
    tune_process(threads=sys.argv[1:2] in (["train"], ["evaluate"]))
    try:
        postsort()
    finally:
        gc.freeze()  # Spares the collection of everything at exit.
