"""Cut the codes out of whole pieces, since a model learns from fields."""

from collections.abc import Callable, Sequence
from difflib import SequenceMatcher
from functools import cache

from postsort.shared.postal.lengths import ZIP_DIGITS, ZIP_PLUS_4_DIGITS
from postsort.shared.reading.arrays import Grey
from postsort.shared.reading.frame import turn_box, turn_page
from postsort.shared.reading.locate.kind_of_page import is_field
from postsort.shared.reading.model.model import load_model
from postsort.shared.reading.reader import Reader
from postsort.shared.reading.rules import Rules
from postsort.shared.training.datasets.samples import Samples

_ALIKE = 0.5
"""A number that was read with fewer of the label's digits than this is another number."""


def cut_out_codes(
    samples: Samples, rules: Sequence[Rules], say: Callable[[str], None]
) -> tuple[Samples, list[int]]:
    """The samples as fields, each found under its `rules`, and the indices of those kept."""
    model = cache(load_model)
    reader = cache(lambda rules: Reader(model("combined"), rules))
    fields, labels, kept = [], [], []
    for index, (page, label) in enumerate(zip(samples.pages, samples.labels, strict=True)):
        is_whole = len(label) > 1 and not is_field(page)
        if found := _code_of(reader(rules[index]), page, label) if is_whole else (page, label):
            fields.append(found[0])
            labels.append(found[1])
            kept.append(index)
    if left_out := len(samples) - len(kept):
        say(f"Left out {left_out:,} whole pieces on which the labelled code was not found.")
    return Samples(fields, labels, [samples.names[index] for index in kept], samples.source), kept


def _code_of(reader: Reader, page: Grey, label: str) -> tuple[Grey, str] | None:
    (reading,) = reader.read([page])
    guess = reading.guess or ""
    if reading.found_by == "field":
        return page, label
    if reading.found_by != "address" or reading.box is None:
        return None
    if {len(label), len(guess)} == {ZIP_DIGITS, ZIP_PLUS_4_DIGITS}:
        # The box holds as much of a ZIP+4 as was read.
        label = (label + guess[ZIP_DIGITS:])[: len(guess)]
    if SequenceMatcher(None, label, guess).ratio() < _ALIKE:
        return None
    left, top, right, bottom = turn_box(reading.box, page.shape, reading.turn)
    page = turn_page(page, reading.turn)
    height, width = page.shape
    margin = 0.15 * (bottom - top) * height + 1
    rows = slice(max(0, int(top * height - margin)), int(bottom * height + margin) + 1)
    columns = slice(max(0, int(left * width - margin)), int(right * width + margin) + 1)
    return page[rows, columns].copy(), label
