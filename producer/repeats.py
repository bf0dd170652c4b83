"""Refuse an option that is given twice and takes one value. Click would keep the last alone."""

from collections import Counter

import click


def refuse_repeats(parent: click.Context, name: str, arguments: list[str]) -> None:
    """Check the arguments of one of a group's commands, and of any command below that."""
    group = parent.command
    command = group.get_command(parent, name) if isinstance(group, click.Group) else None
    if command is None:
        return
    # Other mistakes are passed over here. Click reports them when it parses in earnest.
    context = click.Context(command, parent, name, resilient_parsing=True)
    _, rest, given = command.make_parser(context).parse_args(list(arguments))
    for option, times in Counter(given).items():
        if times > 1 and isinstance(option, click.Option) and _would_drop_a_value(option):
            names = " or ".join([*option.opts[:1], *option.secondary_opts])
            raise click.UsageError(f"{names} was given {times} times. Give it once.", context)
    if rest:
        refuse_repeats(context, rest[0], rest[1:])


def _would_drop_a_value(option: click.Option) -> bool:
    only_turns_on = option.is_flag and not option.secondary_opts
    return not (option.multiple or option.count or only_turns_on)
