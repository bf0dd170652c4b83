"""TIFF: split a file into pages, and cope with what Pillow does not read or report."""
