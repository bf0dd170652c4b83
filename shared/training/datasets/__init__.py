"""Load labelled pages in the forms that data sets come in. Forms are told by their content."""

from postsort.shared.training.datasets.loading import load_samples
from postsort.shared.training.datasets.splits import Split

__all__ = ["Split", "load_samples"]
