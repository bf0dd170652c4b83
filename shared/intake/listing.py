"""Find the files under a folder, each once, without holding more than a chunk of names."""

import os
from collections.abc import Collection, Iterator
from itertools import groupby, islice
from pathlib import Path

from postsort.shared.names import stored_name
from postsort.shared.scans.clutter import is_clutter_folder

CHUNK = 400_000


def folder_name(name: str) -> str:
    return name.rpartition("/")[0]


class Listing:
    """One walk. Names are relative to `root`; a subfolder that cannot be listed ends in a slash."""

    def __init__(self, root: Path, skip: Collection[Path], sorted_away: Collection[str]) -> None:
        """`skip` are the database's files; `sorted_away` the stored names of move targets."""
        self._root = root
        self._skip = frozenset(skip)
        self._sorted_away = sorted_away
        self._trees = {root}
        self.passed_over = 0

    def chunks(self) -> Iterator[list[str]]:
        """Each chunk is sorted, so that ids follow names and the index is filled in order."""
        names = iter(self)
        while chunk := sorted(islice(names, CHUNK)):
            # Joining and splitting copies the names into memory in their sorted order, where
            # the processor's cache serves them faster.
            joined = "\0".join(chunk)
            chunk.clear()
            yield joined.split("\0")

    def whole_folders(self) -> Iterator[list[str]]:
        """Chunks that part no folder, since any two of its files may be one letter's sides."""
        chunk: list[str] = []
        for _, names in groupby(self, key=folder_name):
            chunk += names
            if len(chunk) >= CHUNK:
                yield chunk
                chunk = []
        if chunk:
            yield chunk

    def __iter__(self) -> Iterator[str]:
        folders = [("", str(self._root))]
        while folders:
            prefix, folder = folders.pop()
            subfolders: list[str] = []
            try:
                yield from self._files_in(folder, prefix, subfolders)
            except OSError:
                if not prefix:
                    raise
                yield prefix
            inner = [(name, self._enter(Path(folder, name))) for name in sorted(subfolders)]
            folders += [(f"{prefix}{name}/", str(real)) for name, real in reversed(inner) if real]

    def _files_in(self, folder: str, prefix: str, subfolders: list[str]) -> Iterator[str]:
        own = {path.name for path in self._skip if str(path.parent) == folder}
        with os.scandir(folder) as entries:
            for entry in entries:
                name = entry.name
                if name in own:
                    continue
                if entry.is_file(follow_symlinks=False):
                    yield prefix + name
                elif entry.is_dir(follow_symlinks=False) or os.path.isdir(entry):  # noqa: PTH112
                    subfolders.append(name)
                elif Path(os.path.realpath(entry)) not in self._skip:
                    yield prefix + name

    def _enter(self, folder: Path) -> Path | None:
        """The real path of a subfolder, or None if its files are no mail or are reached anyway."""
        if is_clutter_folder(folder.name):
            self.passed_over += 1
            return None
        real = Path(os.path.realpath(folder))
        if stored_name(str(real)) in self._sorted_away:
            return None
        if real == folder:
            return None if real in self._trees else real
        above = self._root.is_relative_to(real)
        if above or any(map(real.is_relative_to, self._trees)):
            return None
        self._trees.add(real)
        return real
