"""How long the files of a hot folder wait for their second sides. Times are in listings."""

from collections.abc import Collection, Mapping

from postsort.shared.intake.listing import folder_name
from postsort.shared.intake.pairing import in_feed_order

_PARTNER_ROUNDS = 15
"""Then a side gets a row of its own, which its partner can still join."""
_LATE_PARTNER_ROUNDS = 150
"""Then a side without a partner is moved, or it would be paired with the next tray's first."""
_GAP_ROUNDS = 150
"""Then files are paired although one before them is still changing."""


class PartnerWaits:
    """Files are given by name, with their fingerprints."""

    def __init__(self) -> None:
        self._waited: dict[tuple[str, bytes], int] = {}
        self._waiting: dict[tuple[str, bytes], int] = {}

    def to_pair(
        self, ready: Mapping[str, bytes], arriving: Collection[str]
    ) -> tuple[list[str], set[str]]:
        """The `ready` files to pair now, and those of them that may still wait for a partner.

        A tray that is being copied arrives in any order. Pairing it around its gaps would give
        letters each other's sides, so a folder waits while a file arrives before a ready one.
        """
        begun: set[str] = set()
        with_gaps: set[str] = set()
        for name in in_feed_order([*ready, *arriving]):
            if name not in ready:
                begun.add(folder_name(name))
            elif folder_name(name) in begun:
                with_gaps.add(folder_name(name))
        held = {name: ready[name] for name in ready if folder_name(name) in with_gaps}
        overdue = held.keys() - self._within("gap", held, _GAP_ROUNDS)
        with_gaps -= set(map(folder_name, overdue))
        free = {name: ready[name] for name in ready if folder_name(name) not in with_gaps}
        return list(free), self._within("partner", free, _PARTNER_ROUNDS)

    def to_keep(self, lone: Mapping[str, bytes]) -> set[str]:
        """Those of these sides without a partner that must not be moved yet."""
        return self._within("move", lone, _LATE_PARTNER_ROUNDS)

    def end_round(self) -> None:
        self._waited, self._waiting = self._waiting, {}

    def _within(self, wait: str, files: Mapping[str, bytes], rounds: int) -> set[str]:
        """Count one more listing for these files, and return those that have time left."""
        for fingerprint in files.values():
            self._waiting[wait, fingerprint] = self._waited.get((wait, fingerprint), 0) + 1
        return {name for name in files if self._waiting[wait, files[name]] <= rounds}
