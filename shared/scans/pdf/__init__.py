"""PDF: split a file into pages, and show one page as a viewer does."""
