import io
import struct

import numpy as np
import pypdfium2
import pytest
from PIL import Image, TiffImagePlugin

from postsort.shared.scans.clutter import is_clutter, is_clutter_folder, is_temporary
from postsort.shared.scans.decode import decode_page, pixel_digest
from tests.scans.files import encode, encode_pages, field, pdf_of, split

PAGES = [field(code) for code in ("10001", "20002", "30003", "40004")]
WRITERS = {
    "raw": lambda pages: encode_pages(pages, "TIFF"),
    "lzw": lambda pages: encode_pages(pages, "TIFF", compression="tiff_lzw", strip_size=4000),
    "bigtiff": lambda pages: encode_pages(pages, "TIFF", big_tiff=True),
    "big-endian": lambda pages: big_endian_tiff(pages),
    "pdf": pdf_of,
    "pdf with shared resources": lambda pages: pdf_of(pages, shared_resources=True),
}


def big_endian_tiff(pages):
    """With each directory before its pixels."""
    data = b"MM\0*\0\0\0\x08"
    for page in pages:
        last = page is pages[-1]
        tags = {256: page.shape[1], 257: page.shape[0], 258: 8, 262: 1, 273: 0, 279: page.size}
        tags[273] = len(data) + 2 + 12 * len(tags) + 4
        data += struct.pack(">H", len(tags))
        data += b"".join(struct.pack(">HHII", tag, 4, 1, value) for tag, value in tags.items())
        data += struct.pack(">I", 0 if last else tags[273] + page.size) + page.tobytes()
    return data


def digests(data):
    return [page.digest for page in split(data)]


def outcomes(data):
    return [(page.number, page.error and page.error.reason) for page in split(data)]


@pytest.mark.parametrize("writer", WRITERS)
def test_each_page_decodes_alone_to_its_own_pixels(writer):
    pages = split(WRITERS[writer](PAGES))
    assert [page.number for page in pages] == [1, 2, 3, 4]
    for page, expected in zip(pages, PAGES, strict=True):
        assert np.array_equal(decode_page(page.data), expected)


@pytest.mark.parametrize("writer", WRITERS)
def test_pages_keep_their_digests_when_the_file_is_rewritten_with_more(writer):
    whole = digests(WRITERS[writer](PAGES))
    assert len(set(whole)) == 4
    assert digests(WRITERS[writer](PAGES[:1])) == whole[:1]
    assert digests(WRITERS[writer](PAGES[:3])) == whole[:3]


def test_a_pdf_page_keeps_its_digest_when_another_tool_appends_to_it():
    before = encode_pages(PAGES[:2], "PDF")
    merged = pypdfium2.PdfDocument(before)
    merged.import_pages(pypdfium2.PdfDocument(pdf_of(PAGES[2:])))
    merged.save(after := io.BytesIO())
    assert digests(after.getvalue())[:2] == digests(before)


def test_a_page_keeps_its_pixel_digest_however_it_is_compressed():
    found = {pixel_digest(decode_page(split(write(PAGES))[1].data)) for write in WRITERS.values()}
    assert found == {pixel_digest(PAGES[1])}


@pytest.mark.parametrize("writer", WRITERS)
def test_a_page_does_not_carry_the_other_pages(writer):
    noise = np.random.default_rng(0).integers(0, 256, (40, 100, 100), np.uint8)
    assert max(len(page.data) for page in split(WRITERS[writer](list(noise)))) < 16_000


def test_a_tiff_compressed_as_jpeg_takes_its_tables_along():
    pages = split(encode_pages(PAGES, "TIFF", compression="jpeg", quality=95))
    assert np.abs(decode_page(pages[2].data).astype(int) - PAGES[2]).mean() < 1


def tiff_with_roles(*images):
    with TiffImagePlugin.AppendingTiffWriter(buffer := io.BytesIO()) as tiff:
        for page, tags in images:
            Image.fromarray(page).save(tiff, "TIFF", tiffinfo=tags)
            tiff.newFrame()
    return buffer.getvalue()


@pytest.mark.parametrize("place", [0, 1, 2])
@pytest.mark.parametrize("role", [{254: 1}, {255: 2}, {254: 4}], ids=["new", "old", "mask"])
def test_a_thumbnail_or_mask_anywhere_in_a_tiff_is_no_page(place, role):
    images = [(PAGES[0], {254: 0}), (PAGES[1], {254: 2})]
    images.insert(place, (PAGES[0][::4, ::4].copy(), role))
    assert digests(tiff_with_roles(*images)) == digests(WRITERS["raw"](PAGES[:2]))
    assert outcomes(tiff_with_roles(*images)) == [(1, None), (2, None)]


def test_no_page_is_lost_when_all_are_marked_as_thumbnails():
    pages = [PAGES[0], PAGES[1][:, :-20].copy()]
    data = tiff_with_roles(*((page, {254: 1}) for page in pages))
    assert digests(data) == digests(WRITERS["raw"](pages))


@pytest.mark.parametrize("writer", ["raw", "lzw", "bigtiff", "big-endian"])
def test_a_tiff_cut_anywhere_keeps_its_whole_pages_and_fails_after_them(writer):
    data = WRITERS[writer](PAGES)
    whole = digests(data)
    for end in range(8, len(data) - 200, 997):
        pages = split(data[:end])
        good = [page.digest for page in pages if not page.error]
        assert good == whole[: len(good)]
        assert pages[-1].error.reason == "undecodable"
    assert len(good) == 3


def test_a_broken_tiff_page_fails_alone():
    data = bytearray(big_endian_tiff(PAGES))
    second = 8 + 78 + PAGES[0].size
    struct.pack_into(">I", data, second + 2 + 4 * 12 + 8, 2**31)
    assert outcomes(bytes(data)) == [(1, None), (2, "undecodable"), (3, None), (4, None)]


def test_a_tiff_whose_pages_form_a_loop_ends():
    data = bytearray(big_endian_tiff(PAGES[:1]))
    struct.pack_into(">I", data, 8 + 74, 8)
    assert outcomes(bytes(data)) == [(1, None), (2, "undecodable")]


def test_a_broken_pdf_page_fails_alone():
    data = pdf_of(PAGES).replace(b"\n9 0 obj\n<<", b"\n9 0 obj\n  ")
    assert outcomes(data) == [(1, None), (2, "undecodable"), (3, None), (4, None)]


def test_a_pdf_page_that_has_lost_its_image_fails_alone():
    data = pdf_of(PAGES).replace(b"\n7 0 obj\n<<", b"\n7 0 obj\n  ")
    assert outcomes(data) == [(1, None), (2, "undecodable"), (3, None), (4, None)]


def test_a_pdf_whose_appended_page_is_cut_off_says_so():
    buffer = io.BytesIO(first := encode(PAGES[0], "PDF"))
    Image.fromarray(PAGES[1]).save(buffer, "PDF", append=True)
    assert outcomes(buffer.getvalue()) == [(1, None), (2, None)]
    assert outcomes(buffer.getvalue()[: len(first) + 2000])[-1][1] == "undecodable"


def test_a_half_written_pdf_never_gives_a_blank_page_for_its_scan():
    data = encode(PAGES[0], "PDF")
    for end in range(len(data) - 700, len(data), 7):
        assert {page.digest for page in split(data[:end]) if not page.error} <= set(digests(data))


@pytest.mark.parametrize(
    "name", ["Thumbs.db", "THUMBS.DB", ".DS_Store", "._a.png", "labels.csv", "desktop.ini"]
)
def test_what_systems_leave_beside_scans_is_clutter(tmp_path, name):
    (tmp_path / name).write_bytes(b"\0\5\x16\7 anything")
    assert is_clutter(tmp_path / name)


@pytest.mark.parametrize("name", ["scan.txt", ".hidden.png", "Thumbs.db", "scan"])
def test_an_image_is_mail_under_any_name(tmp_path, name):
    (tmp_path / name).write_bytes(encode(PAGES[0], "PNG"))
    assert not is_clutter(tmp_path / name)


@pytest.mark.parametrize("name", ["broken.png", "photo.heic", "tray.zip", "scan"])
def test_a_file_that_may_be_mail_is_never_passed_over(tmp_path, name):
    (tmp_path / name).write_bytes(b"junk")
    assert not is_clutter(tmp_path / name)


def test_system_folders_and_half_copied_files_are_known_by_name():
    assert list(filter(is_clutter_folder, ["__MACOSX", "tray", "@eaDir"])) == ["__MACOSX", "@eaDir"]
    names = ["a.tif.part", "a.tif", ".a.tif.Xy12ab", "part.png"]
    assert list(filter(is_temporary, names)) == ["a.tif.part", ".a.tif.Xy12ab"]
