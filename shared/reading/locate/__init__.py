"""Find where on a page a code may stand."""
