"""The reader as a small Python API: the same reading as the workers', with no database."""

from postsort.api.reader import Reader, Source
from postsort.shared.errors import PostsortError
from postsort.shared.reading.model.model import Model, load_model
from postsort.shared.reading.readings import Reading
from postsort.shared.scans.failures import ScanError

__all__ = ["Model", "PostsortError", "Reader", "Reading", "ScanError", "Source", "load_model"]
