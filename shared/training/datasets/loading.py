"""Tell which form a file or folder has, and load it."""

import gzip
import re
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from postsort.shared.errors import UsageError
from postsort.shared.reading.rules import LONGEST_CODE
from postsort.shared.scans.formats import format_of
from postsort.shared.training.datasets.encoded_pages import EncodedPages
from postsort.shared.training.datasets.idx import idx_dimensions, load_idx, partner_of, set_name
from postsort.shared.training.datasets.images import (
    has_image_ending,
    images_under,
    pages_of,
    subfolders,
)
from postsort.shared.training.datasets.label_files import load_labelled
from postsort.shared.training.datasets.pixel_rows import has_pixel_rows, load_pixel_rows
from postsort.shared.training.datasets.samples import Samples
from postsort.shared.training.datasets.splits import Split, Wanted, split_of

_FORMS = (
    "IDX files, a Kaggle CSV, USPS text, a folder of subfolders named 0 to 9, "
    "or a folder of images with labels.csv or a labels text file"
)
_HEAD_BYTES = 32 * 1024
_TEXT_NAME = re.compile(r"(?!readme|licen[cs]e).*\.(csv|tsv|txt)", re.IGNORECASE)
_CLASS_NAME = re.compile(rf"(?:(?:class|digit|label)[ _=-]?)?([0-9]{{1,{LONGEST_CODE}}})", re.I)


def load_samples(
    data: str | Path | Sequence[Path],
    split: Split = "train",
    lengths: Collection[int] | None = None,
    say: Callable[[str], None] = lambda _: None,
) -> Samples:
    """The labelled pages of one data set or several, as 8-bit grey in their own polarity.

    Of a folder that holds a training and a test split, only `split` is taken, and `say` is told.
    `lengths` are those that the user says the labels have.
    """
    paths = [Path(data)] if isinstance(data, str | Path) else list(dict.fromkeys(data))
    wanted = Wanted(split, lengths, say)
    try:
        idx_files = [path for path in paths if path.is_file() and idx_dimensions(_head(path))]
        parts = list(_load_named_idx(idx_files))
        for path in paths:
            if path not in idx_files:
                parts += _load_folder(path, wanted) if path.is_dir() else _load_file(path, wanted)
    except OSError as error:
        raise UsageError(f"{error.filename} cannot be read: {error.strerror}.") from None
    return Samples.join(parts)


def _head(path: Path) -> bytes:
    """A file's first bytes, unpacked if it is gzipped."""
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    if not head.startswith(b"\x1f\x8b"):
        return head
    try:
        with gzip.open(path) as file:
            return file.read1(_HEAD_BYTES)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise UsageError(f"{path} cannot be read: {error}.") from None


def _data_files(folder: Path) -> list[Path]:
    """A folder's own files that may hold labels, and each only once if it is there gzipped too."""
    files = {
        path
        for path in folder.iterdir()
        if not (has_image_ending(path.name) or path.name.startswith((".", "~$"))) and path.is_file()
    }
    return sorted(p for p in files if not (p.suffix == ".gz" and p.with_suffix("") in files))


def _idx_kinds(files: list[Path]) -> tuple[list[Path], list[Path]]:
    """The files of images, and the files of labels."""
    dimensions = {path: idx_dimensions(_head(path)) for path in files}
    return [p for p in files if dimensions[p] > 1], [p for p in files if dimensions[p] == 1]


def _load_named_idx(files: list[Path]) -> Iterator[Samples]:
    """Either file of a pair stands for both."""
    images, labels = _idx_kinds(files)
    if len(images) == len(labels) == 1:
        yield load_idx(images[0], labels[0])
        return
    pairs = {}
    for path in files:
        images_here, labels_here = _idx_kinds(_data_files(path.parent))
        only_one = len(images_here) == len(labels_here) == 1
        partner = partner_of(path, labels_here if path in images else images_here, only_one)
        pair = (path, partner) if path in images else (partner, path)
        pairs[path.parent.resolve(), set_name(pair[0])] = pair
    for pair in pairs.values():
        yield load_idx(*pair)


def _load_file(path: Path, wanted: Wanted) -> list[Samples]:
    head = _head(path)
    if head.startswith(b"PK\x03\x04"):
        return _load_archive(path, wanted)
    if format_of(head):
        raise UsageError(f"{path} is one image, with no label. Data sets are {_FORMS}.")
    return [load_pixel_rows(path) if has_pixel_rows(head) else load_labelled(path, wanted)]


def _load_archive(path: Path, wanted: Wanted) -> list[Samples]:
    with TemporaryDirectory(prefix="postsort-") as scratch:
        folder = Path(scratch, path.name)
        try:
            with zipfile.ZipFile(path) as archive:
                if "[Content_Types].xml" in archive.namelist():
                    raise UsageError(f"{path} is a workbook. Save its sheet as CSV.")
                archive.extractall(folder)
            return _load_folder(folder, wanted)
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
            raise UsageError(f"{path} cannot be unpacked: {error}.") from None
        except UsageError as error:
            raise UsageError(str(error).replace(str(folder), str(path))) from None


def _load_folder(folder: Path, wanted: Wanted) -> list[Samples]:
    files = _data_files(folder)
    images, labels = _idx_kinds(files)
    if images:
        only_one = len(images) == 1
        return [load_idx(p, partner_of(p, labels, only_one)) for p in wanted.choose(images)]
    if tables := [p for p in files if not format_of(head := _head(p)) and has_pixel_rows(head)]:
        return [load_pixel_rows(path) for path in wanted.choose(tables)]
    texts = [path for path in files if _TEXT_NAME.fullmatch(path.name) or path.stem == "labels"]
    if named := [path for path in texts if "label" in path.name.lower()]:
        return [load_labelled(_one_label_file(folder, wanted.choose(named)), wanted)]
    folders = subfolders(folder)
    if any(_CLASS_NAME.fullmatch(each.name) for each in folders):
        return [_load_classes(folder, folders, wanted)]
    if any(map(split_of, folders)) or (len(folders) == 1 and not texts):
        return [
            replace(part, source=f"{folder.resolve().name}/{part.source}")
            for each in wanted.choose(folders)
            for part in _load_folder(each, wanted)
        ]
    if texts:
        return [load_labelled(_one_label_file(folder, wanted.choose(texts)), wanted)]
    raise UsageError(f"{folder} holds no labelled images. Data sets are {_FORMS}.")


def _one_label_file(folder: Path, files: list[Path]) -> Path:
    usual = [path for path in files if path.name.lower() == "labels.csv"] or files
    if len(usual) > 1:
        names = ", ".join(path.name for path in usual)
        raise UsageError(f"{folder} has several label files: {names}. Name one in its place.")
    return usual[0]


def _load_classes(folder: Path, classes: list[Path], wanted: Wanted) -> Samples:
    pages, labels, names = [], [], []
    for subfolder in classes:
        label = _CLASS_NAME.fullmatch(subfolder.name)
        for image in images_under(subfolder):
            if not label:
                raise UsageError(f"{subfolder} holds images, but is not named for a digit or code.")
            for page in pages_of(image):
                pages.append(page)
                labels.append(label[1])
                names.append(image.relative_to(folder).as_posix())
    if not pages:
        raise UsageError(f"The subfolders of {folder} hold no images.")
    for index, problem in wanted.strays(labels):
        raise UsageError(f"{folder / names[index]}: {problem}")
    return Samples(EncodedPages(pages), labels, names, folder.resolve().name)
