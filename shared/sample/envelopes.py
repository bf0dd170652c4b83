"""Envelopes for the demo and the tests, composed from the sample's digits. None is real mail."""

from collections.abc import Iterator
from functools import cache

import numpy as np

from postsort.shared.reading.arrays import Grey
from postsort.shared.sample import sample_digits
from postsort.shared.training.synthesis.envelopes import Envelope, Plan, compose_envelope
from postsort.shared.training.synthesis.fields import Characters
from postsort.shared.training.synthesis.writers import Typeface, Writers

_PLANS = (
    *[Plan(printed=False), Plan(printed=True)] * 4,
    Plan(printed=True, barcode=True),
    Plan(printed=False, flaw="no_code"),
    Plan(printed=False, view="photograph"),
    Plan(printed=True, flaw="other_state"),
)


@cache
def sample_writers() -> Writers:
    images, labels = sample_digits()
    return Writers([Typeface()], [], Characters(list(images), list(map(str, labels))))


def sample_envelope(plan: Plan, seed: int) -> Envelope:
    return compose_envelope(sample_writers(), plan, np.random.default_rng(seed))


def sample_envelopes(count: int) -> Iterator[tuple[str, Grey, str]]:
    """File name, page and label of each. A few have no label, as no code may be accepted."""
    for number in range(count):
        page, code = sample_envelope(_PLANS[number % len(_PLANS)], number)
        yield f"composed-envelope-{number:05}.jpg", page, code
