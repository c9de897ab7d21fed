"""Prepared metrics over chunks of rows, here or on a Ray cluster."""
