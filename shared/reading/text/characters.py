"""The classes that the text model tells apart. A letter's two cases are one class."""

import string
import unicodedata
from functools import lru_cache

NAMES = string.digits + string.ascii_uppercase + "-.#("
"""One character to stand for each class."""
DIGIT_CLASSES, LETTER_CLASSES = slice(0, 10), slice(10, 36)
DASH, DOT, SYMBOL, BRACKET = range(36, 40)
CLASSES = len(NAMES)
UPRIGHT, PRINTED = CLASSES, CLASSES + 1
"""Two more outputs. Each is weak for one glyph, and is averaged over a line."""
LETTER_O = CLASSES + 2
"""An output that has only to tell a printed O from a printed 0."""
OUTPUTS = CLASSES + 3

_PUNCTUATION = dict.fromkeys(".,:;'", DOT) | dict.fromkeys("()/", BRACKET) | {"-": DASH}
_WITHOUT_ACCENT_FORM = str.maketrans("ßØøŁłĐđ", "BOoLlDd")


@lru_cache(maxsize=4096)
def class_of(character: str) -> int:
    plain = unicodedata.normalize("NFD", character.translate(_WITHOUT_ACCENT_FORM))[0].upper()
    if plain in NAMES[:DASH]:
        return NAMES.index(plain)
    return _PUNCTUATION.get(plain, SYMBOL)


@lru_cache(maxsize=50_000)
def word_classes(words: str) -> bytes:
    """The classes of the letters and digits in `words`, a byte each."""
    return bytes(found for found in map(class_of, words) if found < DASH)
