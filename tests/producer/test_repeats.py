import click
import pytest
from click.testing import CliRunner

from postsort.producer.cli import postsort as root
from postsort.producer.repeats import refuse_repeats
from scripts.write_reference import contexts


def test_no_command_drops_a_repeated_option():
    refused = set()
    for context in contexts(click.Context(root, info_name="postsort")):
        words = context.command_path.split()[1:]
        for option in context.command.params:
            if not isinstance(option, click.Option) or option.multiple:
                continue
            first, last = option.opts[0], option.opts[-1]
            if option.secondary_opts:
                twice = [first, option.secondary_opts[0]]
            elif option.is_flag:
                continue
            else:
                twice = [first, "1", f"{last}=2"]
            result = CliRunner().invoke(root, [*words, *twice])
            assert result.exit_code == 2 and "was given 2 times" in result.output, (words, twice)
            refused.add(" ".join([*words, first]))
    assert refused >= {"submit --plan", "review list --job", "results --since", "users add --role"}


@pytest.mark.parametrize(
    "line",
    [
        "results --job 1 --job 6 --since 2h",
        "results --source --since --since 2h",
        "submit --again --again scans",
        "submit --plan a.csv -- --plan",
        "review nonsense --job 1 --job 2",
    ],
)
def test_what_drops_nothing_is_left_to_the_command(line):
    name, *arguments = line.split()
    assert refuse_repeats(click.Context(root), name, arguments) is None
