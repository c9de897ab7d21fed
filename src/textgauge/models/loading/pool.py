"""The models that this process has loaded, shared by every metric and every call."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Any, TypeVar, cast

from textgauge.models.loading.hub import locate
from textgauge.models.loading.model import Model
from textgauge.models.loading.weights import stamps, weights_hash

T = TypeVar("T")

_MOST_OF_A_KIND = 4
_loaded: dict[str, OrderedDict[Hashable, Any]] = {}
_lock = threading.RLock()


def shared(kind: str, key: Hashable, load: Callable[[], T]) -> T:
    """What `load` gives, made once and kept until others of its kind have been used more lately."""
    with _lock:
        kept = _loaded.setdefault(kind, OrderedDict())
        if key not in kept:
            kept[key] = load()
        kept.move_to_end(key)
        if len(kept) > _MOST_OF_A_KIND:
            kept.popitem(last=False)
        return cast(T, kept[key])


def get_model(name: str, trust_remote_code: bool = False) -> Model:
    """The model at a path or a hub name. A folder whose files have changed is read again."""
    folder = locate(name, with_code=trust_remote_code)
    key = (name, stamps(folder), trust_remote_code)
    return shared("model", key, lambda: Model(name, folder, weights_hash(folder), trust_remote_code))


def unload_models() -> None:
    """Free the models that earlier calls left loaded."""
    with _lock:
        _loaded.clear()
