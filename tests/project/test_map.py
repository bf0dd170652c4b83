"""The contributors' map is true of the code."""

import re
from importlib import import_module
from operator import attrgetter

from tests.support.programs import ROOT

MAP = (ROOT / "docs/contributing.md").read_text()


def test_every_file_and_function_on_the_map_exists():
    paths = re.findall(r"`(\w+/[\w/.]*)`", MAP)
    assert len(paths) > 40 and [path for path in paths if not (ROOT / path).exists()] == []
    steps = re.findall(r"\| `([\w.]+)` \| `([\w/]+)\.py` \|", MAP)
    assert len(steps) >= 10
    for function, path in steps:
        module = import_module(f"postsort.{path.replace('/', '.')}")
        assert callable(attrgetter(function)(module)), function


def test_one_module_writes_the_table_of_pieces():
    write = re.compile(
        r"\bpieces\.(insert|update|delete)\(|(insert|update|delete)\(pieces\b"
        r"|insert_rows\(\s*\w+,\s*pieces\b|(INTO|UPDATE|DELETE FROM) pieces\b"
    )
    sources = (path for init in ROOT.glob("*/py.typed") for path in init.parent.rglob("*.py"))
    writers = [
        p.name for p in sources if "migrations" not in p.parts and write.search(p.read_text())
    ]
    assert writers == ["piece_writes.py"]
