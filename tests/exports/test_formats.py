import csv
import io
import json
from datetime import datetime

import openpyxl
import pytest

from postsort.shared.errors import PostsortError
from postsort.shared.exports.output import whole_file
from postsort.shared.exports.tables import Table
from postsort.shared.exports.text_formats import write_aligned, write_csv, write_json
from postsort.shared.exports.xlsx import write_xlsx

FORMULAS = ["=1+1.png", "+1.png", "-1.png", "@SUM(1).png", "\t=1.png", " =1.png"]
AWKWARD = ["00501", 'a,"b";c.png', "two\nlines\r.png", "<b>&amp;.png", " ü 字 .png", "100%s.png"]
TIME = "2025-01-31T09:30:00.250000Z"


def written(write, sources, **options):
    rows = [(source, number / 4 or None, TIME) for number, source in enumerate(sources)]
    chunks = [rows[start : start + 100] for start in range(0, len(rows), 100)]
    columns = {"source": "text", "margin": "number", "at": "time"}
    write(Table("results", columns, chunks, rows.__len__), buffer := io.BytesIO(), **options)
    return buffer.getvalue()


def csv_rows(sources):
    return list(csv.reader(io.StringIO(written(write_csv, sources).decode(), newline="")))


def workbook(sources, **options):
    return openpyxl.load_workbook(io.BytesIO(written(write_xlsx, sources, **options)))


def test_csv_gives_back_every_value():
    rows = csv_rows(AWKWARD)
    assert rows[:3] == [["source", "margin", "at"], ["00501", "", TIME], [AWKWARD[1], "0.25", TIME]]
    assert [row[0] for row in rows[1:]] == AWKWARD


@pytest.mark.parametrize("name", FORMULAS)
def test_csv_keeps_a_formula_as_text_among_many_plain_names(name):
    assert csv_rows([*map(str, range(80)), name])[-1][0] == "'" + name


def test_json_gives_back_every_value():
    sources = [*AWKWARD, *FORMULAS, *map(str, range(200))]
    rows = json.loads(written(write_json, sources))
    assert rows[0] == {"source": "00501", "margin": None, "at": TIME}
    assert [(row["source"], row["margin"]) for row in rows[1:]] == [
        (source, number / 4) for number, source in enumerate(sources[1:], 1)
    ]


def test_xlsx_holds_text_numbers_and_times_as_such():
    sheet = workbook(AWKWARD + FORMULAS).active
    cells = [(cell.value, cell.data_type, cell.number_format) for cell in sheet["A"][1:]]
    assert cells == [(source, "s", "@") for source in AWKWARD + FORMULAS]
    assert [sheet["B2"].value, sheet["B3"].value] == [None, 0.25]
    assert sheet["C2"].value == datetime(2025, 1, 31, 9, 30, 0, 250_000)


def test_xlsx_spells_control_characters_as_excel_does():
    values = [cell.value for cell in workbook(["a\x01.png", "_x0041_.png"]).active["A"][1:]]
    assert list(map(openpyxl.utils.escape.unescape, values)) == ["a\x01.png", "_x0041_.png"]


@pytest.mark.parametrize(("count", "sheets"), [(0, 1), (120, 1), (121, 2), (250, 3)])
def test_xlsx_rows_past_a_sheets_limit_go_on_in_the_next(count, sheets):
    sources = list(map(str, range(count)))
    columns = [[cell.value for cell in sheet["A"]] for sheet in workbook(sources, sheet_rows=121)]
    assert [column[0] for column in columns] == ["source"] * sheets
    assert [value for column in columns for value in column[1:]] == sources


def test_no_rows_is_a_header_or_an_empty_array():
    assert csv_rows([]) == [["source", "margin", "at"]]
    assert json.loads(written(write_json, [])) == []


def test_a_table_does_not_pass_control_characters_to_the_terminal():
    lines = written(write_aligned, ["\x1b[2J\n.png"]).decode().splitlines()
    assert [line.split()[0] for line in lines] == ["source", r"\x1b[2J\n.png"]


def test_an_interrupted_export_leaves_the_earlier_file_and_nothing_else(tmp_path):
    (path := tmp_path / "out.csv").write_text("earlier")
    with pytest.raises(KeyboardInterrupt), whole_file(path) as file:
        file.write(b"half")
        raise KeyboardInterrupt
    assert {each.name: each.read_text() for each in tmp_path.iterdir()} == {"out.csv": "earlier"}


def test_a_file_that_cannot_be_written_is_named(tmp_path):
    with pytest.raises(PostsortError, match=r"Cannot write .*out\.csv: No such file"):
        whole_file(tmp_path / "missing" / "out.csv").__enter__()


@pytest.mark.parametrize(("count", "last"), [(26, "Z"), (27, "AA"), (52, "AZ"), (703, "AAA")])
def test_a_workbook_may_have_more_columns_than_there_are_letters(count, last):
    columns = dict.fromkeys((f"c{number}" for number in range(count)), "number")
    write_xlsx(Table("wide", columns, [[range(count)]], lambda: 1), buffer := io.BytesIO())
    sheet = openpyxl.load_workbook(buffer, read_only=True).active
    assert sheet.calculate_dimension() == f"A1:{last}2"
    assert list(sheet.values) == [tuple(columns), tuple(range(count))]
