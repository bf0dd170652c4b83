"""The queue of pieces for people, and what they decide."""
