"""Read a line of an address: its letters as well as its digits."""
