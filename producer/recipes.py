"""Turn reading options into the settings that a job keeps."""

from collections.abc import Mapping
from dataclasses import dataclass

from postsort.producer.ingredients import Ingredients
from postsort.producer.options import DEFAULT_AUDIT, DEFAULT_MODEL, ReadingOptions
from postsort.shared.names import content_hash, stored_name
from postsort.shared.store.jobs.records import Recipe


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
            "--country": (given.country, asked.rules.country, kept.rules.country),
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


def prepare(ingredients: Ingredients) -> Prepared:
    options, plan, directory = ingredients.options, ingredients.plan, ingredients.directory
    blobs = {content_hash(content): content for content in (plan, directory) if content}
    margin = options.min_margin
    thresholds = ingredients.thresholds if margin is None else (margin, margin)
    recipe = Recipe(
        options.rules(),
        ingredients.model_hash,
        stored_name(options.model or DEFAULT_MODEL),
        content_hash(plan) if plan else None,
        content_hash(directory) if directory else None,
        DEFAULT_AUDIT if options.audit is None else options.audit,
        *thresholds,
        *ingredients.targets,
    )
    return Prepared(options, recipe, blobs | {ingredients.model_hash: ingredients.model})
