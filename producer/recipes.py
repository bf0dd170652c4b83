"""Turn reading options into the settings that a job keeps."""

from collections.abc import Mapping
from dataclasses import dataclass

from postsort.producer.options import DEFAULT_AUDIT, DEFAULT_MODEL, ReadingOptions
from postsort.shared.names import stored_name
from postsort.shared.store.jobs import Recipe, blob_hash


@dataclass(frozen=True)
class Prepared:
    """Reading options, with the files that they name read and checked."""

    options: ReadingOptions
    recipe: Recipe
    blobs: Mapping[str, bytes]

    def differences(self, kept: Recipe) -> list[str]:
        """The options that were given, and that differ from a job's own."""
        given, asked = self.options, self.recipe
        compared = {
            "--model": (given.model, asked.model, kept.model),
            "--digits": (given.digits, asked.rules.lengths, kept.rules.lengths),
            "--min-margin": (given.min_margin, asked.rules.min_margin, kept.rules.min_margin),
            "--directory": (given.directory, asked.directory, kept.directory),
            "--plan": (given.plan, asked.plan, kept.plan),
            "--region": (given.region, asked.rules.region, kept.rules.region),
            "--rotate": (given.rotate, asked.rules.rotate, kept.rules.rotate),
            "--audit": (given.audit, asked.audit_share, kept.audit_share),
        }
        return [
            option
            for option, (typed, new, old) in compared.items()
            if typed is not None and new != old
        ]


def prepare(options: ReadingOptions) -> Prepared:
    model = options.load_model()
    model.require_all_digits()
    blobs = {model.hash: model.to_bytes()}
    hashes = []
    for table in (options.load_plan(), options.load_directory()):
        content = None if table is None else table.to_bytes()
        hashes.append(None if content is None else blob_hash(content))
        if content is not None:
            blobs[blob_hash(content)] = content
    margin = options.min_margin
    recipe = Recipe(
        rules=options.rules(),
        model=model.hash,
        model_name=stored_name(options.model or DEFAULT_MODEL),
        plan=hashes[0],
        directory=hashes[1],
        audit_share=DEFAULT_AUDIT if options.audit is None else options.audit,
        digit_threshold=model.digit_threshold if margin is None else margin,
        code_threshold=model.code_threshold if margin is None else margin,
        digit_target=model.digit_target,
        code_target=model.code_target,
    )
    return Prepared(options, recipe, blobs)
