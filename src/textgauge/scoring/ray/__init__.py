"""Score rows on the workers of a Ray cluster. The driver reads, checks and writes as it does on one machine."""
