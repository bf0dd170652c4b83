"""Write docs/reference.md from the commands' own help and the table of settings."""

from collections.abc import Iterator
from pathlib import Path

import click

from postsort.producer.cli import postsort
from postsort.shared.settings import SETTINGS

PAGE = Path(__file__).resolve().parents[1] / "docs/reference.md"

OPENING = """\
<!-- Written by `make reference` from the commands' help. Change the help, not this page. -->

# Commands and settings

`producer` is a second name for `postsort`. Data goes to standard output; progress and messages go
to standard error.

| exit status | meaning |
| --- | --- |
| 0 | All done. Pieces that wait for review count as done. |
| 1 | The work could not be finished. |
| 2 | Wrong usage. |
| 3 | Done, but some files failed. |
| 130 | Interrupted. |
"""


def contexts(parent: click.Context) -> Iterator[click.Context]:
    """The context of every command below `parent`, each group before its own commands."""
    group = parent.command
    if isinstance(group, click.Group):
        for name in group.list_commands(parent):
            context = click.Context(group.get_command(parent, name), parent, info_name=name)
            yield context
            yield from contexts(context)


def settings_table(commands: list[click.Context]) -> Iterator[str]:
    yield "| environment variable | default | meaning |"
    yield "| --- | --- | --- |"
    for setting in SETTINGS:
        default = f"`{setting.default}`" if setting.default else ""
        yield f"| `{setting.name}` | {default} | {setting.meaning} |"
    options = {
        option.envvar: option
        for context in commands
        for option in context.command.params
        if isinstance(option, click.Option) and option.envvar
    }
    for name in sorted(options.keys() - {setting.name for setting in SETTINGS}):
        yield f"| `{name}` | | Sets `{options[name].opts[0]}`. {options[name].help} |"


def render() -> str:
    settings = postsort.context_settings | {"terminal_width": 96}
    root = click.Context(postsort, info_name="postsort", **settings)
    commands = list(contexts(root))
    parts = [OPENING, "## Settings\n", "\n".join(settings_table(commands)) + "\n", "## Commands\n"]
    for context in commands:
        parts.append(f"### {context.command_path}\n\n```text\n{context.get_help()}\n```\n")
    return "\n".join(parts)


if __name__ == "__main__":
    PAGE.write_text(render(), encoding="utf-8")
