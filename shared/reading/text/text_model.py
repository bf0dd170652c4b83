"""The text model: least-squares scores of a glyph as each letter, digit and mark.

It finds a code in its line and checks the words beside it. The code's own digits are read by the
job's model, so this one serves every model, also those that a site has trained.
"""

import io
import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Self

import numpy as np

from postsort.shared.reading.arrays import Floats
from postsort.shared.reading.model.classifiers import Quadratic
from postsort.shared.reading.model.files import HEADER, open_archive, pack_members, read_header
from postsort.shared.reading.model.model import read_array
from postsort.shared.reading.text.characters import OUTPUTS

TEXT_MODEL = Path(__file__).parents[2] / "models" / "text.model"
RULED_OUT = -2.0
"""The score of a glyph that the screen finds to be no whole character."""

_SCREENED_BELOW = -0.75
_PARTS = "screen", "characters"
_ARRAYS = "mean", "projection", "forms", "weights"


@dataclass(frozen=True, eq=False)
class TextModel:
    screen: Quadratic
    """One output: whether a glyph is one whole character."""
    characters: Quadratic
    trained_on: tuple[str, ...] = ()

    def scores(self, features: Floats, context: Floats) -> Floats:
        """(n, OUTPUTS)"""
        hopeful = np.flatnonzero(self.screen.scores(features, context) > _SCREENED_BELOW)
        scores = np.full((len(features), OUTPUTS), RULED_OUT, np.float32)
        scores[hopeful] = self.characters.scores(features[hopeful], context[hopeful])
        return scores

    def to_bytes(self) -> bytes:
        members = {HEADER: json.dumps({"trained_on": self.trained_on}, indent=1).encode()}
        for part in _PARTS:
            for name in _ARRAYS:
                # Half precision changes no score by more than 0.01, and halves the file.
                np.save(buffer := io.BytesIO(), getattr(getattr(self, part), name).astype("<f2"))
                members[f"{part}.{name}.npy"] = buffer.getvalue()
        return pack_members(members)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        with open_archive(data) as archive:
            screen, characters = (
                Quadratic(
                    None, *(read_array(archive, f"{part}.{n}").astype(np.float32) for n in _ARRAYS)
                )
                for part in _PARTS
            )
            return cls(screen, characters, tuple(read_header(archive)["trained_on"]))


@cache
def bundled_text_model() -> TextModel:
    return TextModel.from_bytes(TEXT_MODEL.read_bytes())
