"""The manual's `sh` and `python` blocks run, and a `text` block right after one is what it prints."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
_EXAMPLE = re.compile(r"^```(sh|python)\n(.*?)^```\n(?:\n```text\n(.*?)^```)?", re.DOTALL | re.MULTILINE)
_NUMBER = re.compile(r"-?\d+\.\d+")


@pytest.mark.parametrize(
    "page", [p for p in PAGES if _EXAMPLE.search(p.read_text(encoding="utf-8"))], ids=lambda p: p.name
)
def test_examples_run_and_print_what_is_shown(page, tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    for language, code, shown in _EXAMPLE.findall(page.read_text(encoding="utf-8")):
        runner = ["sh", "-ec"] if language == "sh" else [sys.executable, "-c"]
        done = subprocess.run([*runner, code], cwd=tmp_path, env=environment, capture_output=True, encoding="utf-8")
        assert done.returncode == 0, f"{code}\n{done.stderr}"
        if shown:
            assert _NUMBER.sub("#", done.stdout).split() == _NUMBER.sub("#", shown).split()
            printed, expected = (list(map(float, _NUMBER.findall(text))) for text in (done.stdout, shown))
            assert printed == pytest.approx(expected, abs=1.5e-4)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
