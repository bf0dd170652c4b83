"""Read paths, Pillow images and arrays."""

import os
from collections.abc import Collection, Iterable, Iterator
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from postsort.shared.errors import UsageError
from postsort.shared.postal.countries import DEFAULT_COUNTRY
from postsort.shared.postal.directory import Directory
from postsort.shared.reading import reader
from postsort.shared.reading.arrays import Grey
from postsort.shared.reading.model.model import Model, load_model
from postsort.shared.reading.readings import Reading
from postsort.shared.reading.rules import Box, Rules
from postsort.shared.scans.decode import decode_page, decode_red, file_pages
from postsort.shared.scans.failures import ScanError
from postsort.shared.scans.pillow_formats import grey_of_image, red_of_image
from postsort.shared.scans.tones import eight_bits

Source = str | os.PathLike[str] | Image.Image | NDArray[Any]
"""A file, an image, or an array: (height, width) grey, or (height, width, 3 or 4) RGB or RGBA."""


class _Page(NamedTuple):
    grey: Grey
    red: reader.Red


class Reader:
    """Reads postal codes. The keywords mean what the command's options of the same names do."""

    def __init__(
        self,
        model: Model | str | os.PathLike[str] = "combined",
        *,
        digits: int | str | None = None,
        min_margin: float | None = None,
        directory: str | os.PathLike[str] | Collection[str] | None = None,
        region: Box | None = None,
        rotate: float | None = None,
        country: str = DEFAULT_COUNTRY,
    ) -> None:
        if not isinstance(model, Model):
            model = load_model(model if isinstance(model, str) else Path(model))
        model.require_all_digits()
        rules = Rules.parse(
            None if digits is None else str(digits),
            min_margin,
            None if region is None else ",".join(map(str, region)),
            rotate,
            country,
        )
        if isinstance(directory, str | os.PathLike):
            directory = Directory.load(Path(directory), rules.code_lengths).places
        elif directory is not None:
            if not all(isinstance(code, str) for code in directory):
                raise UsageError("A directory's codes are text, or 00501 would lose its zeros.")
            directory = Directory(dict.fromkeys(directory, "")).codes
        self._reader = reader.Reader(model, rules, directory)

    def read(self, source: Source) -> Reading:
        """Read one page. Raises ScanError if a file gives no image."""
        pages = list(islice(_pages_of(source), 2))
        if len(pages) != 1:
            raise UsageError(f"{source} has more than one page. Use read_all([...]).")
        return self._read(pages)[0]

    def read_all(self, sources: Iterable[Source]) -> Iterator[Reading]:
        """One reading for each page of each source, in order. Much faster than `read` on many."""
        if isinstance(sources, str):
            sources = [sources]
        pages = chain.from_iterable(map(_pages_of, sources))
        for some in reader.by_pixels(pages, lambda page: page.grey.size):
            yield from self._read(some)

    def _read(self, pages: list[_Page]) -> list[Reading]:
        return self._reader.read([page.grey for page in pages], lambda index: pages[index].red())


def _page_of(image: Image.Image) -> _Page:
    return _Page(grey_of_image(image), partial(red_of_image, image))


def _pages_of(source: Source) -> Iterator[_Page]:
    if isinstance(source, np.ndarray):
        coloured = source.ndim == 3 and source.shape[2] in (3, 4)
        if source.size == 0 or not (source.ndim == 2 or coloured):
            raise UsageError(f"An array of shape {source.shape} is no grey, RGB or RGBA image.")
        if source.min() < 0:
            source = (source - float(source.min())) / (float(source.max()) - source.min() or 1)
        yield _page_of(Image.fromarray(eight_bits(source)))
    elif isinstance(source, Image.Image):
        yield _page_of(ImageOps.exif_transpose(source))
    else:
        try:
            for data in file_pages(Path(source)):
                yield _Page(decode_page(data), partial(decode_red, data))
        except ScanError as error:
            raise ScanError(error.reason, f"{source}: {error.detail}") from None
