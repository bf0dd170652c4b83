"""Load the scans of pieces that have their rows, from where their files are now."""

from collections.abc import Iterable, Iterator
from itertools import tee
from pathlib import Path

from postsort.shared.intake.folder import Folder
from postsort.shared.intake.whereabouts import current_path
from postsort.shared.paths import real_name
from postsort.shared.store.jobs.redo_list import PieceToRead
from postsort.shared.transport.payloads import Scan


def load_pieces(job_folder: str, pieces: Iterable[PieceToRead]) -> Iterator[Scan]:
    """One scan for each piece, under the name that its row has. It may be of another image."""
    ahead, behind = tee(pieces)
    wanted = (
        (str(current_path(job_folder, side.source, moved_to)), side.page)
        for piece in ahead
        for side, moved_to in piece.sides
    )
    with Folder(Path("/")) as everywhere:
        images = everywhere.load_again(wanted)
        for piece in behind:
            first, *back = [
                next(images)._replace(name=real_name(side.source)) for side, _ in piece.sides
            ]
            yield first._replace(back=back[0] if back else None, piece_id=piece.id)
