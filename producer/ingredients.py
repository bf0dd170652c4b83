"""Read and check the files that reading options name."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from postsort.producer.options import DEFAULT_MODEL, ReadingOptions
from postsort.shared.errors import PostsortError
from postsort.shared.names import content_hash
from postsort.shared.processes import Crashed, Sandbox
from postsort.shared.reading.model.files import (
    BUNDLED,
    open_archive,
    read_header,
    read_model_file,
    without_replay,
)

_LOADING_SECONDS = 300


@dataclass(frozen=True)
class Ingredients:
    """Model, plan and directory in the form that travels through the database."""

    options: ReadingOptions
    model: bytes
    model_hash: str
    thresholds: tuple[float, float]
    """For single digits and for codes, as are the targets."""
    targets: tuple[float, float]
    plan: bytes | None
    directory: bytes | None


def load_ingredients(options: ReadingOptions) -> Ingredients:
    if (name := options.model or DEFAULT_MODEL) in BUNDLED:
        content = without_replay(read_model_file(name))  # Known to be sound: spare NumPy's import.
    else:
        model = options.load_model()
        model.require_all_digits()
        content = model.to_bytes()
    header = read_header(open_archive(content))
    plan, directory = options.load_plan(), options.load_directory()
    return Ingredients(
        options,
        content,
        content_hash(content),
        (header["digit_threshold"], header["code_threshold"]),
        (header["digit_target"], header["code_target"]),
        None if plan is None else plan.to_bytes(),
        None if directory is None else directory.to_bytes(),
    )


@contextmanager
def loading_ahead(options: ReadingOptions) -> Iterator[Callable[[], Ingredients]]:
    """Load them on another core while this one imports, which is most of a small job's time."""

    def load(_: None) -> Iterator[Ingredients | PostsortError]:
        try:
            yield load_ingredients(options)
        except PostsortError as refusal:
            yield refusal

    def collect() -> Ingredients:
        try:
            loaded = next(results)
        except Crashed as crash:
            raise PostsortError(
                f"The process loading the model, plan and directory {crash}."
            ) from None
        finally:
            sandbox.close()
        if isinstance(loaded, PostsortError):
            raise loaded
        return loaded

    # An option may name a file that the shell opened, as `--plan <(...)` does.
    with Sandbox(load, keep_files=True, seconds=_LOADING_SECONDS) as sandbox:
        results = sandbox.run(None)
        yield collect
