"""A file of labels beside its images: a name and a label a row, or a label a line."""

import re
from collections import Counter
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from postsort.shared.errors import UsageError
from postsort.shared.postal.lengths import KEEP_ZEROS, ZIP_DIGITS, ZIP_PLUS_4_DIGITS
from postsort.shared.postal.sheets import (
    Row,
    fault,
    heading,
    is_digits,
    is_meant_as_code,
    plain_number,
    read_rows,
)
from postsort.shared.reading.rules import LONGEST_CODE
from postsort.shared.training.datasets.encoded_pages import EncodedPages
from postsort.shared.training.datasets.images import (
    ImageFinder,
    has_image_ending,
    images_under,
    pages_of,
)
from postsort.shared.training.datasets.samples import Samples
from postsort.shared.training.datasets.splits import Wanted

_LABEL_HEADINGS = (
    re.compile(r"\blabels?\b"),
    re.compile(r"\b(code|zip|zipcode|postcode|digits?|class|truth|target|text|value|answer)\b"),
)
_NEARLY_ALL = 0.75
_ROWS_SAMPLED = 200


class _Labelled(NamedTuple):
    line: int
    image: Path
    label: str


def load_labelled(path: Path, wanted: Wanted) -> Samples:
    """The images in the label file's folder, or under it, with their labels."""
    rows = _split_on_spaces(read_rows(path))
    if not rows:
        raise UsageError(f"{path} holds no labels.")
    images = [image for image in images_under(path.parent) if image != path]
    # A row whose label is empty has one cell too, but that cell names an image.
    named = [len(row.cells) > 1 or has_image_ending(row.cells[0]) for row in rows[-_ROWS_SAMPLED:]]
    if 2 * sum(named) >= len(named):
        labelled = _by_name(path, rows, images, wanted)
    else:
        labelled = _by_line(path, rows, images)
    for index, problem in wanted.strays([each.label for each in labelled]):
        raise fault(path, labelled[index].line, problem)
    _check_zeros(path, labelled, wanted)
    pages = []
    for line, image, _ in labelled:
        first, *more = pages_of(image, f"{path}, line {line}: ", most=2)
        if more:
            raise fault(path, line, f"{image.name} has several pages, and only one label.")
        pages.append(first)
    names = [each.image.relative_to(path.parent).as_posix() for each in labelled]
    return Samples(
        EncodedPages(pages), [each.label for each in labelled], names, path.resolve().parent.name
    )


def _split_on_spaces(rows: list[Row]) -> list[Row]:
    """Part lines such as `1.jpg 7`."""
    pairs = [re.fullmatch(r"(.+\.\w{3,4}):?\s+(\S+)", row.cells[0]) for row in rows]
    return [
        Row(row.line, list(pair.groups())) if pair and len(row.cells) == 1 else row
        for row, pair in zip(rows, pairs, strict=True)
    ]


def _digits(cell: str) -> str | None:
    """Without a ZIP+4's hyphen, or the tail that NumPy's savetxt gives a digit."""
    label = re.sub(r"(?<=^\d{5})-(?=\d{4}$)|(?<=^\d)\.0+e\+00$", "", plain_number(cell))
    return label if is_digits(label) and len(label) <= LONGEST_CODE else None


def _label(path: Path, row: Row, column: int) -> str:
    if label := _digits(cell := row.cell(column)):
        return label
    problem = f"the label {cell!r} is not a digit or a code." if cell else "the label is missing."
    raise fault(path, row.line, problem)


def _by_line(path: Path, rows: list[Row], images: list[Path]) -> list[_Labelled]:
    """Line n labels file n. Numbers may also start from 0."""
    numbered: dict[int, Path] = {}
    for image in images:
        if not (numbers := re.findall(r"[0-9]+", image.stem)):
            raise UsageError(f"{path} labels images by their number, but {image} has none.")
        if (twin := numbered.setdefault(int(numbers[-1]), image)) != image:
            raise UsageError(
                f"{path} labels images by their number, but {twin} and {image} share one."
            )
    # A first line that is no label is a title only if its words or the count say so.
    while len(rows) > 1 and not _digits(title := rows[0].cells[0]):
        if len(rows) <= len(images) and not any(p.search(heading(title)) for p in _LABEL_HEADINGS):
            break
        rows = rows[1:]
    counts = f"There are {len(rows):,} labels and {len(images):,} images."
    first = 0 if 0 in numbered else 1
    labelled = []
    for number, row in enumerate(rows, first):
        if len(row.cells) > 1:
            raise fault(path, row.line, "the line holds more than a label.")
        label = _label(path, row, 0)
        if number not in numbered:
            raise fault(path, row.line, f"there is no image numbered {number}. {counts}")
        labelled.append(_Labelled(row.line, numbered.pop(number), label))
    if numbered:
        gaps = (a.line + 1 for a, b in pairwise(rows) if b.line > a.line + 1)
        problem = f"a label is missing, and none is left for {numbered[min(numbered)].name}."
        raise fault(path, next(gaps, rows[-1].line + 1), f"{problem} {counts}")
    return labelled


def _by_name(path: Path, rows: list[Row], images: list[Path], wanted: Wanted) -> list[_Labelled]:
    finder = ImageFinder(path.parent, images)
    file_column = _find_file_column(rows, finder)
    start = next(
        (index for index, row in enumerate(rows) if _is_entry(row, file_column, finder)), None
    )
    if start is None:
        raise fault(path, rows[-1].line, f"no row names an image in {path.parent}.")
    header = next((row for row in reversed(rows[:start]) if row.filled > 1), None)
    label_column = _find_label_column(path, header, rows[start:], file_column)
    labelled: dict[Path, _Labelled] = {}
    for row in rows[start:]:
        if header and row.cells == header.cells:
            continue
        name = row.cell(file_column)
        if len(found := finder.find(name)) != 1:
            problem = f"could be {found[0]} or {found[1]}" if found else f"is not in {path.parent}"
            raise fault(path, row.line, f"the image {name!r} {problem}.")
        entry = _Labelled(row.line, found[0], _label(path, row, label_column))
        if (earlier := labelled.setdefault(entry.image, entry)).label != entry.label:
            problem = f"{name} is {entry.label} here, but {earlier.label} on line {earlier.line}."
            raise fault(path, row.line, problem)
    if unlabelled := [image for image in images if image not in labelled]:
        wanted.say(
            f"{path} has no row for {len(unlabelled):,} of the {len(images):,} images, such as "
            f"{unlabelled[0].name}. They are left out."
        )
    return list(labelled.values())


def _find_file_column(rows: list[Row], finder: ImageFinder) -> int:
    """The label 7 finds 7.png too, so names with an ending count first, then distinct ones."""
    sample = rows[:_ROWS_SAMPLED]

    def likeness(column: int) -> tuple[int, int]:
        cells = {row.cell(column) for row in sample}
        return sum(map(has_image_ending, cells)), sum(bool(finder.find(cell)) for cell in cells)

    return max(range(max(len(row.cells) for row in sample)), key=likeness)


def _is_entry(row: Row, file_column: int, finder: ImageFinder) -> bool:
    name = row.cell(file_column)
    has_label = any(_digits(cell) for cell in row.cells if cell != name)
    return has_image_ending(name) or bool(finder.find(name)) or (has_label and name[-1:].isdigit())


def _find_label_column(path: Path, header: Row | None, rows: list[Row], file_column: int) -> int:
    sample = rows[:_ROWS_SAMPLED]
    others = [c for c in range(max(2, *(len(row.cells) for row in sample))) if c != file_column]
    for pattern in _LABEL_HEADINGS if header else ():
        named = [c for c in others if header and pattern.search(heading(header.cell(c)))]
        if len(named) == 1:
            return named[0]
    numeric = [
        column
        for column in others
        if 2 * sum(is_meant_as_code(row.cell(column)) for row in sample) > len(sample)
    ]
    if len(numeric) > 1:
        raise fault(
            path, (header or rows[0]).line, "several columns could be the label. Head one `label`."
        )
    return (numeric or others)[0]


def _check_zeros(path: Path, labelled: list[_Labelled], wanted: Wanted) -> None:
    """Refuse ZIP codes that lost their zeros: none begins with 0, and a few are short."""
    codes = [each for each in labelled if len(each.label) > 1]
    if not codes or any(each.label.startswith("0") for each in codes):
        return
    lengths = Counter(len(each.label) for each in codes)
    usual = {ZIP_DIGITS, ZIP_PLUS_4_DIGITS} & set(lengths) or {max(lengths)}
    if wanted.lengths:
        usual = set(wanted.lengths)
    elif max(lengths) > max(usual) or sum(lengths[n] for n in usual) < _NEARLY_ALL * len(codes):
        return
    for line, _, label in codes:
        if len(label) not in usual and len(label) < max(usual):
            whole = label.zfill(min(length for length in usual if length > len(label)))
            listed = ",".join(map(str, sorted({len(each.label) for each in labelled})))
            raise fault(
                path,
                line,
                f"the label {label} is short. Did a spreadsheet drop the leading zeros of {whole}? "
                f"{KEEP_ZEROS}. If the labels are right, add --digits {listed}.",
            )
