"""Decode, read and bin a job's scans."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from zlib import crc32

import cv2
import numpy as np
import sqlalchemy as sa

from postsort.shared import settings
from postsort.shared.names import stored_name
from postsort.shared.postal.plan import default_bin
from postsort.shared.processes import TRIES, Crashed, Sandbox, hang_timer
from postsort.shared.reading.arrays import Grey
from postsort.shared.reading.frame import frame_page
from postsort.shared.reading.model.model import Model
from postsort.shared.reading.reader import Reader
from postsort.shared.scans.decode import decode_pages, pixel_digest
from postsort.shared.scans.png import is_bare_grey_png
from postsort.shared.store.jobs.recording import Held, Identity, Row
from postsort.shared.store.jobs.records import Recipe, load_blob
from postsort.shared.transport.payloads import Failure, Scan, file_digest

_PIXELS_AT_ONCE = 4_000_000
_LONGEST_KEPT_SIDE = 1600


@dataclass
class Sorted:
    """A row for each scan, and the image of each piece that a person will see."""

    rows: list[Row] = field(default_factory=list)
    held: dict[Identity, Held] = field(default_factory=dict)

    def fail(self, scan: Scan, reason: str, detail: str) -> None:
        name, page, digest, _ = scan
        # A library's message may quote any bytes, and Postgres takes neither NUL nor surrogates.
        detail = detail.replace("\0", "").encode(errors="replace").decode()
        verdict = (stored_name(name), page, digest, "failed", reason, None, detail, None, None)
        self.rows.append((*verdict, None, None, None, None))


class Sorter:
    """A job's model, directory and plan, loaded once."""

    def __init__(self, connection: sa.Connection, recipe: Recipe, watched: bool = False) -> None:
        model = Model.from_bytes(load_blob(connection, recipe.model))
        directory, plan = recipe.load_directory(connection), recipe.load_plan(connection)
        self._rules = recipe.rules
        self._watched = watched
        self._reader = Reader(model, self._rules, None if directory is None else directory.codes)
        self._bin_for = default_bin if plan is None else plan.bin_for
        self._audit_below = recipe.audit_share * 2**32

    def sort(self, scans: Sequence[Scan]) -> Sorted:
        """Read many at once, in this process. A page that hangs ends the process."""
        result = Sorted()
        decoded: list[Scan] = []
        pages: list[Grey] = []
        pixels = 0
        with hang_timer(settings.HANG_SECONDS.number()) as still_alive:
            files = [scan[3] for scan in scans if isinstance(scan[3], bytes)]
            images = decode_pages(files, still_alive)
            for scan in scans:
                page = next(images) if isinstance(scan[3], bytes) else scan[3]
                if not isinstance(page, np.ndarray):
                    result.fail(scan, page.reason, page.detail)
                    continue
                decoded.append(scan)
                pages.append(page)
                if (pixels := pixels + page.size) >= _PIXELS_AT_ONCE:
                    still_alive()
                    self._read(decoded, pages, result)
                    decoded, pages, pixels = [], [], 0
            still_alive()
            self._read(decoded, pages, result)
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
                        result.rows += one.rows
                        result.held |= one.held
                        tries = 0
                except Crashed as crash:
                    tries += crash.tries
                    if tries >= TRIES and len(result.rows) < len(scans):
                        detail = f"the process that read it {crash} each time"
                        result.fail(scans[len(result.rows)], "crashed", detail)
                        tries = 0
        return result

    def _read(self, scans: Sequence[Scan], pages: Sequence[Grey], result: Sorted) -> None:
        readings = self._reader.read(pages)
        for scan, page, reading in zip(scans, pages, readings, strict=True):
            name, number, digest, file = scan
            reason: str | None
            guess, runner_up, residual, margin, reason, detail, doubt, *_ = reading
            source = stored_name(name)
            code = bin = None
            if reason is None and guess is not None:
                bin = self._bin_for(guess)
                if bin is None:
                    reason, detail = "not_in_plan", f"the plan has no bin for {guess}"
                else:
                    code = guess
            status = "review" if code is None else "accepted"
            # In a hot folder, an image may be read before the last bytes of its file arrive.
            pixels = file_digest(pixel_digest(page)) if digest < 0 or self._watched else None
            # fmt: off
            result.rows.append((source, number, digest, status, reason, pixels, detail, code, bin,
                                guess, runner_up, residual, margin))
            # fmt: on
            # By the piece's identity and not by chance, so that a batch read twice is the same.
            if code is None or crc32(source.encode(), digest + number) < self._audit_below:
                kind = "review" if code is None else "audit"
                result.held[source, number, digest] = Held(kind, doubt, self._picture(page, file))

    def _picture(self, page: Grey, file: bytes | Failure) -> bytes:
        framed = frame_page(page, self._rules)
        if (longest := max(framed.shape)) > _LONGEST_KEPT_SIDE:
            size = [max(1, side * _LONGEST_KEPT_SIDE // longest) for side in framed.shape[::-1]]
            framed = cv2.resize(framed, size, interpolation=cv2.INTER_AREA).astype(page.dtype)
        elif framed is page and isinstance(file, bytes) and is_bare_grey_png(file):
            return file
        return cv2.imencode(".png", framed)[1].tobytes()
