"""What is read from a PDF is what a viewer shows."""

import io
import zlib

import cv2
import numpy as np
import pikepdf
import pypdfium2
import pytest
from pikepdf import Dictionary, Name

from postsort.shared.scans.decode import ScanError, decode_page
from tests.scans.files import difference, encode, field, split, without_height

FIRST, SECOND = (cv2.resize(field(code), (240, 72)) for code in ("12345", "98760"))
BOX = [0, 0, 240, 72]
DRAW = b"q 240 0 0 72 0 0 cm /I Do Q "


@pytest.fixture
def pdf():
    with pikepdf.new() as pdf:
        yield pdf


def image(pdf, pixels=FIRST, data=None, **entries):
    usual = {"Width": 240, "Height": 72, "BitsPerComponent": 8, "ColorSpace": Name.DeviceGray}
    usual |= {"Subtype": Name.Image, "Filter": Name.DCTDecode}
    return pdf.make_stream(data or encode(pixels, "JPEG", quality=98), **usual | entries)


def fonts():
    return Dictionary(F=Dictionary(Type=Name.Font, Subtype=Name.Type1, BaseFont=Name.Helvetica))


def form(pdf, content, **entries):
    return pdf.make_stream(content, Subtype=Name.Form, BBox=BOX, **entries)


def add_page(pdf, content=DRAW, resources=None, **xobjects):
    page = pdf.add_blank_page(page_size=BOX[2:])
    page.Contents = pdf.make_stream(content)
    page.Resources = Dictionary(XObject=Dictionary(**xobjects), **resources or {})
    return page


def saved(pdf, **options):
    pdf.save(buffer := io.BytesIO(), compress_streams=False, **options)
    return buffer.getvalue()


def pages_of(data):
    pages = split(data)
    assert [page.error for page in pages] == [None] * len(pages)
    return [decode_page(page.data) for page in pages]


def assert_shows(data, *expected):
    for page, pixels in zip(pages_of(data), expected, strict=True):
        assert np.abs(page.astype(int) - pixels).mean() < 0.5


def hidden_layer(pdf):
    layer = pdf.make_indirect(Dictionary(Type=Name.OCG, Name="draft"))
    pdf.Root.OCProperties = Dictionary(OCGs=[layer], D=Dictionary(OFF=[layer]))
    return layer


@pytest.mark.parametrize("depth", [1, 2])
@pytest.mark.parametrize("has_other_resources", [False, True])
def test_pages_that_draw_through_one_form_each_keep_their_own_image(
    pdf, depth, has_other_resources
):
    entries = {"Resources": Dictionary(ProcSet=[])} if has_other_resources else {}
    forms = {"F1": form(pdf, DRAW, **entries), "F2": form(pdf, b"/F1 Do", **entries)}
    for pixels in (FIRST, SECOND):
        add_page(pdf, b"/F%d Do" % depth, I=image(pdf, pixels), **forms)
    assert_shows(data := saved(pdf), FIRST, SECOND)
    assert len({page.digest for page in split(data)}) == 2


def test_a_form_with_its_own_images_shows_them_on_every_page(pdf):
    own = form(pdf, DRAW, Resources=Dictionary(XObject=Dictionary(I=image(pdf, SECOND))))
    for _ in range(2):
        add_page(pdf, b"/F Do", F=own, I=image(pdf))
    assert_shows(saved(pdf), SECOND, SECOND)


@pytest.mark.parametrize("way", ["image", "form", "marked content"])
@pytest.mark.parametrize("alone", [False, True])
def test_a_hidden_layer_is_not_read(pdf, way, alone):
    layer, draw = hidden_layer(pdf), DRAW.replace(b"/I", b"/J")
    hidden = image(pdf, SECOND, **{"OC": layer} if way == "image" else {})
    content = {"image": draw, "form": b"/F Do", "marked content": b"/OC /L BDC %s EMC" % draw}[way]
    xobjects = {"I": image(pdf), "J": hidden, "F": form(pdf, draw, OC=layer)}
    add_page(pdf, DRAW * (not alone) + content, {"Properties": Dictionary(L=layer)}, **xobjects)
    assert_shows(saved(pdf), 255 if alone else FIRST)


@pytest.mark.parametrize("stored_appearance", [False, True])
@pytest.mark.parametrize("has_parent", [False, True])
def test_a_filled_in_field_is_read(pdf, stored_appearance, has_parent):
    page = add_page(pdf, I=image(pdf, np.full_like(FIRST, 255)))
    widget = pdf.make_indirect(Dictionary(Subtype=Name.Widget, Rect=BOX, F=4, P=page.obj))
    filled = pdf.make_indirect(Dictionary(Kids=[widget])) if has_parent else widget
    filled.FT, filled.T, filled.V = Name.Tx, "zip", "12345"
    if has_parent:
        widget.Parent = filled
    if stored_appearance:
        text = b"BT /F 40 Tf 2 22 Td (12345) Tj ET"
        widget.AP = Dictionary(N=form(pdf, text, Resources=Dictionary(Font=fonts())))
    page.Annots = [widget]
    pdf.Root.AcroForm = Dictionary(Fields=[filled], DA="/F 40 Tf 0 g", DR=Dictionary(Font=fonts()))
    (shown,) = pages_of(saved(pdf))
    inked = np.flatnonzero(shown.min(axis=0) < 128)
    assert np.count_nonzero(np.diff(inked) > 1) + 1 == 5
    assert np.median(shown) == 255


CHANGES = {
    "inverted": (b"", {}, {"Decode": [1, 0]}),
    "keyed out": (b"", {}, {"Mask": [0, 128]}),
    "spot colour": (
        b"",
        {},
        {
            "ColorSpace": [
                *(Name.Separation, Name.Black, Name.DeviceGray),
                Dictionary(FunctionType=2, Domain=[0, 1], C0=[1], C1=[0], N=1),
            ]
        },
    ),
    "clipped": (b"0 0 100 72 re W n ", {}, {}),
    "faded": (b"/G gs ", {"ca": 0.2}, {}),
    "transferred": (
        b"/G gs ",
        {"TR": Dictionary(FunctionType=2, Domain=[0, 1], C0=[1], C1=[0], N=1)},
        {},
    ),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_whole_page_jpeg_that_the_pdf_changes_is_read_as_changed(pdf, change):
    before, state, entries = CHANGES[change]
    resources = {"ExtGState": Dictionary(G=Dictionary(**state))}
    add_page(pdf, before + DRAW, resources, I=image(pdf, **entries))
    shown = pypdfium2.PdfDocument(data := saved(pdf))[0].render(grayscale=True).to_numpy()
    assert np.abs(shown.reshape(FIRST.shape).astype(int) - FIRST).mean() > 3
    assert_shows(data, shown.reshape(FIRST.shape))


@pytest.mark.parametrize(
    "content",
    [DRAW, b"0 0 240 72 re W n " + DRAW, DRAW + b"BT 3 Tr /F 40 Tf (999) Tj ET"],
    ids=["bare", "clipped to the page", "with recognised text"],
)
def test_a_scanners_page_gives_exactly_its_jpeg(pdf, content):
    jpeg = encode(np.dstack([FIRST, SECOND, FIRST]), "JPEG")
    add_page(pdf, content, {"Font": fonts()}, I=image(pdf, data=jpeg, ColorSpace=Name.DeviceRGB))
    assert np.array_equal(*pages_of(saved(pdf)), decode_page(jpeg))


@pytest.mark.parametrize("stand_in", [0, 0xFFFF])
@pytest.mark.parametrize("over", [b"", b"0 0 0 0 re W n 0 0 1 1 re f"], ids=["alone", "rendered"])
def test_a_jpeg_of_unknown_height_takes_the_height_that_the_pdf_gives(pdf, stand_in, over):
    whole = encode(FIRST, "JPEG", comment="moves the header")
    for data in (whole, without_height(whole, stand_in)):
        add_page(pdf, DRAW + over, I=image(pdf, data=data))
    assert np.array_equal(*pages_of(saved(pdf)))


@pytest.mark.parametrize("missing", [1, 4])
def test_a_flate_stream_without_its_checksum_is_read(pdf, missing):
    add_page(pdf, I=image(pdf, data=zlib.compress(FIRST)[:-missing], Filter=Name.FlateDecode))
    assert difference(*pages_of(saved(pdf)), FIRST) == 0


@pytest.mark.parametrize(
    ("data", "filters"),
    [
        (zlib.compress(FIRST)[:-4] + bytes(4), Name.FlateDecode),
        (zlib.compress(encode(FIRST, "JPEG")[:-900]), [Name.FlateDecode, Name.DCTDecode]),
    ],
    ids=["wrong checksum", "half a JPEG inside Flate"],
)
def test_an_image_that_has_lost_pixels_fails(pdf, data, filters):
    add_page(pdf, I=image(pdf, data=data, Filter=filters))
    with pytest.raises(ScanError, match="damaged"):
        pages_of(saved(pdf))


@pytest.mark.parametrize(
    "padding", [bytes(5000), bytes(65_533), b"\xff" * 200_000, b"<p>an object</p>"], ids=range(4)
)
@pytest.mark.parametrize("mode", ["disable", "generate"])
def test_padding_after_the_end_is_no_page(pdf, padding, mode):
    add_page(pdf, I=image(pdf))
    data = saved(pdf, object_stream_mode=getattr(pikepdf.ObjectStreamMode, mode))
    assert_shows(data + padding, FIRST)
    assert split(data + padding)[0].digest == split(data)[0].digest


def test_a_file_that_lacks_only_its_last_line_is_whole(pdf):
    add_page(pdf, I=image(pdf))
    assert_shows(saved(pdf).removesuffix(b"%%EOF\n"), FIRST)
