"""Turn and crop a page as the job's rules ask."""

import numpy as np
from PIL import Image

from postsort.shared.reading.arrays import Grey
from postsort.shared.reading.rules import Rules


def frame_page(page: Grey, rules: Rules) -> Grey:
    """The part of the page that is read, upright: what a keyer should be shown too."""
    if rules.rotate % 90:
        paper = int(np.median(page))
        turned = Image.fromarray(page).rotate(
            -rules.rotate, Image.Resampling.BICUBIC, expand=True, fillcolor=paper
        )
        page = np.asarray(turned)
    elif rules.rotate:
        page = np.rot90(page, -int(rules.rotate // 90))
    if rules.region:
        height, width = page.shape
        left, top, right, bottom = rules.region
        x, y = min(round(left * width), width - 1), min(round(top * height), height - 1)
        page = page[y : max(y + 1, round(bottom * height)), x : max(x + 1, round(right * width))]
    return np.ascontiguousarray(page)
