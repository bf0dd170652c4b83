"""The pictures that a person sees of a piece: the side with the likely address, then the other."""

from dataclasses import dataclass, field
from typing import Self

import sqlalchemy as sa

from postsort.shared.intake.redo.piece_files import load_pieces
from postsort.shared.pictures.upright import Picture
from postsort.shared.store.jobs.records import Job, load_job
from postsort.shared.store.jobs.redo_list import PieceToRead, unanswered
from postsort.shared.store.review.review_queue import Piece, load_pictures


@dataclass(frozen=True)
class PiecePictures:
    """They are looked up in a transaction and loaded after it, since a file may be slow to open."""

    stored: list[Picture] = field(default_factory=list)
    in_file: tuple[Job, PieceToRead] | None = None
    """Set for a piece that a new plan has put in review, which has no stored picture."""

    @classmethod
    def of(cls, connection: sa.Connection, piece: Piece) -> Self:
        if piece.image_in_file:
            job = load_job(connection, piece.job_id)
            for sides in unanswered(connection, job, [piece.id]):
                return cls(in_file=(job, sides))
        return cls(load_pictures(connection, piece.id))

    def load(self) -> list[Picture]:
        """None of a file that is out of reach, or that may hold another letter by now."""
        if self.in_file is None:
            return self.stored
        job, piece = self.in_file
        if not job.folder:
            return []
        [scan] = load_pieces(job.folder, [piece])
        if [side.digest for side in scan.sides] != [side.digest for side, _ in piece.sides]:
            return []
        return [Picture(side.content, job.recipe.rules.rotate or 0) for side in scan.sides]
