"""Neural models: finding and reading them, their kernels, their pool and the batch scheduler."""
