"""A trained model, and its file: a zip of plain arrays and one JSON header, with no pickle."""

import io
import json
import zipfile
import zlib
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from postsort.shared.errors import UsageError
from postsort.shared.names import content_hash
from postsort.shared.reading.arrays import Floats, row_maxima
from postsort.shared.reading.model.classifiers import (
    Classifier,
    GlyphClassifier,
    Linear,
    Quadratic,
    Subspaces,
    held_to,
    target_costs,
)
from postsort.shared.reading.model.files import (
    HEADER,
    open_archive,
    pack_members,
    read_header,
    read_model_file,
)

FORMAT = 1
DIGITS = "0123456789"
GRADIENT_FEATURES = 288
CONTEXT_FEATURES = 20
FIELD_OUTPUTS = 13
STRAY, UPRIGHT, NUMERAL = 10, 11, 12
"""Beside the ten digits, a field's glyph is scored as a stray mark, for being upright, and for
being a numeral rather than a letter. The last two are weak alone, and are summed over a code."""

_SCREEN_SCALE = np.float32(0.65)
"""A screen overshoots its targets more than its model does. This gives their margins one scale."""
_SURE = 0.5
_BENEFIT_OF_THE_DOUBT = 0.72
_KINDS = {"svd": Subspaces, "lsq": Linear, "combined": Quadratic, "glyphs": GlyphClassifier}
_STORED_NAMES = {"detector": "whether", "identifier": "which"}
"""Parts that the file format knows by another name."""
_CLASSIFIERS = ("digits", "fields", "digit_screen", "glyph_screen")
_NUMBERS = (
    "digit_threshold",
    "code_threshold",
    "digit_target",
    "code_target",
    "digit_limit",
    "code_limit",
)


@dataclass(frozen=True, eq=False)
class Model:
    features: str
    """`gradient` or `pixels`."""
    classes: str
    digits: Classifier
    """Reads a crop of one character."""
    fields: GlyphClassifier | None
    """Scores the glyphs that a field is cut into; None for `pixels`, which reads no codes."""
    digit_threshold: float
    code_threshold: float
    """For a code that has only its ink to go by."""
    digit_target: float
    """The share of wrong digits among the accepted that the threshold was picked for."""
    code_target: float
    digit_limit: float
    """The residual past which a crop is no digit."""
    code_limit: float
    """The same for each glyph of a code."""
    trained_on: tuple[str, ...]
    singular_values: Floats
    """(classes, n), of each class's training samples."""
    singular_images: Floats
    """(classes, k, height, width): the leading singular vectors, as pictures."""
    digit_screen: Quadratic | None = None
    """Scores a digit above 1 where `digits` would have every score on its target or past it."""
    glyph_screen: Quadratic | None = None
    """Its scores stand for those of `fields` where they are all well below -1."""
    listed_threshold: float | None = None
    """For a code that a list of codes has a say in. Without it, `code_threshold` holds."""

    @property
    def method(self) -> str:
        return _kind_of(self.digits)

    @property
    def image_shape(self) -> tuple[int, int]:
        """The height and width of the images that a `pixels` model reads."""
        return self.singular_images.shape[2], self.singular_images.shape[3]

    @cached_property
    def hash(self) -> str:
        return content_hash(self.to_bytes())

    def digit_costs(self, features: Floats) -> Floats:
        """Squared residuals (n, classes) of crops of one character."""
        if self.digit_screen is None:
            return self._full_digit_costs(features)
        foreseen = self.digit_screen.scores(features)
        hard = np.flatnonzero(np.einsum("nc->n", foreseen > 1, dtype=np.int8) != 1)
        targets = np.where(foreseen > 1, np.float32(1), np.float32(-1))
        costs = target_costs(targets + _SCREEN_SCALE * (foreseen - targets), one_sided=True)
        costs[hard] = self._full_digit_costs(features[hard])
        return costs

    def glyph_scores(self, features: Floats, context: Floats) -> Floats:
        """Scores (n, FIELD_OUTPUTS) of a field's glyphs."""
        assert self.fields
        if self.glyph_screen is None:
            return self.fields.scores(features, context)
        # Given the benefit of the doubt, since a rival that is underrated would widen a margin.
        foreseen = _BENEFIT_OF_THE_DOUBT * self.glyph_screen.scores(features, context)
        hopeful = np.flatnonzero(row_maxima(foreseen) > -1)
        scores = np.zeros((len(features), FIELD_OUTPUTS), np.float32)
        scores[:, : STRAY + 1] = foreseen
        scores[hopeful] = self.fields.scores(features[hopeful], context[hopeful], scores[hopeful])
        return scores

    def _full_digit_costs(self, features: Floats) -> Floats:
        if not (isinstance(self.digits, Quadratic) and self.fields):
            return self.digits.costs(features)
        # Where `combined` hesitates, the classifier of glyphs has a say in which digit it is.
        scores = self.digits.scores(features)
        best = row_maxima(scores)[:, None]
        unsure = np.flatnonzero(best < _SURE)
        second = self.fields.identifier.scores(features[unsure])[:, list(map(int, self.classes))]
        scores[unsure] = held_to((scores[unsure] + second) / 2, best[unsure])
        return target_costs(scores, one_sided=True)

    def require_all_digits(self) -> None:
        if self.classes != DIGITS:
            raise UsageError(
                f"This model knows only the digits {', '.join(self.classes)} and would misread "
                "the others. Train it on all ten to sort mail with it."
            )

    def to_bytes(self) -> bytes:
        """The same model always gives the same bytes."""
        arrays = {"singular_values": self.singular_values, "singular_images": self.singular_images}
        header = {name: getattr(self, name) for name in ("features", "classes", *_NUMBERS)} | {
            "trained_on": self.trained_on,
            "format": FORMAT,
            **{name: _pack(getattr(self, name), name, arrays) for name in _CLASSIFIERS},
        }
        if self.listed_threshold is not None:
            header["listed_threshold"] = self.listed_threshold
        members = {HEADER: json.dumps(header, indent=1).encode()}
        for name, array in arrays.items():
            np.save(buffer := io.BytesIO(), np.ascontiguousarray(array, np.float32))
            members[f"{name}.npy"] = buffer.getvalue()
        return pack_members(members)

    @classmethod
    def from_bytes(cls, data: bytes, name: str = "The model") -> Self:
        try:
            with open_archive(data) as archive:
                header = read_header(archive)
                if header["format"] > FORMAT:
                    raise UsageError(f"{name} was written by a newer postsort. Upgrade to use it.")
                parts = {part: _unpack(header.get(part), part, archive) for part in _CLASSIFIERS}
                parts |= {number: float(header[number]) for number in _NUMBERS}
                if "listed_threshold" in header:
                    parts["listed_threshold"] = float(header["listed_threshold"])
                model = cls(
                    features=str(header["features"]),
                    classes=str(header["classes"]),
                    trained_on=tuple(map(str, header["trained_on"])),
                    singular_values=_floats(archive, "singular_values"),
                    singular_images=_floats(archive, "singular_images"),
                    **parts,
                )
            model._check()
        except DAMAGE as error:
            raise UsageError(f"{name} is not a postsort model, or is damaged: {error}") from None
        return model

    def _check(self) -> None:
        """Parts that do not fit must fail here: the kernels check no bounds."""
        height, width = self.image_shape
        size = {"gradient": GRADIENT_FEATURES, "pixels": height * width}[self.features]
        classes = len(self.classes)
        if isinstance(self.digits, Quadratic):
            sound = self.digits.fits(size, classes)
        else:
            sound = self.digits.costs(np.zeros((1, size), np.float32)).shape == (1, classes)
        sound &= classes > 1 and set(self.classes) <= set(DIGITS)
        sound &= all(getattr(self, name) >= 0 for name in _NUMBERS)
        sound &= (self.listed_threshold or 0) >= 0
        sound &= (self.fields is None) == (self.features == "pixels")
        if self.fields:
            sound &= self.fields.detector.fits(size, FIELD_OUTPUTS, CONTEXT_FEATURES)
            sound &= self.fields.identifier.fits(size, len(DIGITS))
            sound &= self.fields.identifier.mean.shape == self.fields.detector.mean.shape
        if self.digit_screen:
            sound &= self.digit_screen.fits(size, classes)
        if self.glyph_screen:
            sound &= self.glyph_screen.fits(size, STRAY + 1, CONTEXT_FEATURES)
        if not sound:
            raise ValueError("its parts do not fit together")


DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    AttributeError,
    EOFError,
    LookupError,
    MemoryError,
    RuntimeError,
    TypeError,
    ValueError,
)
"""What reading a damaged or foreign file can raise."""


def load_model(name_or_path: str | Path) -> Model:
    """A bundled model by its name, or a model file."""
    return Model.from_bytes(read_model_file(name_or_path), str(name_or_path))


def read_array(archive: zipfile.ZipFile, name: str) -> Any:
    return np.lib.format.read_array(io.BytesIO(archive.read(f"{name}.npy")), allow_pickle=False)


def _floats(archive: zipfile.ZipFile, name: str) -> Floats:
    array: Floats = read_array(archive, name)
    if array.dtype != np.float32 or not np.isfinite(array).all():
        raise ValueError(f"{name} holds something other than numbers")
    return array


def _kind_of(classifier: object) -> str:
    return next(name for name, kind in _KINDS.items() if type(classifier) is kind)


def _pack(classifier: Any, prefix: str, arrays: dict[str, Floats]) -> dict[str, Any] | None:
    """Add a classifier's arrays; return its kind and those of the classifiers within it."""
    if classifier is None:
        return None
    layout: dict[str, Any] = {"kind": _kind_of(classifier)}
    for field in fields(classifier):
        part, name = getattr(classifier, field.name), _STORED_NAMES.get(field.name, field.name)
        if isinstance(part, np.ndarray):
            arrays[f"{prefix}.{name}"] = part
        else:
            layout[name] = _pack(part, f"{prefix}.{name}", arrays)
    return layout


def _unpack(layout: dict[str, Any] | None, prefix: str, archive: zipfile.ZipFile) -> Any:
    if layout is None:
        return None
    kind = _KINDS[layout["kind"]]
    parts = [
        _unpack(layout[name], f"{prefix}.{name}", archive)
        if name in layout
        else _floats(archive, f"{prefix}.{name}")
        for name in (_STORED_NAMES.get(field.name, field.name) for field in fields(kind))
    ]
    return kind(*parts)
