"""Turn a tracking code and a routing code into 65 bars, and back, as USPS-B-3200 defines it.

The two codes make one number of 102 bits, which is written as ten codewords. Each codeword becomes
a character of 13 bits, and an 11-bit CRC says which characters are inverted. Each of the 130 bits
is then one half of a bar. A bar is Full, Ascending, Descending, or only the Tracker in the middle.
"""

import re
from collections.abc import Collection, Sequence
from functools import cache
from itertools import product
from math import prod
from typing import NamedTuple

BARS = 65

_STATES = "TDAF"
"""Indexed by descender + 2 * ascender."""
_BAR_TABLE = """
    H2/E3 B10/A0 J12/C8 F5/G11 I9/D1 A1/F12 C5/B8 E4/J11 G3/I10 D9/H6 F11/B4 I5/C12 J10/A2
    H1/G7 D6/E9 A3/I6 G4/C7 B1/J9 H10/F2 E0/D8 G2/A4 I11/B0 J8/D12 C6/H7 F1/E10 B12/G9
    H3/I0 F8/J7 E6/C10 D4/A5 I4/F7 H11/B9 G0/J6 A6/E8 C1/D2 F9/I12 E11/G1 J5/H4 D3/B2
    A7/C0 B3/E1 G10/D5 I7/J4 C11/F6 A8/H12 E2/I1 F10/D0 J3/A9 G5/C4 H8/B7 F0/E5 C3/A10
    G12/J2 D11/B6 I8/H9 F4/A11 B5/C2 J1/E12 I3/G6 H0/D7 E7/H5 A12/B11 C9/J0 G8/F3 D10/I2
"""
"""From the standard: the character (A to J) and bit of each bar's descender and ascender."""
_HALVES = [
    (ord(letter) - ord("A"), 1 << int(bit))
    for letter, bit in re.findall(r"([A-J])(\d+)", _BAR_TABLE)
]

_CHARACTER_BITS = 13
_ALL_BITS = (1 << _CHARACTER_BITS) - 1
_CODEWORD_BASES = (659, *[1365] * 8, 636)
_TRACKING_BASES = (10, 5, *[10] * 18)
_ROUTING_STARTS = {0: 0, 5: 1, 9: 100_001, 11: 1_000_100_001}
"""By its length, what is added to a routing code so that no two lengths share a number."""
_NUMBER_BITS = 102
_CRC_POLYNOMIAL = 0xF35
_MOST_REPAIRS_TRIED = 4
"""A wrong repair passes the CRC once in 2,048 tries, so only a few are allowed."""
_MOST_DOUBTFUL_HALVES = 6
"""With more, two wrong halves of one character are likely to make it another valid character."""


class Payload(NamedTuple):
    tracking: str
    """20 digits, which name the mailer and the piece."""
    routing: str
    """The destination's ZIP code, of 5, 9 or 11 digits. Empty if the mailer left it out."""


def encode(tracking: str, routing: str) -> str:
    """The bars from left to right, each as F, A, D or T."""
    if not re.fullmatch(r"[0-9][0-4][0-9]{18}", tracking):
        raise ValueError(f"A tracking code has 20 digits, the second at most 4, not {tracking!r}.")
    if len(routing) not in _ROUTING_STARTS or not re.fullmatch(r"[0-9]*", routing):
        raise ValueError(f"A routing code has 0, 5, 9 or 11 digits, not {routing!r}.")
    start = int(routing or 0) + _ROUTING_STARTS[len(routing)]
    number = _join(start, [int(digit) for digit in tracking], _TRACKING_BASES)
    crc = _crc(number)
    _, codewords = _split(number, _CODEWORD_BASES)
    # The first codeword carries the CRC's top bit. The last is even, which shows the way up.
    codewords[0] += _CODEWORD_BASES[0] * (crc >> 10)
    codewords[-1] *= 2
    characters = [
        _characters()[codeword] ^ (_ALL_BITS if crc >> index & 1 else 0)
        for index, codeword in enumerate(codewords)
    ]
    halves = [bool(characters[index] & bit) for index, bit in _HALVES]
    return "".join(_STATES[halves[2 * bar] + 2 * halves[2 * bar + 1]] for bar in range(BARS))


def decode(bars: str) -> Payload | None:
    """What 65 upright bars say; None unless their CRC holds."""
    if not re.fullmatch(f"[{_STATES}]{{{BARS}}}", bars):
        return None
    return decode_halves([state in half for state in bars for half in ("DF", "AF")])


def decode_halves(halves: Sequence[bool], doubtful: Collection[int] = ()) -> Payload | None:
    """Decode whether each bar in turn has a descender, then whether it has an ascender.

    One wrong half always makes its character invalid. Such a character is repaired by changing
    one of its `doubtful` halves, given by their indices, if exactly one repair satisfies the CRC.
    """
    characters = [0] * len(_CODEWORD_BASES)
    for inked, (index, bit) in zip(halves, _HALVES, strict=True):
        characters[index] |= bit * inked
    valid = _codewords()
    choices = [[character] if character in valid else [] for character in characters]
    for half in doubtful if len(doubtful) <= _MOST_DOUBTFUL_HALVES else ():
        index, bit = _HALVES[half]
        if characters[index] ^ bit in valid:
            choices[index].append(characters[index] ^ bit)
    if prod(map(len, choices)) > _MOST_REPAIRS_TRIED:
        return None
    payloads = set(map(_decode_characters, product(*choices))) - {None}
    return payloads.pop() if len(payloads) == 1 else None


def _decode_characters(characters: Sequence[int]) -> Payload | None:
    codewords = [_codewords()[character] for character in characters]
    top_bit, codewords[0] = divmod(codewords[0], _CODEWORD_BASES[0])
    codewords[-1], upside_down = divmod(codewords[-1], 2)
    if upside_down or codewords[-1] >= _CODEWORD_BASES[-1]:
        return None
    inverted = (character.bit_count() > _CHARACTER_BITS // 2 for character in characters)
    crc = top_bit << 10 | sum(flag << index for index, flag in enumerate(inverted))
    number = _join(0, codewords, _CODEWORD_BASES)
    if crc != _crc(number):
        return None
    rest, tracking = _split(number, _TRACKING_BASES)
    for length, start in _ROUTING_STARTS.items():
        if 0 <= rest - start < 10**length:
            routing = str(rest - start).zfill(length) if length else ""
            return Payload("".join(map(str, tracking)), routing)
    return None


def _join(number: int, digits: Sequence[int], bases: Sequence[int]) -> int:
    """Append digits to a number, each in its own base."""
    for digit, base in zip(digits, bases, strict=True):
        number = number * base + digit
    return number


def _split(number: int, bases: Sequence[int]) -> tuple[int, list[int]]:
    """The reverse of `_join`."""
    digits = []
    for base in reversed(bases):
        number, digit = divmod(number, base)
        digits.append(digit)
    return number, digits[::-1]


def _crc(number: int) -> int:
    register = 0x7FF
    for place in reversed(range(_NUMBER_BITS)):
        carry = (register >> 10 ^ number >> place) & 1
        register = (register << 1 ^ _CRC_POLYNOMIAL * carry) & 0x7FF
    return register


@cache
def _characters() -> list[int]:
    """The character of each codeword: those with five bits set, then those with two.

    Each is followed by its mirror image. Those that are their own come last, in falling order.
    """
    table: list[int] = []
    for ones in (5, 2):
        mirrors = {
            character: int(f"{character:0{_CHARACTER_BITS}b}"[::-1], 2)
            for character in range(_ALL_BITS)
            if character.bit_count() == ones
        }
        table += (each for pair in mirrors.items() if pair[0] < pair[1] for each in pair)
        table += (each for each in reversed(mirrors) if each == mirrors[each])
    return table


@cache
def _codewords() -> dict[int, int]:
    """The codeword of each character, inverted or not."""
    return {
        character ^ inversion: codeword
        for codeword, character in enumerate(_characters())
        for inversion in (0, _ALL_BITS)
    }
