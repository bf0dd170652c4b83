"""A model with what only training needs: a few of its samples, kept to adapt it later."""

import io
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from postsort.shared.errors import UsageError
from postsort.shared.exports.output import whole_file
from postsort.shared.reading.arrays import Grey
from postsort.shared.reading.image.ink import rescale
from postsort.shared.reading.model.files import REPLAY, open_archive, read_model_file
from postsort.shared.reading.model.model import DAMAGE, Model, read_array
from postsort.shared.training.synthesis.fields import Characters
from postsort.shared.training.synthesis.pens import trim

_SIDE = 24
_KEPT = {"handwritten": 6000, "printed": 700, "letters": 2000}


@dataclass(frozen=True, eq=False)
class Alphabet:
    """The single characters that a model learns from."""

    handwritten: Characters
    printed: Characters
    letters: Characters


@dataclass(frozen=True, eq=False)
class SavedModel:
    model: Model
    alphabet: Alphabet | None
    """None for a model of plain pixels, which cannot be adapted."""
    notes: tuple[str, ...] = ()
    """Sentences for whoever trained it."""

    def save(self, path: Path) -> None:
        """Write the model file whole or not at all."""
        buffer = io.BytesIO(self.model.to_bytes())
        with zipfile.ZipFile(buffer, "a") as archive:
            for kind, most in _KEPT.items() if self.alphabet else ():
                for name, array in _thumbnails(getattr(self.alphabet, kind), most).items():
                    member = io.BytesIO()
                    np.save(member, array)
                    entry = zipfile.ZipInfo(f"{REPLAY}.{kind}.{name}.npy")
                    archive.writestr(entry, member.getvalue(), zipfile.ZIP_DEFLATED)
        with whole_file(path) as file:
            file.write(buffer.getvalue())

    @classmethod
    def load(cls, name_or_path: str | Path) -> Self:
        data = read_model_file(name_or_path)
        model = Model.from_bytes(data, str(name_or_path))
        if model.fields is None:
            return cls(model, None)
        try:
            with open_archive(data) as archive:
                kinds = {
                    kind: Characters(
                        list(read_array(archive, f"{REPLAY}.{kind}.inks")),
                        read_array(archive, f"{REPLAY}.{kind}.labels").tolist(),
                        printed=kind == "printed",
                    )
                    for kind in _KEPT
                }
        except DAMAGE:
            raise UsageError(f"{name_or_path} lacks the samples that adapting it needs.") from None
        return cls(model, Alphabet(**kinds))


def _thumbnails(characters: Characters, most: int) -> dict[str, np.ndarray]:
    chosen = np.random.default_rng(0).permutation(len(characters.inks))[:most]
    inks = np.array([_thumbnail(characters.inks[index]) for index in chosen], np.uint8)
    return {"inks": inks, "labels": np.array([characters.labels[i] for i in chosen], "U1")}


def _thumbnail(ink: Grey) -> Grey:
    ink = trim(ink)
    if max(ink.shape) > _SIDE:
        ink = rescale(ink, _SIDE / max(ink.shape))
    thumbnail = np.zeros((_SIDE, _SIDE), np.uint8)
    thumbnail[: ink.shape[0], : ink.shape[1]] = (ink >> 5) * 36
    return thumbnail
