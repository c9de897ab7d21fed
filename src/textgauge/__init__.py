"""Evaluate generated text."""
