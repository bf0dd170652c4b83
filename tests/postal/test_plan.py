import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from postsort.shared.errors import UsageError
from postsort.shared.postal.plan import Plan, default_bin

CLEAN = 'codes,bin\n005,Mid-Island\n"035-037, 050-053",Zürich\n5*,West\n00501,Tax office\n'
SEEDED = settings(derandomize=True, database=None, deadline=None, max_examples=200)


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    path = tmp_path_factory.mktemp("plans") / "plan.csv"

    def load(content, **options):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return Plan.load(path, **options)

    return load


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("00544", "Mid-Island"),
        ("00501", "Tax office"),
        ("005011234", "Tax office"),
        ("03600", "Zürich"),
        ("05399", "Zürich"),
        ("59999", "West"),
        ("03800", None),
        ("0", None),
    ],
)
def test_the_most_specific_entry_gives_the_bin(load, code, expected):
    assert Plan.from_bytes(load(CLEAN).to_bytes()).bin_for(code) == expected


def test_a_zip_plus_4_matches_its_first_five_unless_a_longer_entry_exists(load):
    plan = load("10001,A\n10001-2345,B\n100012400-100012499,C\n*,rest")
    codes = ["10001", "100019999", "100012345", "100012450", "10002"]
    assert list(map(plan.bin_for, codes)) == ["A", "A", "B", "C", "rest"]


def test_without_a_plan_the_bin_is_the_first_three_digits():
    assert [default_bin("00501"), default_bin("7")] == ["005", "7"]


SEMICOLONS = CLEAN.replace(",", ";").replace('"035-037; 050-053"', "035-037, 050-053")
SAVED = {
    "semicolons": SEMICOLONS,
    "tabs": SEMICOLONS.replace(";", "\t"),
    "sep line": "sep=;\n" + SEMICOLONS,
    "excel": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "windows": CLEAN.encode("cp1252"),
    "unicode text": SEMICOLONS.replace(";", "\t").encode("utf-16"),
    "old mac": CLEAN.replace("\n", "\r"),
    "titles": "Sort plan, floor 2\n2025-01-31\n\n" + SEMICOLONS,
    "empty rows and columns": "".join(f",{line},,\n,,,,\n\n" for line in CLEAN.splitlines()),
    "no header": CLEAN.partition("\n")[2],
    "other header": CLEAN.replace("codes,bin", "ZIP 3,Destination"),
    "named column": "".join(
        f"{line.replace(';', ';x;')}\n" for line in SEMICOLONS.replace("bin", " BIN").splitlines()
    ),
    "kept as text": CLEAN.replace("005,", '"=""005""",').replace("00501", "'00501"),
    "long dashes": CLEAN.replace("5-037", "5 – 037"),
    "footer": CLEAN + "Total,4\nPrinted on Monday\n",
}


@pytest.mark.parametrize("form", SAVED)
def test_a_plan_is_the_same_however_it_was_saved(load, form):
    assert load(SAVED[form]).to_bytes() == load(CLEAN).to_bytes()


@pytest.mark.parametrize("name", ["A→B", "€5", "Łódź", "東京"])
def test_a_bins_name_in_utf_8_is_kept_whatever_it_holds(load, name):
    assert load(f"codes,bin\n100,{name}\n").bin_for("10001") == name


def test_a_mistyped_first_row_is_not_taken_for_a_header(load):
    with pytest.raises(UsageError, match="line 1: '1OO' is not a code"):
        load("1OO,A\n101,B\n")


def test_bin_column_names_the_bin_among_several(load):
    content = "zip3,area,scf_name\n005,MID,SCF MID\n"
    assert load(content, bin_column="SCF name").bin_for("00501") == "SCF MID"
    with pytest.raises(UsageError, match="--bin-column: 'area', 'scf_name'"):
        load(content)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("100,A\n5,B", r"line 3: 5 is too short .* 005\? .* write 5\*"),
        ("35-37,A", "line 2: 35-37 is too short"),
        ("10001,A\n2134,B", r"line 3: 2134 has 4 digits.* 02134\?"),
        ("5011234,B", r"line 2: .* 005011234\?"),
        ("501,A\n10001,B", r"line 2: 501 stands among whole codes.* 00501\?"),
        ("100,A\n\n100,B", "lines 2 and 4"),
        ("100-105,A\n200,C\n103-108,B", "lines 2 and 4: 100-105 .* and 103-108"),
        ("5*,A\n500-599,B", "lines 2 and 3"),
        ("105-100,A", "line 2: the range 105-100 runs backwards"),
        ("100-10599,A", "line 2: the ends of the range"),
        ("1O5,A", "line 2: '1O5' is not a code"),
        ("Oct-12,A", "line 2: 'Oct-12' is not a code"),
        ("100,\n200,B", "line 2: 100 has no bin"),
        ("100,A\n,B", "line 3: the first column holds no code"),
        ("035-037, 050-053,A", "line 2: the row has 3 cells"),
        ("100,Boston, MA", "line 2: the row has 3 cells"),
        ('100,"A\n200,B\n', "line 2: a quotation mark is never closed"),
        ("", "holds no plan"),
    ],
)
def test_a_fault_is_refused_with_its_line(load, rows, message):
    with pytest.raises(UsageError, match=message):
        load("code,bin\n" + rows)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("centre id,bin,zip3\n117,A,005", "line 1: the codes must be in the first column"),
        ("zip,to,bin\n035,037,A", "line 1: 'to' ends a range"),
        ("from,to\n035,037", "has ranges but no bins"),
        ("from,to,bin\n10001,2345,A", "line 2: the ends of the range 10001 to 2345 differ"),
        ("from,to,bin\n600,999,A\n10000,19999,B", r"line 2: 600 stands among .* 00600\?"),
        ("from,to,bin\n3000,3899,A", r"line 2: 3000 has 4 digits.* 03000\?"),
        ("from,to,bin\n035,037,A\n,039,B", "line 3: the first column holds no code"),
        ("bin,codes\nBoston, MA,021", "line 2: the row has 3 cells"),
        ("bin,codes\nA,021, 022", "line 2: the row has 3 cells"),
    ],
)
def test_columns_that_could_be_misread_are_refused(load, content, message):
    with pytest.raises(UsageError, match=message):
        load(content)


LAYOUTS = {
    "bin first": "bin,codes\nNorth,035-037\n7,10001\n",
    "bin first, titled": "Plan;2025-01-31\n\nBin;ZIP;Note\nNorth;035-037;x\n7;10001\nTotal;2\n",
    "from and to": "from,to,bin\n035,037,North\n10001,10001,7\n",
    "an empty end": "ZIP from,ZIP to,Destination\n035,037,North\n10001,,7\n",
    "bin, to and from": "bin,last zip,first zip\nNorth,037,035\n7,10001,10001\n",
    "a record's number first": "id,start,end,bin\n1,035,037,North\n2,10001,10001,7\n",
    "a name first": "area,codes,bin\nVermont,035-037,North\nNew York,10001,7\n",
    "a bin headed to": "zip,to\n035-037,North\n10001,7\n",
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_columns_may_come_in_any_order(load, layout):
    assert load(LAYOUTS[layout]).to_bytes() == load("035-037,North\n10001,7").to_bytes()


@pytest.mark.parametrize("header", ["", "Destination,ZIP codes\n"])
def test_a_first_column_of_words_is_the_bin_whatever_its_name(load, header):
    plan = load(header + "North,035-037\nSouth,3*\n")
    assert [plan.bin_for("03601"), plan.bin_for("30301")] == ["North", "South"]


def test_a_first_column_of_numbers_is_the_bin_when_it_is_said_to_be(load):
    assert load("bin,codes\n117,005").bin_for("00501") == "117"
    assert load("117,005", bin_column="1").bin_for("00501") == "117"


def test_short_codes_are_exact_in_a_job_that_reads_them(load):
    plan = load("1234,A\n123,B\n", lengths=(4, 5))
    assert list(map(plan.bin_for, ["1234", "1235", "12345"])) == ["A", "B", "B"]
    assert load("0-4,low\n5-9,high\n", lengths=(1,)).bin_for("7") == "high"


@st.composite
def entries(draw):
    """An entry as it is written, and the four-digit codes that it covers."""
    digits = draw(st.integers(1, 4))
    first = draw(st.integers(0, 10**digits // 4))
    last = first + draw(st.sampled_from([0, 0, 1, 10**digits // 5]))
    star = "*" * (digits < 3)
    text = "-".join(dict.fromkeys(f"{end:0{digits}}{star}" for end in (first, last)))
    scale = 10 ** (4 - digits)
    return text, frozenset(range(first * scale, (last + 1) * scale))


@SEEDED
@given(
    st.lists(st.tuples(entries(), st.sampled_from(["A", "B, b", "7"])), min_size=1, max_size=6),
    st.sampled_from(",;\t|"),
)
def test_any_plan_is_refused_as_ambiguous_or_bins_by_its_narrowest_entry(load, rows, separator):
    writer = csv.writer(text := io.StringIO(), delimiter=separator)
    writer.writerows([("code", "bin"), *((written, name) for (written, _), name in rows)])
    covers = [(codes, name) for (_, codes), name in rows]
    clashes = [
        f"lines {i} and {j}:"
        for i, (one, name) in enumerate(covers, 2)
        for j, (other, other_name) in enumerate(covers, 2)
        if i < j and name != other_name and one & other and not (one < other or other < one)
    ]
    if clashes:
        with pytest.raises(UsageError, match="|".join(clashes)):
            load(text.getvalue(), lengths=(4,))
        return
    plan = Plan.from_bytes(load(text.getvalue(), lengths=(4,)).to_bytes())
    edges = {code for codes, _ in covers for code in (min(codes), max(codes), max(codes) + 1)}
    for code in edges | {0, 9999}:
        matches = [(len(codes), name) for codes, name in covers if code in codes]
        assert plan.bin_for(f"{code:04}") == min(matches, default=(0, None))[1]


@SEEDED
@given(st.text('0159*-,;" \n\tA', max_size=40))
def test_any_text_is_a_plan_or_a_usage_error_that_names_the_file(load, text):
    try:
        plan = load(text)
    except UsageError as error:
        assert "plan.csv" in str(error)
    else:
        assert plan.entries
        assert all(entry.bin for entry in plan.entries)
