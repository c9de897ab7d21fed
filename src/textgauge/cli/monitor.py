"""`textgauge monitor`."""


def monitor() -> None:
    """Placeholder."""
