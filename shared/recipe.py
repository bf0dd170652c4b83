"""The settings that a job keeps until a `redo`: its reading options, with defaults filled in."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from postsort.shared.reading.rules import Rules

Blobs = Mapping[str, bytes]
"""The contents of a recipe's model, plan and directory, by their hashes."""


@dataclass(frozen=True)
class Recipe:
    """How a job's pieces are read and binned. Model, plan and directory are hashes of blobs."""

    rules: Rules
    model: str
    model_name: str
    plan: str | None
    directory: str | None
    audit_share: float
    digit_threshold: float
    code_threshold: float
    """The smallest margins that are accepted, for single digits and for codes."""
    digit_target: float
    code_target: float
    """The error rates that the model's own thresholds were calibrated for."""
    duplex: bool = False
    plan_name: str | None = field(default=None, compare=False)
    directory_name: str | None = field(default=None, compare=False)
    """The files that the plan and directory were loaded from. Release 0.1.0 did not note them."""
