"""Which files beside the scans are no mail, and are passed over and counted."""

import re
from pathlib import Path

from postsort.shared.scans.formats import HEAD_BYTES, format_of

_CLUTTER_ENDINGS = (
    *(".csv", ".tsv", ".txt", ".md", ".rst", ".rtf", ".log", ".json", ".jsonl", ".xml", ".xmp"),
    *(".yaml", ".yml", ".toml", ".ini", ".cfg", ".inf", ".info", ".nfo", ".idx", ".aae"),
    *(".xls", ".xlsx", ".ods", ".doc", ".docx", ".odt", ".htm", ".html", ".url", ".lnk"),
    *(".db", ".db-wal", ".db-shm", ".db-journal", ".sqlite", ".sqlite3", ".lock", ".lck"),
    *(".md5", ".sha1", ".sha256", ".sfv", ".done", ".ok", ".py", ".sh", ".bat", ".ps1", ".npz"),
    *(":zone.identifier", "readme", "license", "licence", "md5sums", "sha256sums", "icon\r"),
)
_CLUTTER_TAILS = {ending[-3:] for ending in _CLUTTER_ENDINGS}
"""One look-up here spares a scan's name the comparison with every ending."""
_CLUTTER_BEGINNINGS = (".", "~$")
_CLUTTER_FOLDERS = re.compile(
    r"__macosx|@eadir|\$recycle\.bin|#recycle|system volume information|lost\+found|__pycache__"
    r"|\.(git|svn|hg|trash.*|thumbnails|appledouble|spotlight-v100|fseventsd|snapshots?"
    r"|ipynb_checkpoints|temporaryitems)",
    re.IGNORECASE,
)
_TEMPORARY = re.compile(
    r".*\.(tmp|temp|part|partial|filepart|crdownload)|\..+\.\w{3,4}\.\w{6}", re.IGNORECASE
)


def has_clutter_name(path: str) -> bool:
    """Whether a file's name is one that systems and people leave beside their scans."""
    name = path.rpartition("/")[2]
    lower = name.lower()
    if lower[-3:] in _CLUTTER_TAILS and lower.endswith(_CLUTTER_ENDINGS):
        return True
    return name.startswith(_CLUTTER_BEGINNINGS)


def is_clutter(path: str | Path) -> bool:
    """Whether to pass over a file. Only one with such a name is opened: an image is never."""
    if not has_clutter_name(str(path)):
        return False
    try:
        with Path(path).open("rb") as file:
            return format_of(file.read(HEAD_BYTES)) is None
    except OSError:
        return True


def is_clutter_folder(name: str) -> bool:
    """Whether a folder is a system's own, holding thumbnails or deleted copies of the scans."""
    return _CLUTTER_FOLDERS.fullmatch(name) is not None


def is_temporary(name: str) -> bool:
    """Whether a file's name says that it is still arriving and will be renamed."""
    return _TEMPORARY.fullmatch(name) is not None
