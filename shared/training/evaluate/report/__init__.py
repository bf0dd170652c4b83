"""An evaluation as one web page that needs no other file and no network."""

from postsort.shared.training.evaluate.report.page import write_report

__all__ = ["write_report"]
