"""Perplexity under a causal language model."""
