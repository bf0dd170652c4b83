"""What holds for any input."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from postsort.shared.reading.frame import turn_box, turn_page
from postsort.shared.reading.locate.text_lines import group_lines

SEEDED = settings(derandomize=True, max_examples=60, deadline=None)


@SEEDED
@given(st.integers(1, 30), st.integers(1, 60), st.sampled_from([0, 90, 180, 270]))
def test_a_box_turns_with_its_page_and_back(row, column, degrees):
    page = np.zeros((40, 80), np.uint8)
    page[row : row + 5, column : column + 9] = 1
    box = column / 80, row / 40, (column + 9) / 80, (row + 5) / 40
    turned, moved = turn_page(page, degrees), turn_box(box, page.shape, degrees)
    left, top, right, bottom = np.multiply(moved, turned.shape[::-1] * 2).round().astype(int)
    assert turned[top:bottom, left:right].mean() == 1
    assert np.allclose(turn_box(moved, page.shape, degrees, back=True), box, atol=1e-3)


@SEEDED
@given(
    st.lists(st.integers(4, 20), min_size=1, max_size=5), st.floats(-0.1, 0.1), st.integers(8, 30)
)
def test_rows_of_marks_become_one_line_each(counts, slope, height):
    rows = [row for row, count in enumerate(counts) for _ in range(count)]
    x = np.concatenate([np.arange(count) for count in counts]) * 0.9 * height
    y = np.multiply(rows, 1.8 * height) + slope * x
    boxes = np.stack([x, y, x + 0.7 * height, y + height], axis=1)
    lines, owners = group_lines(boxes, np.full(len(boxes), 200))
    assert [line.marks for line in sorted(lines, key=lambda line: line.y_at(0))] == counts
    assert len(set(zip(rows, owners.tolist(), strict=True))) == len(counts)
