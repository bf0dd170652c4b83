import numpy as np
import pytest
from PIL import Image

from postsort.api import PostsortError, Reader, ScanError
from tests.reading import pages

PAGE = pages.typeset("02139")


def test_paths_images_and_arrays_read_alike(tmp_path):
    image, path = Image.fromarray(PAGE), tmp_path / "code.png"
    image.save(path)
    colour = np.array(image.convert("RGB"))
    sources = [path, str(path), image, image.convert("CMYK"), PAGE, colour, PAGE / 255]
    sources += [PAGE.astype(np.uint16) * 257, PAGE > 128, PAGE / 127.5 - 1, PAGE.astype(int)]
    readings = list(Reader().read_all(sources))
    assert [(r.guess, r.accepted) for r in readings] == [("02139", True)] * len(sources)


def test_each_page_of_a_file_is_read(tmp_path):
    second = Image.fromarray(pages.typeset("94103"))
    Image.fromarray(PAGE).save(tmp_path / "two.tif", save_all=True, append_images=[second])
    assert [r.guess for r in Reader().read_all([tmp_path / "two.tif"])] == ["02139", "94103"]
    with pytest.raises(PostsortError, match="more than one page"):
        Reader().read(tmp_path / "two.tif")


def test_the_options_apply():
    assert Reader(digits=4).read(PAGE).reason == "wrong_length"
    assert Reader(directory=["94103"]).read(PAGE).reason == "not_in_directory"
    assert Reader(rotate=180).read(np.rot90(PAGE, 2)).guess == "02139"


def test_bad_input_is_named(tmp_path):
    with pytest.raises(ScanError, match=r"missing\.png"):
        Reader().read(tmp_path / "missing.png")
    with pytest.raises(PostsortError, match="shape"):
        Reader().read(np.zeros((9, 28, 28)))
    with pytest.raises(PostsortError, match="zeros"):
        Reader(directory=[501])


def test_an_envelope_is_read_under_its_country():
    page = pages.letter(["Harbor Mills", "River Street 40", "114 55 Stockholm"])
    reading = Reader(country="se").read(page)
    assert (reading.guess, reading.accepted, reading.found_by) == ("11455", True, "address")
    assert reading.box == pytest.approx((0.38, 0.62, 0.45, 0.66), abs=0.015)
    with pytest.raises(PostsortError, match="have letters"):
        Reader(country="GB")
