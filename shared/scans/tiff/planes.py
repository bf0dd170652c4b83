"""Take apart a TIFF page that stores each channel on its own, which Pillow misreads at 16 bits."""

import io

from postsort.shared.scans.failures import damaged
from postsort.shared.scans.tiff.structure import BLOCK_SIZES, Tiff, copy_image

_BITS, _PHOTOMETRIC, _SAMPLES, _PLANAR, _EXTRA_SAMPLES, _FORMAT = 258, 262, 277, 284, 338, 339
_BLACK_IS_ZERO = 1


def split_planes(data: bytes) -> list[bytes]:
    """A grey TIFF for each channel of a planar TIFF's first page."""
    tiff = Tiff(io.BytesIO(data), len(data))
    tags = tiff.tags(next(tiff.directories()))
    count = tiff.integer(tags.get(_SAMPLES), 1)
    grey = {code: tag for code, tag in tags.items() if code not in (_PLANAR, _EXTRA_SAMPLES)}
    grey |= {
        code: tiff.longs([tiff.integer(tags[code])]) for code in tags.keys() & {_BITS, _FORMAT}
    }
    grey |= {_SAMPLES: tiff.longs([1]), _PHOTOMETRIC: tiff.longs([_BLACK_IS_ZERO])}
    planes: list[bytes] = []
    for plane in range(count):
        for code in tags.keys() & {*BLOCK_SIZES, *BLOCK_SIZES.values()}:
            values = tiff.integers(tags[code])
            share, left_over = divmod(len(values), count)
            if left_over or not share:
                raise damaged("TIFF page", "its channels differ in their number of strips")
            grey[code] = tiff.longs(list(values[plane * share : (plane + 1) * share]))
        planes.append(copy_image(tiff, grey)[0])
    return planes
