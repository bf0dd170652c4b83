"""Rows to export, and the one way that every format turns them into text."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

Kind = Literal["text", "number", "time"]
"""A time is text in UTC, as 2025-01-31T09:30:00.000000Z."""

Chunk = Sequence[Sequence[Any]]
Encoder = Callable[[Sequence[Any]], Iterable[str]]
"""From one column of a chunk to its cells."""

_VALUES_SAMPLED = 64


@dataclass(frozen=True)
class Table:
    name: str
    columns: Mapping[str, Kind]
    chunks: Iterable[Chunk]
    """The rows. They can be gone through once."""
    count: Callable[[], int]
    """How many rows there are, for the formats that must know ahead."""


def encode_rows(chunk: Chunk, encoders: Sequence[Encoder]) -> Iterator[tuple[str, ...]]:
    """Each row's cells. Working by column keeps the loops in C, and encodes a repeat once."""
    columns = zip(encoders, zip(*chunk, strict=True), strict=True)
    return zip(*(_encode(encoder, values) for encoder, values in columns), strict=True)


def _encode(encoder: Encoder, values: Sequence[Any]) -> Iterable[str]:
    if len(set(values[:_VALUES_SAMPLED])) > _VALUES_SAMPLED // 2:
        return encoder(values)
    distinct = list(set(values))
    return map(dict(zip(distinct, encoder(distinct), strict=True)).__getitem__, values)
