"""Training a fact checker."""
