"""The commands that the manual tells people to paste."""

import os
import re
import shutil

from tests.support.commands import SCRIPTS
from tests.support.programs import ROOT, postgres_path


def lines_under(page, heading):
    """The lines of the shell blocks in one section of a page."""
    section = re.search(rf"^##+ {heading}\n(.*?)(^##|\Z)", (ROOT / page).read_text(), re.S | re.M)
    return "".join(re.findall(r"```sh\n(.*?)```", section[1], re.S)).splitlines()


def paste(postsort, lines, **env):
    assert lines
    folders = [SCRIPTS, postgres_path("pg_dump").parent, *os.get_exec_path()]
    env["PATH"] = os.pathsep.join(map(str, folders))
    return postsort.run("-ec", "\n".join(lines), program=shutil.which("sh"), env=env)
