"""What the producer, the workers and the review page have in common."""
