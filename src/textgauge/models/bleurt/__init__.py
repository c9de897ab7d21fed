"""BLEURT's checkpoints, in each form that they were released in, as ordinary models."""
