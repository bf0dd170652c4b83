"""Features, classifiers, and the file that holds them."""
