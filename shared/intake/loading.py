"""Turn reading options into a job's recipe, reading and checking the files that they name."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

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


def load_recipe(options: ReadingOptions, model: bytes | None = None) -> tuple[Recipe, Blobs]:
    """A `model` that is loaded already takes the place of the option."""
    name = options.model or DEFAULT_MODEL
    if model is None and name in BUNDLED:
        # A bundled model needs no check, which saves importing NumPy.
        model = without_replay(read_model_file(name))
    elif model is None:
        checked = options.load_model()
        checked.require_all_digits()
        model = checked.to_bytes()
    header, margin = read_header(open_archive(model)), options.min_margin
    blobs: dict[str, bytes] = {}

    def keep(content: bytes) -> str:
        blobs[key := content_hash(content)] = content
        return key

    plan, directory = options.load_plan(), options.load_directory()
    rules, code_threshold = options.rules(), header["code_threshold"]
    if rules.expects_zips or directory is not None:
        code_threshold = header.get("listed_threshold", code_threshold)
    recipe = Recipe(
        rules=rules,
        model=keep(model),
        model_name=stored_name(name),
        plan=None if plan is None else keep(plan.to_bytes()),
        directory=None if directory is None else keep(directory.to_bytes()),
        audit_share=DEFAULT_AUDIT if options.audit is None else options.audit,
        digit_threshold=header["digit_threshold"] if margin is None else margin,
        code_threshold=code_threshold if margin is None else margin,
        digit_target=header["digit_target"],
        code_target=header["code_target"],
        duplex=bool(options.duplex),
        plan_name=_name_of(options.plan, options.bin_column),
        directory_name=_name_of(options.directory),
    )
    return recipe, blobs


def revise_recipe(
    kept: Recipe, options: ReadingOptions, resets: Collection[str], model: bytes
) -> tuple[Recipe, Blobs]:
    """A job's recipe, whose `model` this is, with the options that were given.

    Those named in `resets`, as fields of the options, go back to their defaults.
    """
    new = {name for name, value in vars(options).items() if value is not None} | {*resets}
    rules = kept.rules
    own = {
        "country": rules.country,
        "digits": rules.lengths and ",".join(map(str, rules.lengths)),
        "min_margin": rules.min_margin,
        "region": rules.region and ",".join(map(str, rules.region)),
        "rotate": rules.rotate,
        "audit": kept.audit_share,
        "duplex": kept.duplex,
    }
    merged = replace(options, **{name: own[name] for name in own.keys() - new})  # type: ignore[arg-type]
    recipe, blobs = load_recipe(merged, None if "model" in new else model)
    for name in {"model", "plan", "directory"} - new:
        old = {field: getattr(kept, field) for field in (name, f"{name}_name")}
        recipe = replace(recipe, **old)
    return recipe, blobs


def _name_of(file: Path | None, column: str | None = None) -> str | None:
    if file is None:
        return None
    return stored_name(f"{file.absolute()}, column {column}" if column else str(file.absolute()))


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
