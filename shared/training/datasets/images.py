"""Find and decode the images of a data set."""

import os
import re
import unicodedata
from collections import defaultdict
from itertools import islice
from pathlib import Path

from postsort.shared.errors import UsageError
from postsort.shared.scans.clutter import is_clutter, is_clutter_folder
from postsort.shared.scans.decode import ScanError, decode_page, file_pages

_IMAGE_ENDING = re.compile(r"\.(png|jpe?g|tiff?|bmp|gif|webp|p[bgpn]m|pdf)$", re.IGNORECASE)


def has_image_ending(name: str) -> bool:
    return _IMAGE_ENDING.search(name) is not None


def subfolders(folder: Path) -> list[Path]:
    return sorted(
        path
        for path in folder.iterdir()
        if not (path.name.startswith(".") or is_clutter_folder(path.name)) and path.is_dir()
    )


def images_under(folder: Path) -> list[Path]:
    """Every file in a folder and its subfolders that is not clutter."""
    found: list[Path] = []
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if not is_clutter_folder(name))
        found += (Path(parent, name) for name in sorted(names))
    return [path for path in found if path.is_file() and not is_clutter(path)]


def pages_of(image: Path, named_in: str = "", most: int | None = None) -> list[bytes]:
    """Each page's bytes, which are known to decode. `named_in` begins an error."""
    try:
        pages = list(islice(file_pages(image), most))
        for page in pages:
            decode_page(page)
    except ScanError as error:
        raise UsageError(f"{named_in}{image}: {error}.") from None
    return pages


class ImageFinder:
    """Finds an image by its name as people write it: in any case, with or without its folders."""

    def __init__(self, folder: Path, images: list[Path]) -> None:
        self._exact = {image.relative_to(folder).as_posix(): image for image in images}
        self._loose: dict[str, list[Path]] = defaultdict(list)
        self._folder = folder
        for name, image in self._exact.items():
            stems = {image.stem, image.stem.lstrip("0") or "0"}
            for key in {_fold(each) for each in (name, image.name, *stems)}:
                self._loose[key].append(image)

    def find(self, name: str) -> list[Path]:
        name = name if name in self._exact else name.replace("\\", "/").removeprefix("./")
        if name in self._exact:
            return [self._exact[name]]
        parts = _fold(name).split("/")
        # Folders that lead up to the label file's own are dropped, but never one that is here.
        for start in range(len(parts)):
            if found := self._loose.get("/".join(parts[start:])):
                return found
            if parts[start] and (self._folder / name.split("/")[start]).is_dir():
                break
        return []


def _fold(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
