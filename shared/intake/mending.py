"""Decide what becomes of a file's failed rows when the file is read again."""

from collections.abc import Collection, Iterable, Iterator
from functools import partial
from itertools import chain

from postsort.shared.intake.folder import Folder
from postsort.shared.names import stored_name
from postsort.shared.store.jobs import failures
from postsort.shared.store.jobs.failures import OpenFailure
from postsort.shared.store.jobs.recording import NO_CONTENT, known_pieces
from postsort.shared.store.patient import PatientStore
from postsort.shared.traces import UNKNOWN, is_same_letter
from postsort.shared.transport.payloads import Scan


class Mending:
    """The open failures of some jobs, as they were when this was made."""

    def __init__(self, store: PatientStore, folder: Folder, job_ids: Collection[int]) -> None:
        self._store, self._folder, self._job_ids = store, folder, job_ids
        self._failures = store.read(lambda c: failures.open_failures(c, job_ids))

    def __contains__(self, name: str) -> bool:
        return bool(self._failures) and stored_name(name) in self._failures

    def settle(self, name: str, pages: Iterable[Scan]) -> Iterator[Scan]:
        """Pass on a file's pages. Its failed rows give way only if it is still the same letter."""
        source, pages = stored_name(name), iter(pages)
        if (first := next(pages, None)) is None:
            return
        if first.digest == NO_CONTENT:  # Nothing of the file was seen, so nothing can be told.
            yield from chain([first], pages)
            return
        mended = []
        for old in self._failures[source]:
            if self._is_same_letter(old, first):
                mended.append(old)
            else:
                self._store.write(partial(failures.close_failure, piece_id=old.id))
        for last in chain([first], pages):
            for old in mended:
                if old.page == last.page and old.digest != last.digest:
                    self._store.write(partial(failures.expect_replacement, piece_id=old.id))
            yield last
        # A half-written document has a failed row for its missing tail, which may hold no page.
        if not last.failure and any(old.page > last.page for old in mended):
            end = last.page
            self._store.write(lambda c: failures.forget_failures(c, self._job_ids, [source], end))

    def _is_same_letter(self, old: OpenFailure, first: Scan) -> bool:
        if is_same_letter(old.trace, first.content):
            return True
        if old.trace == UNKNOWN and old.digest == first.digest:
            return True
        if not first.is_cut_from_document:
            return False
        if is_same_letter(old.trace, self._folder.head(first.name)):
            return True
        # A scanner may write the whole document anew with each page, but the first stays the same.
        source = stored_name(first.name)
        known = self._store.read(lambda c: known_pieces(c, self._job_ids, [source]))
        return old.page > 1 and any(
            row.digest == first.digest for row in known.get((source, 1), ())
        )
