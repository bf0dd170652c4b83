"""Any bytes give a page or a clear failure. The later tests are what longer fuzzing has found."""

import random

import numpy as np
import pytest

from postsort.shared.scans.decode import ScanError, decode_page
from tests.scans.files import encode
from tests.scans.fuzzing import GREY, check, damage, sound_files

SOUND = sound_files()


@pytest.mark.parametrize("kind", SOUND)
def test_a_damaged_file_gives_pages_or_a_scan_error(kind):
    assert all(map(check, SOUND[kind]))
    rng = random.Random(0)
    pages = [check(damage(rng.choice(SOUND[kind]), rng)) for _ in range(100)]
    assert 0 < pages.count(0) < len(pages)


def test_a_page_with_one_faintly_transparent_pixel_is_kept():
    grey, alpha = np.pad(GREY, 1), np.full((34, 42), 255, np.uint8)
    alpha[5, 5] = 200
    assert np.array_equal(decode_page(encode(np.dstack([grey, alpha]), "PNG")), grey)


def test_a_heic_that_lists_no_image_is_damaged():
    with pytest.raises(ScanError, match="HEIF is damaged: it lists no image"):
        decode_page(SOUND["heif"][0].replace(b"hvcC", b"xxxx"))
