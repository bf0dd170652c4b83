"""Take a page's JPEG directly, where a viewer would show that image and nothing else.

Most scanners' pages are one JPEG from edge to edge, which decodes faster than it renders. Whatever
is not known here to leave the image as it is sends the page to the renderer. Colour profiles are
passed over, as they are in image files.
"""

import io
import warnings
from typing import Any

import numpy as np
import pikepdf
import pypdfium2 as pdfium
import pypdfium2.raw as pdfium_c

from postsort.shared.reading.arrays import Grey
from postsort.shared.scans.geometry import square_pixels
from postsort.shared.scans.jpeg import stored_grey
from postsort.shared.scans.pdf.pages import BROKEN

_PLAIN_IMAGE_ENTRIES = {
    *("/Type", "/Subtype", "/Name", "/Length", "/Filter", "/Metadata", "/StructParent"),
    *("/Width", "/Height", "/ColorSpace", "/BitsPerComponent", "/Interpolate", "/Intent"),
    *("/Decode", "/ImageMask"),
}
_TRANSFER_FUNCTIONS = ("/TR", "/TR2")
_CHANNELS = {"/DeviceGray": 1, "/CalGray": 1, "/DeviceRGB": 3, "/CalRGB": 3}


def whole_page_jpeg(
    data: bytes, page: pdfium.PdfPage, image: pdfium.PdfImage, red: bool
) -> Grey | None:
    """The page of the PDF in `data` that shows only `image`; None if it has to be rendered."""
    if image.get_filters() != ["DCTDecode"] or not _covers_plainly(page, image):
        return None
    try:
        with warnings.catch_warnings(action="ignore"), pikepdf.open(io.BytesIO(data)) as pdf:
            channels = _plain_channels(pdf.pages[0].Resources)
    except BROKEN:
        return None
    width, height = image.get_px_size()
    grey = stored_grey(bytes(image.get_data()), (width, height, channels), red)
    if grey is None:
        return None
    matrix = image.get_matrix()
    grey = square_pixels(grey, grey.shape[1] / matrix.a, grey.shape[0] / matrix.d)
    return np.ascontiguousarray(np.rot90(grey, -page.get_rotation() // 90))


def _covers_plainly(page: pdfium.PdfPage, image: pdfium.PdfImage) -> bool:
    """Whether the image fills the page upright, opaque, unclipped and on no layer."""
    matrix = image.get_matrix()
    clip = pdfium_c.FPDFPageObj_GetClipPath(image)
    return bool(
        not image.level
        and matrix.a > 0
        and matrix.d > 0
        and matrix.b == matrix.c == 0
        and np.allclose(image.get_bounds(), page.get_bbox(), atol=0.5)
        and pdfium_c.FPDFClipPath_CountPaths(clip) <= 0
        and not pdfium_c.FPDFPageObj_HasTransparency(image)
        and not pdfium_c.FPDFPageObj_CountMarks(image)
    )


def _plain_channels(resources: Any) -> int:
    """The channels of the page's one image; 0 if the PDF masks it or changes its tones."""
    (image,) = resources.XObject.values()
    states = resources.get("/ExtGState", {}).values()
    if any(name in state for state in states for name in _TRANSFER_FUNCTIONS):
        return 0
    if not set(image.keys()) <= _PLAIN_IMAGE_ENTRIES or image.get("/ImageMask"):
        return 0
    family, *details = space if isinstance(space := image.ColorSpace, pikepdf.Array) else [space]
    channels = int(details[0].N) if family == "/ICCBased" else _CHANNELS.get(str(family), 0)
    return channels if list(image.get("/Decode", [0, 1] * channels)) == [0, 1] * channels else 0
