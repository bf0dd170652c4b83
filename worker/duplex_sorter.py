"""Sort pieces that have two sides, for --duplex."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from postsort.shared import settings
from postsort.shared.names import stored_name
from postsort.shared.pictures.compress import compress_picture
from postsort.shared.pictures.upright import Picture
from postsort.shared.processes.timers import hang_timer
from postsort.shared.reading.arrays import Grey
from postsort.shared.reading.judge.codes import refuse
from postsort.shared.reading.judge.sides import judge_sides
from postsort.shared.reading.reader import by_pixels
from postsort.shared.reading.readings import Reading
from postsort.shared.scans.decode import decode_pages, decode_red
from postsort.shared.store.jobs.queueing import is_audited
from postsort.shared.store.jobs.sides import Side
from postsort.shared.store.review.review_queue import AUDIT, REVIEW
from postsort.shared.transport.payloads import Scan
from postsort.worker.review_items import review_item
from postsort.worker.sorter import Sorted, Sorter, storable


class _Decoded(NamedTuple):
    scan: Scan
    sides: list[Side]
    images: list[tuple[Scan, Grey]]
    """The sides that could be decoded."""
    failure: tuple[str, str] | None
    """The reason and detail of the first side that could not."""

    def pixels(self) -> int:
        return sum(page.size for _, page in self.images)


class DuplexSorter(Sorter):
    def sort(self, scans: Sequence[Scan]) -> Sorted:
        result = Sorted()
        with hang_timer(settings.HANG_SECONDS.number()) as still_alive:
            for run in by_pixels(self._decoded(scans, still_alive), _Decoded.pixels):
                still_alive()
                self._read_pieces(run, result)
        return result

    def _decoded(
        self, scans: Sequence[Scan], still_alive: Callable[[], object]
    ) -> Iterator[_Decoded]:
        files = [side.content for scan in scans for side in scan.sides if not side.failure]
        images = decode_pages(files, still_alive)
        for scan in scans:
            piece = _Decoded(scan, [], [], None)
            for side in scan.sides:
                page, place = side.failure or next(images), (stored_name(side.name), side.page)
                if isinstance(page, np.ndarray):
                    piece.sides.append(Side(*place, side.digest, self._pixel_digest(side, page)))
                    piece.images.append((side, page))
                else:
                    piece.sides.append(Side(*place, side.digest, failure=page.reason))
                    detail = f"{_named(side)}: {page.detail}" if scan.back else page.detail
                    piece = piece._replace(failure=piece.failure or (page.reason, detail))
            yield piece

    def _read_pieces(self, pieces: Sequence[_Decoded], result: Sorted) -> None:
        images = [image for piece in pieces for image in piece.images]
        pages = [page for _, page in images]
        readings = iter(self._reader.read(pages, red_of=lambda i: decode_red(images[i][0].content)))
        for piece in pieces:
            self._judge(piece, list(islice(readings, len(piece.images))), result)
            result.sides[result.rows[-1].identity] = piece.sides

    def _judge(self, piece: _Decoded, readings: Sequence[Reading], result: Sorted) -> None:
        if piece.failure and all(reading.reason == "blank" for reading in readings):
            result.fail(piece.scan, *piece.failure)
            return
        shown, reading = judge_sides([page for _, page in piece.images], readings, self._rules)
        if piece.failure:
            # The side that was lost may hold the destination, or a second one.
            detail = storable(f"One side cannot be read ({piece.failure[1]}).")
            reading = refuse(reading, "side_unreadable", detail)
        row = self._bin(piece.scan, piece.sides[0].pixel_digest, reading)
        result.rows.append(row)
        if row.code is None or is_audited(row, self._audit_share):
            side, page = piece.images[shown]
            kind = REVIEW if row.code is None else AUDIT
            item = review_item(kind, page, side.content, reading, self._rules)
            if len(piece.images) > 1:
                side, page = piece.images[1 - shown]
                picture = Picture(compress_picture(page, side.content), readings[1 - shown].turn)
                item = item._replace(other_side=picture)
            result.review_items[row.identity] = item


def _named(side: Scan) -> str:
    return stored_name(side.name) + (f", page {side.page}" if side.page > 1 else "")
