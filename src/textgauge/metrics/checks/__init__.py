"""Checks of exact wording and form: phrases, patterns and JSON."""
