"""Find barcodes on envelopes that are drawn here, as a printer and a scanner would leave them."""

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from postsort.shared.reading.barcode import encode, find_barcodes

TRACKING, ROUTING = "00270123456200800001", "98765432101"
BARS = encode(TRACKING, ROUTING)
DPI = 600
LINES = ["MILLIE WILLIAMS", "1111 HILLMILL LN", "KILLINGLY CT 06241-1111"]


def draw_bars(page, bars, left, middle, pitch=1 / 22, width=0.02, tracker=0.048, full=0.145):
    """Lengths are in inches."""
    for index, state in enumerate(bars):
        x = left + index * pitch
        top = middle - (full if state in "AF" else tracker) / 2
        bottom = middle + (full if state in "DF" else tracker) / 2
        if state != " ":
            page[
                round(top * DPI) : round(bottom * DPI), round(x * DPI) : round((x + width) * DPI)
            ] = 20


def label(bars=BARS, gap=0.04, paper=235, **sizes):
    """An address of 4 by 1.2 inches, with its bars `gap` from the lines above and below."""
    page = np.full((round(1.2 * DPI), 4 * DPI), paper, np.uint8)
    clear = sizes.get("full", 0.145) / 2 + gap
    for line, base in zip(LINES, (0.5 - clear, 0.6 + clear, 0.77 + clear), strict=True):
        cv2.putText(page, line, (240, round(base * DPI)), cv2.FONT_HERSHEY_SIMPLEX, 2.7, 20, 7)
    draw_bars(page, bars, 0.4, 0.5, **sizes)
    return page


def scan(page, dpi=200, degrees=0, taper=0, blur=0, noise=3, one_bit=False, seed=0):
    """With `taper`, the page's right end is that share smaller than its left."""
    page = cv2.resize(page, None, fx=dpi / DPI, fy=dpi / DPI, interpolation=cv2.INTER_AREA)
    page = np.pad(page, ((dpi // 2, dpi // 2), (0, 0)), mode="edge")
    height, width = page.shape
    warp = np.vstack([cv2.getRotationMatrix2D((width / 2, height / 2), degrees, 1), [0, 0, 1]])
    warp[2, 0] = taper / width
    page = cv2.warpPerspective(page, warp, (width, height), borderMode=cv2.BORDER_REPLICATE)
    if blur:
        page = cv2.GaussianBlur(page, (0, 0), blur * dpi)
    grain = np.random.default_rng(seed).standard_normal(page.shape, np.float32)
    page = (page + noise * grain).clip(0, 255).astype(np.uint8)
    if one_bit:
        return cv2.threshold(page, 0, 255, cv2.THRESH_OTSU)[1]
    return cv2.imdecode(cv2.imencode(".jpg", page, [cv2.IMWRITE_JPEG_QUALITY, 60])[1], 0)


def routings(page):
    return [barcode.routing for barcode in find_barcodes(page)]


@pytest.mark.parametrize("routing", ["", "00501", "005011234", ROUTING])
@pytest.mark.parametrize("dpi", [150, 300, 600])
def test_each_length_of_routing_code_reads_at_each_resolution(routing, dpi):
    assert routings(scan(label(encode(TRACKING, routing)), dpi)) == [routing]


@pytest.mark.parametrize("turn", [0, 90, 180, 270])
def test_the_box_and_turn_lead_back_to_the_upright_bars(turn):
    bare = np.full_like(label(), 235)
    draw_bars(bare, BARS, 0.4, 0.5)
    (barcode,) = find_barcodes(np.rot90(scan(label(), degrees=3), turn // 90))
    x, y, width, height = cv2.boundingRect(
        np.uint8(np.rot90(scan(bare, degrees=3), turn // 90) < 128)
    )
    assert (barcode.routing, barcode.turn) == (ROUTING, turn)
    assert barcode.box == pytest.approx((x, y, x + width, y + height), abs=10)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    routing=st.from_regex(r"[0-9]{11}", fullmatch=True),
    sizes=st.fixed_dictionaries(
        {
            "pitch": st.floats(1 / 24, 1 / 20),
            "width": st.floats(0.015, 0.028),
            "tracker": st.floats(0.039, 0.057),
            "full": st.floats(0.125, 0.165),
            "gap": st.floats(0, 0.04),
            "paper": st.integers(130, 255),
        }
    ),
    scanner=st.fixed_dictionaries(
        {
            "dpi": st.integers(150, 300),
            "degrees": st.floats(-8, 8),
            "taper": st.floats(0, 0.1),
            "blur": st.floats(0.001, 0.006),
            "one_bit": st.booleans(),
        }
    ),
    quarters=st.integers(0, 3),
)
def test_any_permitted_size_reads_through_any_ordinary_scanner(routing, sizes, scanner, quarters):
    page = scan(label(encode(TRACKING, routing), **sizes), **scanner)
    assert routings(np.rot90(page, quarters)) == [routing]


def test_a_window_whose_edges_stand_close_to_the_bars_does_not_hide_them():
    page = label(paper=170)
    cv2.rectangle(page, (round((0.4 - 1 / 22) * DPI) + 6, 60), (round(3.4 * DPI) + 6, 660), 20, 10)
    assert routings(scan(page)) == [ROUTING]


def test_a_shadow_over_half_the_bars_does_not_hide_them():
    light = np.interp(np.arange(4 * DPI), [1.5 * DPI, 2.2 * DPI], [1, 0.45])
    assert routings(scan(np.uint8(label() * light))) == [ROUTING]


def test_two_barcodes_are_each_found_once():
    page = np.vstack([label(), label(encode(TRACKING, "10001"))])
    assert routings(scan(page, degrees=2)) == [ROUTING, "10001"]


def test_a_tracker_that_was_not_printed_is_stepped_over():
    assert routings(scan(label(BARS[:9] + BARS[9:].replace("T", " ", 1)))) == [ROUTING]


@pytest.mark.parametrize(
    "bars",
    ["", BARS[:-1], BARS[::-1], BARS[:30] + BARS[30:].replace("T", "F", 1), "F" * 65, "FT" * 33],
    ids=["none", "cut off", "mirrored", "a plainly wrong bar", "stripes", "another symbology"],
)
def test_bars_that_are_no_sound_barcode_give_nothing(bars):
    assert routings(scan(label(bars))) == []


@pytest.mark.parametrize("shape", [(1, 1), (1, 900), (9, 195), (300, 700), (12, 40_000)])
def test_noise_of_any_shape_gives_nothing(shape):
    assert routings(np.random.default_rng(0).integers(0, 256, shape, np.uint8)) == []


def test_the_page_is_left_as_it_was():
    page = scan(label())
    before = page.copy()
    assert routings(page) == [ROUTING]
    assert page.flags.writeable
    assert np.array_equal(page, before)
