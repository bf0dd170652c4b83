"""Turn reading options into a job's recipe, reading and checking the files that they name."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from postsort.shared.errors import PostsortError
from postsort.shared.intake.options import DEFAULT_AUDIT, DEFAULT_MODEL, ReadingOptions
from postsort.shared.names import content_hash, stored_name
from postsort.shared.processes.sandbox import Crashed, Sandbox
from postsort.shared.reading.model.files import (
    BUNDLED,
    open_archive,
    read_header,
    read_model_file,
    without_replay,
)
from postsort.shared.recipe import Blobs, Recipe

_LOADING_SECONDS = 300


Loader = Callable[[ReadingOptions], tuple[Recipe, Blobs]]


def load_recipe(options: ReadingOptions) -> tuple[Recipe, Blobs]:
    if (name := options.model or DEFAULT_MODEL) in BUNDLED:
        # A bundled model needs no check, which saves importing NumPy.
        model = without_replay(read_model_file(name))
    else:
        checked = options.load_model()
        checked.require_all_digits()
        model = checked.to_bytes()
    header, margin = read_header(open_archive(model)), options.min_margin
    blobs: dict[str, bytes] = {}

    def keep(content: bytes) -> str:
        blobs[key := content_hash(content)] = content
        return key

    plan, directory = options.load_plan(), options.load_directory()
    recipe = Recipe(
        rules=options.rules(),
        model=keep(model),
        model_name=stored_name(name),
        plan=None if plan is None else keep(plan.to_bytes()),
        directory=None if directory is None else keep(directory.to_bytes()),
        audit_share=DEFAULT_AUDIT if options.audit is None else options.audit,
        digit_threshold=header["digit_threshold"] if margin is None else margin,
        code_threshold=header["code_threshold"] if margin is None else margin,
        digit_target=header["digit_target"],
        code_target=header["code_target"],
    )
    return recipe, blobs


@contextmanager
def loading_ahead(options: ReadingOptions) -> Iterator[Loader]:
    """Start `load_recipe` on another core, and give a function that waits for its result.

    Meanwhile this process can do its imports, which take most of a small job's time.
    """

    def load(_: None) -> Iterator[tuple[Recipe, Blobs] | PostsortError]:
        try:
            yield load_recipe(options)
        except PostsortError as refusal:
            yield refusal

    def collect(_: ReadingOptions) -> tuple[Recipe, Blobs]:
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
