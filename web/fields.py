"""The fields of a request, each checked for its kind and range."""

import re
from collections.abc import Mapping
from typing import Any

from flask import request

from postsort.shared.errors import UsageError
from postsort.shared.store.review.review_queue import LARGEST_ID

_LARGEST_JOB = 2**31 - 1
_LONGEST_LIST = 1000


class Fields:
    """Those of a POST's form or JSON body, and of the query otherwise."""

    def __init__(self) -> None:
        values = (request.form or request.get_json()) if request.method == "POST" else request.args
        if not isinstance(values, Mapping):
            raise UsageError("The request's body must be a JSON object.")
        self._values: Mapping[str, Any] = values

    def key(self, name: str) -> str:
        return _key(name, self._values.get(name))

    def keys(self, name: str) -> list[str]:
        """Given with commas between them."""
        return [_key(name, key) for key in str(self._values.get(name, "")).split(",") if key]

    def digest(self) -> int:
        return _digest(self._values.get("digest"))

    def digests_by_id(self, name: str) -> dict[int, int]:
        values = self._values.get(name)
        if not isinstance(values, dict) or len(values) > _LONGEST_LIST:
            raise UsageError(f"`{name}` must give the digests of at most {_LONGEST_LIST} pieces.")
        return {_number(name, key, LARGEST_ID): _digest(value) for key, value in values.items()}

    def text_or_null(self, name: str) -> str | None:
        if name in self._values and isinstance(value := self._values[name], str | None):
            return value
        raise UsageError(f"`{name}` must be text or null.")

    def flag(self, name: str) -> bool:
        return self._values.get(name) is True

    def number(self, name: str, largest: int = LARGEST_ID, default: int | None = None) -> int:
        return _number(name, self._values.get(name, default), largest)

    def job(self) -> int | None:
        return None if self._values.get("job") is None else self.number("job", _LARGEST_JOB)

    def ids(self, name: str) -> list[int]:
        values = self._values.get(name, [])
        if not isinstance(values, list) or len(values) > _LONGEST_LIST:
            raise UsageError(f"`{name}` must be a list of at most {_LONGEST_LIST} pieces.")
        return [_number(name, value, LARGEST_ID) for value in values]


def _key(name: str, value: object) -> str:
    if isinstance(value, str) and re.fullmatch(r"[\w-]{1,64}", value, re.ASCII):
        return value
    raise UsageError(f"`{name}` must be 1 to 64 letters and digits.")


def _digest(value: object) -> int:
    if isinstance(value, str) and re.fullmatch(r"-?[0-9]{1,19}", value):
        return int(value)
    raise UsageError("An answer must name the `digest` that came with its piece.")


def _number(name: str, value: object, largest: int) -> int:
    if re.fullmatch(r"[0-9]{1,19}", str(value)) and int(str(value)) <= largest:
        return int(str(value))
    raise UsageError(f"`{name}` must be a whole number from 0 to {largest}.")
