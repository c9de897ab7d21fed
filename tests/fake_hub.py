"""A hub that is a dictionary, for tests of what is fetched."""

import shutil
from types import SimpleNamespace

from huggingface_hub import constants


def serve(monkeypatch, cache, repositories):
    """Offer each folder under its hub name, and refuse every other name. The list returned fills with the requests."""
    asked = []

    def model_info(name, **_):
        asked.append((name, None))
        if name not in repositories:
            error = OSError("Forbidden")
            error.response = SimpleNamespace(status_code=403)
            raise error
        files = [path.relative_to(repositories[name]) for path in repositories[name].rglob("*") if path.is_file()]
        return SimpleNamespace(siblings=[SimpleNamespace(rfilename=path.as_posix()) for path in files])

    def download(name, file, revision):
        asked.append((name, file))
        folder = cache / f"models--{name.replace('/', '--')}"
        for path in (
            ref := folder / "refs" / (revision or "main"),
            target := folder / "snapshots" / (revision or "0") / file,
        ):
            path.parent.mkdir(parents=True, exist_ok=True)
        ref.write_text(revision or "0")
        shutil.copy(repositories[name] / file, target)

    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(cache))
    monkeypatch.setattr("huggingface_hub.model_info", model_info)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    return asked
