"""The reading options as someone gave them. Light to import, like the commands that take them."""

from dataclasses import dataclass
from pathlib import Path

from postsort.shared.errors import UsageError
from postsort.shared.reading.rules import Rules
from postsort.shared.recipe import Recipe
lazy from postsort.shared.postal.directory import Directory
lazy from postsort.shared.postal.plan import Plan
lazy from postsort.shared.reading.model.model import Model, load_model

DEFAULT_MODEL = "combined"
DEFAULT_AUDIT = 0.005


@dataclass(frozen=True)
class ReadingOptions:
    """The options as they were given, by flag or environment; None where one was not."""

    model: str | None = None
    country: str | None = None
    digits: str | None = None
    min_margin: float | None = None
    directory: Path | None = None
    plan: Path | None = None
    bin_column: str | None = None
    region: str | None = None
    rotate: float | None = None
    audit: float | None = None
    duplex: bool | None = None

    def __post_init__(self) -> None:
        self.rules()
        if self.audit is not None and not 0 <= self.audit <= 1:
            raise UsageError(f"--audit takes a share from 0 to 1, such as 0.005, not {self.audit}.")
        if self.bin_column is not None and self.plan is None:
            raise UsageError("--bin-column names a column of the plan, so it needs --plan.")

    def rules(self) -> Rules:
        return Rules.parse(self.digits, self.min_margin, self.region, self.rotate, self.country)

    def load_model(self) -> Model:
        return load_model(self.model or DEFAULT_MODEL)

    def load_directory(self) -> Directory | None:
        if self.directory is None:
            return None

        return Directory.load(self.directory, self.rules().code_lengths)

    def load_plan(self) -> Plan | None:
        if self.plan is None:
            return None

        return Plan.load(self.plan, self.bin_column, self.rules().code_lengths)

    def conflicts(self, asked: Recipe, kept: Recipe) -> list[str]:
        """The options that were given, and whose recipe `asked` differs from a job's own."""
        compared = {
            "--model": (self.model, asked.model, kept.model),
            "--country": (self.country, asked.rules.country, kept.rules.country),
            "--digits": (self.digits, asked.rules.lengths, kept.rules.lengths),
            "--min-margin": (self.min_margin, asked.rules.min_margin, kept.rules.min_margin),
            "--directory": (self.directory, asked.directory, kept.directory),
            "--plan": (self.plan, asked.plan, kept.plan),
            "--region": (self.region, asked.rules.region, kept.rules.region),
            "--rotate": (self.rotate, asked.rules.rotate, kept.rules.rotate),
            "--audit": (self.audit, asked.audit_share, kept.audit_share),
            "--duplex": (self.duplex, asked.duplex, kept.duplex),
        }
        return [
            option
            for option, (given, new, old) in compared.items()
            if given is not None and new != old
        ]
