"""Find and open a model's file, with no need of NumPy."""

import io
import json
import zipfile
from pathlib import Path
from typing import Any

from postsort.shared.errors import UsageError

BUNDLED = ("combined", "svd", "lsq")
HEADER = "model.json"
REPLAY = "replay"
"""How the names of the members start that only adapting needs."""

_LARGEST_UNPACKED = 128 << 20


def read_model_file(name_or_path: str | Path) -> bytes:
    path = Path(name_or_path)
    if name_or_path in BUNDLED:
        path = Path(__file__).parents[2] / "models" / f"{name_or_path}.model"
    try:
        with path.open("rb") as file:
            return file.read(_LARGEST_UNPACKED)
    except OSError as error:
        raise UsageError(
            f"Cannot read the model {name_or_path}: {error.strerror}. "
            f"Name a model file, or one of {', '.join(BUNDLED)}."
        ) from None


def open_archive(data: bytes) -> zipfile.ZipFile:
    archive = zipfile.ZipFile(io.BytesIO(data))
    if sum(member.file_size for member in archive.infolist()) > _LARGEST_UNPACKED:
        raise ValueError(f"it unpacks to more than {_LARGEST_UNPACKED >> 20} MB")
    return archive


def read_header(archive: zipfile.ZipFile) -> Any:
    return json.loads(archive.read(HEADER))


def pack_members(members: dict[str, bytes]) -> bytes:
    """The same members always give the same bytes."""
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content)
    return buffer.getvalue()


def without_replay(data: bytes) -> bytes:
    with open_archive(data) as archive:
        names = (name for name in archive.namelist() if not name.startswith(REPLAY))
        return pack_members({name: archive.read(name) for name in names})
