"""The one encoder that every neural metric uses, and the batches that feed it."""
