"""How far a true rate may lie from the few errors that were counted."""

import math

CONFIDENCE = 0.95


def lower_bound(errors: int, trials: int) -> float:
    """Of the exact (Clopper-Pearson) interval, which holds for few errors too."""
    return _rate_at(errors - 1, trials, (1 + CONFIDENCE) / 2) if errors else 0.0


def upper_bound(errors: int, trials: int) -> float:
    return _rate_at(errors, trials, (1 - CONFIDENCE) / 2) if errors < trials else 1.0


def _rate_at(errors: int, trials: int, chance: float) -> float:
    """The rate at which at most `errors` in `trials` has the given chance."""
    log_ways = [
        math.lgamma(trials + 1) - math.lgamma(k + 1) - math.lgamma(trials - k + 1)
        for k in range(errors + 1)
    ]
    low, high = 0.0, 1.0
    for _ in range(32):
        rate = (low + high) / 2
        miss, hit = math.log(rate), math.log1p(-rate)
        at_most = sum(math.exp(w + k * miss + (trials - k) * hit) for k, w in enumerate(log_ways))
        low, high = (rate, high) if at_most > chance else (low, rate)
    return (low + high) / 2


def trials_needed(rate: float) -> int:
    """How many trials without an error bring the interval's upper end down to `rate`."""
    return math.ceil(math.log((1 - CONFIDENCE) / 2) / math.log1p(-rate))
