import gzip
import io
import zipfile

import pytest

from postsort.shared.errors import UsageError
from postsort.shared.postal.directory import Directory

GEONAMES = (
    "US\t00501\tHoltsville\tNew York\tNY\tSuffolk\t103\t\t\t40.8154\t-73.0451\t4\n"
    "US\t10001\tNew York\tNew York\tNY\tNew York\t061\t\t\t40.7484\t-73.9967\t4\n"
)


def zipped(files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return buffer.getvalue()


@pytest.fixture
def load(tmp_path):
    def load(content, lengths=None):
        path = tmp_path / "codes"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return Directory.from_bytes(Directory.load(path, lengths).to_bytes())

    return load


FORMS = {
    "list": ("00501\n10001", None),
    "list with a title": ("Valid codes, 2025\n\nzip\r\n00501 \r\n\r\n10001\r\n", None),
    "list under a date": ("2025-01-31\nzip\n00501\n10001\n", None),
    "zip+4": ("00501-1234\n100010001\n10001\n", None),
    "named column": ("people,ZIP Code,city,state\n12345,00501,Holtsville,NY\n54321,10001,,\n", 2),
    "unnamed column": ("1;00501;Holtsville\n;;\n2;10001;New York\n", 1),
    "geonames": (GEONAMES, 2),
    "geonames with a place not located": (GEONAMES.replace("40.7484\t-73.9967", "\t"), 2),
    "geonames gzipped": (gzip.compress(GEONAMES.encode(), mtime=0), 2),
    "geonames zipped": (zipped({"readme.txt": "About", "US.txt": GEONAMES}), 2),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_lists_the_same_codes(load, form):
    content, names = FORMS[form]
    directory = load(content)
    assert set(directory.codes) == {"00501", "10001"}
    assert directory.place("00501") == {None: None, 1: "Holtsville", 2: "Holtsville, NY"}[names]


def test_a_zip_plus_4_is_looked_up_by_its_first_five(load):
    directory = load(GEONAMES)
    assert [code in directory for code in ("005011234", "005021234", "0050")] == [
        True,
        False,
        False,
    ]
    assert directory.place("100019999") == "New York, NY"


def test_the_places_can_be_read_but_not_changed():
    places = Directory({"00501": "Holtsville, NY", "10001": ""}).places
    assert places == {"00501": "Holtsville, NY", "10001": ""}
    with pytest.raises(TypeError):
        places["10001"] = "New York"


@pytest.mark.parametrize(
    "content",
    [
        GEONAMES.replace("US", "LU").replace("00501", "L-0501").replace("10001", "L-1001"),
        GEONAMES.replace("US", "LV").replace("00501", "LV-0501").replace("10001", "LV-1001"),
        GEONAMES.replace("US", "AZ").replace("00501", "AZ 0501").replace("10001", "AZ1001"),
        "L-0501\nL-1001\n",
        "id,postal code\nID-7001,L-0501\nID-7002,1001\n",
        "ID-7001,0501\nID-7002,1001\n",
    ],
    ids=range(6),
)
def test_a_countrys_prefix_is_no_part_of_a_code(load, content):
    assert set(load(content, lengths=(4,)).codes) == {"0501", "1001"}


def test_other_countries_codes_lose_their_spaces_and_hyphens(load):
    assert set(load("114 55\n00-950\n75001 CEDEX 01\n").codes) == {"11455", "00950", "75001"}
    assert set(load("8001\n1200\n", lengths=(4,)).codes) == {"8001", "1200"}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("zip\n10001\n501\n", r"line 3: 501 has 3 digits.* 00501\?"),
        (GEONAMES.replace("00501", "501"), r"line 1: 501 has 3 digits"),
        ("zip,people\n501,12345\n2134,54321\n", "line 2: 501 has 3 digits"),
        ("10001\n10002\n1000x\n", "line 3: '1000x' is not a code"),
        ("10001,12345\n10002,54321\n", "columns 1 and 2 could both hold the codes"),
        ("zip\n", "lists no codes"),
        ("", "lists no codes"),
        (zipped({"[Content_Types].xml": ""}), "is a workbook. Save its sheet as CSV"),
    ],
    ids=range(8),
)
def test_a_fault_is_refused_with_its_cause(load, content, message):
    with pytest.raises(UsageError, match=message):
        load(content)
