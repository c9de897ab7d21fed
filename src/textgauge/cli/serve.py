"""`textgauge serve`."""


def serve() -> None:
    """Placeholder."""
