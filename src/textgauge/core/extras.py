"""Optional dependencies."""

import importlib
from types import ModuleType

from textgauge.core.errors import TextgaugeError


class MissingExtraError(TextgaugeError, ImportError):
    """A feature needs a package that the base install leaves out."""


def require(module: str, *, extra: str) -> ModuleType:
    """Import `module`, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        package = module.partition(".")[0]
        raise MissingExtraError(
            f"This needs {package}, which cannot be imported ({error}). Run: pip install 'textgauge[{extra}]'"
        ) from error
