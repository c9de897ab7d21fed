"""`textgauge mcp`."""


def mcp() -> None:
    """Placeholder."""
