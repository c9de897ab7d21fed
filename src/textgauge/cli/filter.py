"""`textgauge filter`."""


def filter() -> None:
    """Placeholder."""
