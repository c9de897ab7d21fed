"""Hooks for other tools."""
