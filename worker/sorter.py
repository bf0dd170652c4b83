"""Decode, read and bin a job's scans."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from postsort.shared import settings
from postsort.shared.names import stored_name
from postsort.shared.postal.directory import Directory
from postsort.shared.postal.plan import Plan, default_bin
from postsort.shared.processes.sandbox import TRIES, Crashed, Sandbox
from postsort.shared.processes.timers import hang_timer
from postsort.shared.reading.arrays import Grey
from postsort.shared.reading.model.model import Model
from postsort.shared.reading.reader import Reader, by_pixels
from postsort.shared.reading.readings import Reading
from postsort.shared.recipe import Blobs, Recipe
from postsort.shared.scans.decode import decode_pages, decode_red, pixel_digest
from postsort.shared.statuses import Status
from postsort.shared.store.jobs.queueing import ReviewItem, is_audited
from postsort.shared.store.jobs.revising import NOT_IN_PLAN, no_bin_for
from postsort.shared.store.jobs.sides import Side
from postsort.shared.store.piece_writes import Identity, Row
from postsort.shared.store.review.review_queue import AUDIT, REVIEW
from postsort.shared.traces import trace_of
from postsort.shared.transport.payloads import Scan, file_digest
from postsort.worker.review_items import review_item


@dataclass
class Sorted:
    """A row for each scan, and the image of each piece that a person will see."""

    rows: list[Row] = field(default_factory=list)
    review_items: dict[Identity, ReviewItem] = field(default_factory=dict)
    sides: dict[Identity, list[Side]] = field(default_factory=dict)
    """With --duplex, those of each piece that came as far as being decoded."""

    def extend(self, other: Sorted) -> None:
        self.rows += other.rows
        self.review_items |= other.review_items
        self.sides |= other.sides

    def fail(self, scan: Scan, reason: str, detail: str) -> None:
        source, detail = stored_name(scan.name), storable(detail)
        trace = scan.failure.trace if scan.failure else trace_of(scan.content)
        row = Row(source, scan.page, scan.digest, Status.FAILED, reason, detail, trace=trace)
        self.rows.append(row)


def storable(detail: str) -> str:
    """A library's message may quote any bytes, and Postgres takes neither NUL nor surrogates."""
    return detail.replace("\0", "").encode(errors="replace").decode()


def _decoded(
    scans: Sequence[Scan], result: Sorted, still_alive: Callable[[], object]
) -> Iterator[tuple[Scan, Grey]]:
    """Each scan with its page. Those that give none fail in `result`."""
    images = decode_pages([scan.content for scan in scans if not scan.failure], still_alive)
    for scan in scans:
        page = scan.failure or next(images)
        if isinstance(page, np.ndarray):
            yield scan, page
        else:
            result.fail(scan, page.reason, page.detail)


class Sorter:
    """A job's model, directory and plan, loaded once."""

    def __init__(self, recipe: Recipe, blobs: Blobs, watched: bool = False) -> None:
        model = Model.from_bytes(blobs[recipe.model])
        directory = Directory.from_bytes(blobs[recipe.directory]) if recipe.directory else None
        self._rules = recipe.rules
        self._watched = watched
        self._reader = Reader(model, self._rules, None if directory is None else directory.places)
        self._bin_for = Plan.from_bytes(blobs[recipe.plan]).bin_for if recipe.plan else default_bin
        self._audit_share = recipe.audit_share

    def sort(self, scans: Sequence[Scan]) -> Sorted:
        """Read many at once, in this process. A page that hangs ends the process."""
        result = Sorted()
        with hang_timer(settings.HANG_SECONDS.number()) as still_alive:
            for run in by_pixels(_decoded(scans, result, still_alive), lambda each: each[1].size):
                still_alive()
                self._read([scan for scan, _ in run], [page for _, page in run], result)
        return result

    def sort_carefully(self, scans: Sequence[Scan]) -> Sorted:
        """Read one at a time in another process, so that a scan which ends it fails alone."""

        def sort_from(start: int) -> Iterator[Sorted]:
            return (self.sort([scan]) for scan in scans[start:])

        result = Sorted()
        tries = 0
        with Sandbox(sort_from) as sandbox:
            while len(result.rows) < len(scans):
                try:
                    for one in sandbox.run(len(result.rows)):
                        result.extend(one)
                        tries = 0
                except Crashed as crash:
                    tries += crash.tries
                    if tries >= TRIES and len(result.rows) < len(scans):
                        detail = f"the process that read it {crash} each time"
                        result.fail(scans[len(result.rows)], "crashed", detail)
                        tries = 0
        return result

    def _read(self, scans: Sequence[Scan], pages: Sequence[Grey], result: Sorted) -> None:
        readings = self._reader.read(pages, red_of=lambda i: decode_red(scans[i].content))
        for scan, page, reading in zip(scans, pages, readings, strict=True):
            row = self._bin(scan, self._pixel_digest(scan, page), reading)
            result.rows.append(row)
            if row.code is None or is_audited(row, self._audit_share):
                kind = REVIEW if row.code is None else AUDIT
                item = review_item(kind, page, scan.content, reading, self._rules)
                result.review_items[row.identity] = item

    def _bin(self, scan: Scan, pixels: int | None, reading: Reading) -> Row:
        reason: str | None = reading.reason
        detail, guess = reading.detail, reading.guess
        bin_name = self._bin_for(guess) if guess and not reason else None
        if bin_name is None and not reason:
            reason, detail = NOT_IN_PLAN, no_bin_for(guess)
        return Row(
            stored_name(scan.name),
            scan.page,
            scan.digest,
            Status.REVIEW if reason else Status.ACCEPTED,
            reason,
            detail,
            pixels,
            None if reason else guess,
            bin_name,
            guess,
            reading.runner_up,
            reading.residual,
            reading.margin,
            reading.found_by,
        )

    def _pixel_digest(self, scan: Scan, page: Grey) -> int | None:
        """In a hot folder, an image may be read before the last bytes of its file arrive."""
        compare_pixels = self._watched or scan.is_cut_from_document
        return file_digest(pixel_digest(page)) if compare_pixels else None
