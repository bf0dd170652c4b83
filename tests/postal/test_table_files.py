"""Workbooks, limits and damaged files, for plans and directories alike."""

import datetime
import gzip
import io
import random
import tracemalloc
import zipfile

import openpyxl
import pytest

from postsort.shared.errors import UsageError
from postsort.shared.postal import limits
from postsort.shared.postal.directory import Directory
from postsort.shared.postal.plan import Plan
from tests.postal.test_directory import GEONAMES, zipped
from tests.postal.test_plan import CLEAN, LAYOUTS
from tests.scans.fuzzing import damage_bytes


def workbook(rows, number_format="General", before=()):
    """The rows start at B2. Each of `before` is an earlier sheet's state and its one cell."""
    book = openpyxl.Workbook()
    for state, text in before:
        earlier = book.create_sheet(index=0)
        earlier.sheet_state, earlier["A1"] = state, text
    for row, values in enumerate(rows, 2):
        for column, value in enumerate(values, 2):
            cell = book["Sheet"].cell(row, column, value)
            if column == 2 and isinstance(value, int | float):
                cell.number_format = number_format
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()


def with_sheet_changed(data, change):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    return zipped(parts | {(name := "xl/worksheets/sheet1.xml"): change(parts[name])})


@pytest.fixture
def write(tmp_path):
    def write(content):
        (tmp_path / "table").write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / "table"

    return write


@pytest.mark.parametrize(
    ("value", "number_format", "code"),
    [
        ("00501", "@", "00501"),
        (501, "00000", "00501"),
        (501.0, "00000;@", "00501"),
        (501, '"D-"00000', "00501"),
        (501, "000\\ 00", "00501"),
        (10001, "General", "10001"),
        (10001, "#,##0.00", "10001"),
        (5011234, "00000\\-0000", "005011234"),
        (501, "[<=99999]00000;00000\\-0000", "00501"),
        (5011234, "[<=99999]00000;00000\\-0000", "005011234"),
    ],
)
def test_a_workbooks_code_has_the_zeros_that_its_cell_shows(write, value, number_format, code):
    path = write(workbook([["zip", "bin"], [], [value, 7]], number_format))
    assert [(entry.first, entry.bin) for entry in Plan.load(path).entries] == [(code, "7")]
    assert list(Directory.load(path).codes) == [code[:5]]


def test_the_first_visible_sheet_with_anything_in_it_is_read(write):
    data = workbook([["10001", "New York"]], before=[("hidden", "99999"), ("visible", None)])
    assert Directory.load(write(data)).places == {"10001": "New York"}


def test_rows_past_a_sheets_stated_extent_are_read(write):
    data = workbook([["10001"], ["10002"], ["10003"]])
    data = with_sheet_changed(data, lambda xml: xml.replace(b'"B2:B4"', b'"B2:B2"'))
    assert len(Directory.load(write(data)).codes) == 3


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (workbook([["zip", "bin"], [2134, "A"]]), r"line 3: 2134 has 4 digits.* 02134\?"),
        (workbook([["100", "A"], [datetime.date(2025, 10, 12), "B"]]), "line 3: 'date:2025-10-12"),
        (workbook([]), "holds no plan"),
        (with_sheet_changed(workbook([["100", "A"]]), lambda xml: xml[:-150]), "is damaged"),
        (b"\xd0\xcf\x11\xe0" + bytes(500), "old or a locked workbook"),
    ],
    ids=range(5),
)
def test_a_workbooks_fault_is_refused_with_its_cause(write, content, message):
    with pytest.raises(UsageError, match=message):
        Plan.load(write(content))


@pytest.mark.parametrize("load", [Plan.load, Directory.load])
def test_a_huge_file_is_refused_without_being_read_whole(write, load):
    with (path := write(b"")).open("wb") as file:
        file.truncate(8 * limits.MAX_TABLE_BYTES)
    tracemalloc.start()
    try:
        with pytest.raises(UsageError, match="past the limit of 128 MiB"):
            load(path)
        assert tracemalloc.get_traced_memory()[1] < 2 * limits.MAX_TABLE_BYTES
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("name", ["gzip", "US.txt", "xl/workbook.xml"])
def test_a_small_file_that_unpacks_past_the_limit_is_refused(write, name):
    mebibytes = (limits.MAX_TABLE_BYTES >> 20) + 1
    path = write(gzip.compress(bytes(1 << 20)) * mebibytes)
    if name != "gzip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            archive.writestr(name, bytes(mebibytes << 20))
    with pytest.raises(UsageError, match="past the limit of 128 MiB"):
        Directory.load(path)


@pytest.mark.parametrize(
    ("row", "count", "limit"),
    [
        ("1\n", limits.MAX_ROWS + 1, "2,000,000 rows"),
        ("1" + "," * 999 + "\n", limits.MAX_CELLS // 1000 + 1, "12,000,000 cells"),
        ('"' + "100 " * 1000 + '",A\n', limits.MAX_PLAN_ENTRIES // 1000 + 1, "500,000 entries"),
    ],
    ids=["rows", "cells", "entries"],
)
def test_a_table_past_a_limit_is_refused(write, row, count, limit):
    with pytest.raises(UsageError, match=f"past the limit of {limit}"):
        Plan.load(write(row * count))


def sound_tables():
    book = workbook([["zip", "bin"], [501, "A"], ["10001", 7]], "00000")
    texts = [text.encode() for text in (CLEAN, GEONAMES, *LAYOUTS.values())]
    packed = [gzip.compress(texts[0], mtime=0), zipped({"plan.csv": CLEAN})]
    return [*texts, *packed, CLEAN.encode("utf-16"), book]


def damaged_table(data, rng):
    if b"xl/workbook.xml" in data and rng.random() < 0.5:
        return with_sheet_changed(data, lambda xml: damage_bytes(xml, rng))
    if rng.random() < 0.5:
        return damage_bytes(data, rng)
    for _ in range(rng.randint(1, 4)):
        at = rng.randrange(len(data))
        data = data[:at] + bytes([rng.choice(b'019,;"\n\t-* A')]) + data[at + rng.randrange(6) :]
    return data


@pytest.mark.parametrize("load", [Plan.load, Directory.load])
def test_a_damaged_table_loads_or_is_refused_by_name(write, load):
    rng, tables, loaded = random.Random(0), sound_tables(), 0
    for _ in range(400):
        path = write(damaged_table(rng.choice(tables), rng))
        try:
            loaded += bool(load(path).to_bytes())
        except UsageError as error:
            assert str(path) in str(error)
    assert 0 < loaded < 400
