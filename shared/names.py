"""File names as text that any database can hold, and text as a terminal can show it."""

import hashlib
import os
import re
import shlex

# Postgres indexes no entry past 2,700 bytes.
_LONGEST_BYTES = 2000


def stored_name(name: str) -> str:
    r"""A path as the `source` column has it. No two paths give the same text.

    A byte that is not UTF-8 becomes `\xff`, and a `\x` that was really there becomes `\x5cx`.
    """
    if name.isascii() and "\\" not in name and len(name) <= _LONGEST_BYTES:
        return name
    raw = os.fsencode(name)
    text = raw.replace(b"\\x", b"\\x5cx").decode(errors="backslashreplace")
    if len(text.encode()) <= _LONGEST_BYTES:
        return text
    return f"{text[:200]}…{hashlib.sha256(raw).hexdigest()[:16]}…{text[-255:]}"


def content_hash(content: bytes) -> str:
    """What a model, plan or directory is known by."""
    return hashlib.sha256(content).hexdigest()[:16]


def shell_word(stored: str) -> str:
    """A stored name, quoted so that a shell gives back its bytes and a terminal can show it."""
    if stored.isprintable() and "\\x" not in stored:
        return shlex.quote(stored)
    escaped = re.sub(r"\\(?!x)|'", r"\\\g<0>", stored)
    spelled = (
        c if c.isprintable() else f" {c.encode().hex(' ')}".replace(" ", "\\x") for c in escaped
    )
    return f"$'{''.join(spelled)}'"


def printable(text: str) -> str:
    """Text with its control characters written out, so that a terminal does not obey them."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
