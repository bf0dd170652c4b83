"""Decode HEIF, the format of a phone's .heic photographs, with libheif."""

import io

import pillow_heif

from postsort.shared.reading.arrays import Grey
from postsort.shared.scans.failures import ScanError, damaged
from postsort.shared.scans.limits import check_pixels
from postsort.shared.scans.pillow_formats import grey_of_image

# Each core has a process of its own already.
pillow_heif.options.DECODE_THREADS = 1


def decode_heif(data: bytes, red: bool = False) -> Grey:
    """libheif turns the image upright. A preview or depth map that a phone adds is no page."""
    try:
        images = pillow_heif.open_heif(io.BytesIO(data))
        if len(images) == 0:
            raise damaged("HEIF", "it lists no image")
        if len(images) > 1:
            raise ScanError("unsupported", "the HEIF holds several images; save each on its own")
        check_pixels(*images.size)
        return grey_of_image(images.to_pillow(), red)
    except (EOFError, OSError, RuntimeError, SyntaxError, ValueError) as error:
        raise damaged("HEIF", " ".join(str(error).split())) from None
