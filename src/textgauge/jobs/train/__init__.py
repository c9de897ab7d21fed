"""Training the learned metrics: one loop, and a file or package for each task."""
