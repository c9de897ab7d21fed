"""The manual's links work, its `sh` and `python` blocks run, and a `text` block right after one is what it prints."""

import os
import re
import runpy
import shutil
import subprocess
import sys
from collections import Counter
from itertools import pairwise
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt
from support import ROOT

_PATTERNS = ("*.md", "docs/**/*.md", "examples/**/*.md", "benchmarks/*.md")
PAGES = sorted(page for pattern in _PATTERNS for page in ROOT.glob(pattern))
_EXAMPLE = re.compile(r"^```(sh|python)\n(.*?)^```\n(?:\n```text\n(.*?)^```)?", re.DOTALL | re.MULTILINE)
_NUMBER = re.compile(r"-?\d+\.\d+")
_MARKDOWN = MarkdownIt().enable("table")


def name(page):
    return page.relative_to(ROOT).as_posix()


def anchors(page):
    """The anchors that GitHub gives a page's headings."""
    tokens = _MARKDOWN.parse(page.read_text(encoding="utf-8"))
    headings = [text for opening, text in pairwise(tokens) if opening.type == "heading_open"]
    titles = ["".join(part.content for part in heading.children) for heading in headings]
    counts = Counter(re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles)
    return {f"{slug}-{repeat}" if repeat else slug for slug, count in counts.items() for repeat in range(count)}


def broken_links(page):
    parts = [part for token in _MARKDOWN.parse(page.read_text(encoding="utf-8")) for part in token.children or ()]
    links = filter(None, (part.attrGet("href") or part.attrGet("src") for part in parts))
    return [link for link in links if not urlsplit(link).scheme and not leads_somewhere(page, link)]


def leads_somewhere(page, link):
    path, _, anchor = unquote(link).partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or target.suffix != ".md" or anchor in anchors(target))


@pytest.mark.parametrize("page", [p for p in PAGES if _EXAMPLE.search(p.read_text(encoding="utf-8"))], ids=name)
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


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_lead_to_files_and_headings(page):
    assert broken_links(page) == []


def test_generated_pages_are_current():
    for page, text in runpy.run_path(ROOT / "scripts/write_reference.py")["pages"]().items():
        assert page.read_text(encoding="utf-8") == text, "Run: python scripts/write_reference.py"


def test_the_index_lists_every_page():
    index = ROOT / "docs/README.md"
    listed = {index.parent / link for link in re.findall(r"\]\((.+?)\)", index.read_text(encoding="utf-8"))}
    assert set(ROOT.glob("docs/**/*.md")) - listed == {index}


def test_broken_links_are_found(tmp_path):
    (tmp_path / "other.md").write_text("# A team's `tg.score`\n## Use\n## Use\n```sh\n# comment\n```\n")
    good = ["#top", "other.md", "other.md#a-teams-tgscore", "other.md#use-1", "https://example.com/#any"]
    bad = ["#use", "absent.md", "other.md#use-2", "other.md#comment"]
    page = tmp_path / "page.md"
    page.write_text("# Top\n" + " ".join(f"[link]({link})" for link in good + bad) + " ![picture](absent.png)")
    assert broken_links(page) == [*bad, "absent.png"]
