"""Read a sample of a folder, and say what the whole job would come to."""

import time
from collections import Counter
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from postsort.shared import settings
from postsort.shared.dry_run.advice import Advisor
from postsort.shared.dry_run.readers import Read, Readers
from postsort.shared.dry_run.sampling import Piece, Sampler
from postsort.shared.intake.folder import Folder
from postsort.shared.intake.listing import Listing
from postsort.shared.intake.loading import load_recipe
from postsort.shared.intake.options import ReadingOptions
from postsort.shared.intervals import lower_bound, upper_bound
from postsort.shared.recipe import Recipe
from postsort.shared.statuses import Status
from postsort.shared.store.database import Database
from postsort.shared.store.piece_writes import Row
from postsort.shared.store.review.backlog import USUAL_PACE

_ROUND_PIECES = 100
_READING_SECONDS = 15
"""No further round of the sample is begun after this long, so that slow pages give a wider
interval and not a long wait."""


class Share(NamedTuple):
    """A share of the job's pieces, with the ends of its 95% interval."""

    likely: float
    low: float
    high: float


@dataclass(frozen=True)
class Prediction:
    recipe: Recipe
    total: int
    is_counted: bool
    """False if `total` is an estimate."""
    rows: list[Row]
    """The sample."""
    processes: int
    sorting_seconds: float
    advice: list[str]

    @property
    def is_whole(self) -> bool:
        return self.is_counted and len(self.rows) == self.total

    def share(self, status: Status) -> Share:
        found, read = sum(row.status == status for row in self.rows), len(self.rows)
        if self.is_whole:
            return Share(found / read, found / read, found / read)
        return Share(found / read, lower_bound(found, read), upper_bound(found, read))

    def reasons(self, status: Status) -> list[tuple[str | None, int]]:
        """The commonest first."""
        return Counter(row.reason for row in self.rows if row.status == status).most_common()

    @property
    def audits(self) -> float:
        return self.total * self.share(Status.ACCEPTED).likely * self.recipe.audit_share

    def keying_seconds(self, review_share: float) -> float:
        """For one keyer, with the audits."""
        return (self.total * review_share + self.audits) / USUAL_PACE * 3600


def predict_job(path: Path, options: ReadingOptions) -> Prediction:
    """For a new job of a folder or one file. Neither the database nor the broker is used."""
    root = path if path.is_dir() else path.parent
    with closing(Readers()) as readers, Folder(root) as folder:
        recipe, readers.blobs = load_recipe(options)
        own_files = Database(settings.DATABASE_URL.text()).files
        sampler = Sampler(folder, Listing(root, own_files, ()) if root == path else [path.name])
        pieces, total = sampler.draw(recipe.duplex)
        rows, seconds = _read_sample(readers, sampler, pieces, recipe)
        advice = Advisor(readers, sampler, recipe, rows).advise()
    # One producer opens the files, on the same cores as the readers.
    loading, reading = sampler.loading_seconds, seconds * total / max(len(rows), 1)
    sorting = max(loading, (loading + reading) / readers.processes)
    return Prediction(
        recipe, total, sampler.is_counted, list(rows.values()), readers.processes, sorting, advice
    )


def _read_sample(readers: Readers, sampler: Sampler, pieces: list[Piece], recipe: Recipe) -> Read:
    """The rows keep the pieces' random order."""
    rows: dict[Piece, Row] = {}
    seconds, deadline = 0.0, None
    for start in range(0, len(pieces), _ROUND_PIECES):
        chosen = pieces[start : start + _ROUND_PIECES]
        (read,) = readers.read(sampler.load(chosen), [recipe])
        rows |= {piece: read.rows[piece] for piece in chosen}
        seconds += read.seconds
        # The clock starts after the first round, which also waits for the reader to load.
        deadline = deadline or time.monotonic() + _READING_SECONDS - seconds / readers.processes
        if time.monotonic() > deadline:
            break
    return Read(rows, seconds)
