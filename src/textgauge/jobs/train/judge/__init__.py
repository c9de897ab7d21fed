"""Training a judge of answers."""
