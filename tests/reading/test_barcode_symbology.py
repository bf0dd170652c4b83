import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from postsort.shared.reading.barcode.symbology import decode, decode_halves, encode

EXAMPLE = "01234567094987654321"
FROM_THE_STANDARD = {
    (EXAMPLE, ""): "ATTFATTDTTADTAATTDTDTATTDAFDDFADFDFTFFFFFTATFAAAATDFFTDAADFTFDTDT",
    (EXAMPLE, "01234"): "DTTAFADDTTFTDTFTFDTDDADADAFADFATDDFTAAAFDTTADFAAATDFDTDFADDDTDFFT",
    (EXAMPLE, "012345678"): "ADFTTAFDTTTTFATTADTAAATFTFTATDAAAFDDADATATDTDTTDFDTDATADADTDFFTFA",
    (EXAMPLE, "01234567891"): "AADTFFDFTDADTAADAATFDTDDAAADDTDTTDAFADADDDTFFFDDTTTADFAAADFTDAADA",
}
FROM_REPORTLAB = {
    (
        "10244670084704729900",
        "",
    ): "AATTFFTAAAFDFTFFDDFDAFDTTTTFTDADATFFDAFADAFATAADATTDATTTATAFDTTAT",
    (
        "34855408515433566402",
        "51058",
    ): "DFTDTFFAAATATTAFFTDDDDADTDAADFDFDTATFADFTDAFAFTADFDFTAAADDFATAFFA",
    (
        "93697579536799499167",
        "137794863",
    ): "DFFTFFTTADTDADFFTTDTFFFATDATADTDTAAFAFDADDFDTFDTDAATDDFDTTDTFTFAT",
    (
        "90860007216301512743",
        "13372279949",
    ): "TAFFFDFTDTADFFDFAADDFFFTDTFTFTAATTAAADTTAFDTDFDFTDTAFDATAFAATATAD",
}

payloads = st.tuples(
    st.from_regex(r"[0-9][0-4][0-9]{18}", fullmatch=True),
    st.from_regex(r"([0-9]{5}([0-9]{4}([0-9]{2})?)?)?", fullmatch=True),
)
halves = st.integers(0, 129)
quick = settings(max_examples=100, derandomize=True, deadline=None)


def with_wrong_halves(payload, wrong):
    inked = [state in half for state in encode(*payload) for half in ("DF", "AF")]
    return [each != (index in wrong) for index, each in enumerate(inked)]


@pytest.mark.parametrize(("payload", "bars"), (FROM_THE_STANDARD | FROM_REPORTLAB).items())
def test_known_barcodes_are_written_and_read(payload, bars):
    assert encode(*payload) == bars
    assert decode(bars) == payload


@pytest.mark.parametrize("length", [0, 5, 9, 11])
@pytest.mark.parametrize(("tracking", "digit"), [("0" * 20, "0"), ("94" + "9" * 18, "9")])
def test_the_least_and_greatest_codes_keep_their_length(length, tracking, digit):
    assert decode(encode(tracking, digit * length)) == (tracking, digit * length)


@quick
@given(payloads)
def test_what_is_written_is_read_upright_and_never_upside_down(payload):
    bars = encode(*payload)
    assert decode(bars) == payload
    assert decode(bars[::-1].translate(str.maketrans("AD", "DA"))) is None


@quick
@given(payloads, st.sets(halves, min_size=1, max_size=12))
def test_halves_that_are_plainly_wrong_are_not_repaired(payload, wrong):
    assert decode_halves(with_wrong_halves(payload, wrong)) is None


@quick
@given(payloads, halves, st.sets(halves, max_size=3))
def test_a_wrong_half_among_a_few_doubtful_ones_is_repaired(payload, wrong, others):
    assert decode_halves(with_wrong_halves(payload, {wrong}), {wrong, *others}) == payload


@pytest.mark.parametrize("doubtful", [range(1, 8), range(130)])
def test_nothing_is_repaired_amid_much_doubt(doubtful):
    assert decode_halves(with_wrong_halves((EXAMPLE, "01234"), {7}), doubtful) is None


@quick
@given(st.text("FADT", min_size=65, max_size=65) | st.text(max_size=70))
def test_other_text_is_no_barcode(text):
    assert decode(text) is None


@pytest.mark.parametrize(
    "payload", [(EXAMPLE[1:], ""), ("05" + EXAMPLE[2:], ""), (EXAMPLE, "1234"), (EXAMPLE, "1234x")]
)
def test_codes_that_the_standard_does_not_allow_are_refused(payload):
    with pytest.raises(ValueError, match="code has"):
        encode(*payload)
