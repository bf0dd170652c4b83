"""Cut one line of ink into glyphs, and find the codes that they spell."""
