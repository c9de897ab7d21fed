"""Evaluate generated text. The names in `__init__.pyi`, `compat` and `integrations` are public; the rest is private."""

import lazy_loader

# Each is imported on first use, so that the command starts quickly and can limit threads before NumPy makes them.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
