"""Lay out the report's charts and pictures. The template draws them."""

import base64
import io
import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from PIL import Image

from postsort.shared.reading.arrays import Floats, Grey
from postsort.shared.training.evaluate.evaluation import Evaluation

WIDTH, HEIGHT = 440, 250
"""Of a chart's plotting area."""

_MOST_POINTS = 1500
_LARGEST_PICTURE = (480, 160)
_NEGATIVE, _POSITIVE = (204, 92, 28), (24, 64, 140)


@dataclass(frozen=True)
class Axis:
    title: str
    ticks: list[tuple[float, str]]
    """Each tick's place and label."""
    place: Callable[[float], float]


@dataclass(frozen=True)
class Chart:
    x: Axis
    y: Axis
    lines: dict[str, list[tuple[float, float]]]
    mark: tuple[float, float] | None = None

    def points(self, name: str) -> str:
        places = ((self.x.place(x), self.y.place(y)) for x, y in self.lines[name])
        return " ".join(dict.fromkeys(f"{x:.1f},{HEIGHT - y:.1f}" for x, y in places))


def trade_off_chart(evaluation: Evaluation) -> Chart:
    """Error against review, as far as the error keeps falling, with the threshold in force."""
    tally = evaluation.tally()
    points = [(each.review_rate, each.accepted_error_rate) for each in evaluation.trade_offs]
    settled = next((review for review, error in points if not error), 1.0)
    widest = min(1.0, 1.15 * max(settled, tally.review_rate, 0.01))
    points = [point for point in points if point[0] <= widest]
    highest = max([tally.accepted_error_rate, 0.001, *(error for _, error in points)])
    return Chart(
        _linear_axis("sent to review", widest, WIDTH, _percent),
        _linear_axis("wrong among accepted", highest, HEIGHT, _percent),
        {"error": points[:: len(points) // _MOST_POINTS + 1]},
        (tally.review_rate, tally.accepted_error_rate),
    )


def singular_value_chart(classes: str, values: Floats) -> Chart:
    """Each class's singular values as a share of its first, on a logarithmic scale."""
    shares = values / np.maximum(values[:, :1], 1e-12)
    decades = min(4, max(1, math.ceil(-math.log10(max(float(shares.min()), 1e-9)))))

    def place(share: float) -> float:
        return HEIGHT * max(0.0, 1 + math.log10(max(share, 1e-9)) / decades)

    ticks = [(place(10.0**-power), f"{10.0**-power:g}") for power in range(decades + 1)]
    return Chart(
        _linear_axis("rank", max(5, values.shape[1]), WIDTH, "{:g}".format),
        Axis("share of the first", ticks, place),
        {
            digit: list(enumerate(row.tolist(), 1))
            for digit, row in zip(classes, shares, strict=True)
        },
    )


def vector_picture(vector: Floats) -> str:
    """Positive in blue and negative in orange. A vector's sign is arbitrary, so most is blue."""
    vector = vector * (1 if vector.sum() >= 0 else -1) / max(float(np.abs(vector).max()), 1e-12)
    colour = np.where(vector[..., None] < 0, _NEGATIVE, _POSITIVE)
    blended = 255 + np.abs(vector)[..., None] * (colour - 255)
    return _data_url(Image.fromarray(blended.astype(np.uint8)))


def page_picture(page: Grey) -> str:
    image = Image.fromarray(page)
    image.thumbnail(_LARGEST_PICTURE)
    return _data_url(image)


def _data_url(image: Image.Image) -> str:
    image.save(buffer := io.BytesIO(), "PNG")
    return "data:image/png;base64," + base64.b64encode(buffer.getvalue()).decode()


def _percent(share: float) -> str:
    return f"{share * 100:g}%"


def _linear_axis(title: str, highest: float, size: int, label: Callable[[float], str]) -> Axis:
    """From 0, in about five round steps."""
    unit = 10 ** math.floor(math.log10(highest / 5))
    step = next(unit * factor for factor in (1, 2, 5, 10) if 5.001 * unit * factor >= highest)
    steps = math.ceil(highest / step - 1e-9)
    ticks = [(size * number / steps, label(step * number)) for number in range(steps + 1)]
    return Axis(title, ticks, lambda value: size * value / (step * steps))
