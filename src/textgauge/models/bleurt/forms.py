"""Tell a BLEURT checkpoint by its name or its files."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

_RELEASED = {
    name.lower(): name
    for name in (
        *(f"BLEURT-20{size}" for size in ("", "-D12", "-D6", "-D3")),
        *(f"bleurt-{size}-{limit}" for size in ("tiny", "base", "large") for limit in (128, 512)),
    )
}
_ENGLISH = re.compile(r"bleurt[-_](?:tiny|base|large)[-_](128|512)", re.IGNORECASE)


def port_of(name: str) -> str | None:
    """The hub's copy of the checkpoint that Google released under this name."""
    return f"lucadiliello/{_RELEASED[name.lower()]}" if name.lower() in _RELEASED else None


def zip_of(name: str) -> str | None:
    """Where Google keeps the checkpoint that has this name, or whose port has."""
    if not (released := _RELEASED.get(name.rpartition("/")[2].lower())):
        return None
    bucket = "bleurt-oss" if _ENGLISH.search(name) else "bleurt-oss-21"
    return f"https://storage.googleapis.com/{bucket}/{released}.zip"


def original_at(path: Path) -> Path | None:
    """The checkpoint in Google's own layout at this path, whole or not."""
    if not path.is_dir():
        return path if path.suffix.lower() == ".zip" and path.is_file() else None
    if (path / "config.json").exists():
        return None
    if any((path / name).exists() for name in ("bleurt_config.json", "bert_config.json", "variables")):
        return path
    # Some programs unpack a zip into a folder of its name, which puts the checkpoint one level down.
    within = list(path.glob("*/bleurt_config.json"))
    return within[0].parent if len(within) == 1 else None


def port_settings(config: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    """What a port's config.json leaves to its name: the most tokens, and for some that it is BLEURT at all."""
    folder = folder.resolve()
    name = (folder.parent.parent if folder.parent.name == "snapshots" else folder).name
    named = _ENGLISH.search(f"{name} {config.get('_name_or_path')}")
    if not named or config.get("model_type") not in ("bert", "bleurt"):
        return {}
    return {"model_type": "bleurt", "max_seq_length": int(named[1])}
