"""Training a metric on ratings."""
