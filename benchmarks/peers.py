"""Each peer's own environment, made on first use with the PyTorch that we run on."""

import os
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

_INSTALLS = {
    # On transformers 5, bert_score gives wrong numbers.
    "bert_score": [["bert-score==0.3.13", "transformers==4.46.3"]],
    "torchmetrics": [["torchmetrics==1.9.0", "transformers==4.46.3"]],
    # It asks for Python 3.12 and runs on 3.11, where it can have the same build of PyTorch.
    "modern-bert-score": [
        ["sentence-transformers>=5.2.3"],
        ["--no-deps", "--ignore-requires-python", "modern-bert-score==0.0.2"],
    ],
}
PEERS = tuple(_INSTALLS)


def python_of(peer: str) -> Path:
    folder = Path(__file__).parent / ".peers" / peer
    python = folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    if not (folder / "ready").exists():
        print(f"Installing {peer} in {folder}", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        for packages in [[f"torch=={version('torch').partition('+')[0]}"], *_INSTALLS[peer]]:
            subprocess.run([python, "-m", "pip", "install", "--quiet", *packages], check=True)
        (folder / "ready").touch()
    return python
