from textgauge.integrations import get_assert

__all__ = ["get_assert"]
