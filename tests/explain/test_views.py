"""An explanation in a terminal, a page, a notebook and a picture, for words and for claims."""

import json
import re
import sys
from dataclasses import dataclass
from html.parser import HTMLParser
from typing import ClassVar

import pytest
from matplotlib.image import imread
from support import TINY

import textgauge as tg
from textgauge.core.explanation import Claim, Findings
from textgauge.core.metric import Outcome, PairMetric, Scorer

HOSTILE = 'Fine. <img src="//example.com/x"> </style><script>x()</script> {{ 7*7 }} [bold]\x1b[2J & $x^$ done.'
DOSE, LABEL = "Take it with food. It is cheap. Take 50 mg.", "Take 15 mg with food. Do not drive."
CLAIMS = [
    Claim("candidate", 0, 18, "supported", 0.97, (0, 21)),
    Claim("candidate", 19, 31, "unsupported", 0.01),
    Claim("candidate", 32, 43, "contradicted", 0.02, (0, 21), "50 mg where the source has <15 mg>"),
    Claim("target", 22, 35, "unsupported", 0.1),
]


@dataclass(frozen=True, kw_only=True)
class Checked(PairMetric):
    kind: ClassVar[str] = "checked"

    def prepare(self, corpus, runtime):
        return _CheckedScorer(self)


class _CheckedScorer(Scorer):
    def start(self, rows):
        return lambda: [Outcome((0.25,), details=self.explain(row).details) for row in rows]

    def explain(self, row):
        return Findings.of_claims(CLAIMS, against="source")


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


def test_claims_in_every_view(tmp_path):
    found = tg.explain(DOSE, source=LABEL, metrics=Checked(against="source"))
    assert [span.text for span in found.unsupported] == ["Take 50 mg.", "It is cheap."]
    assert [span.text for span in found.missing] == ["Do not drive."]
    assert found.summary["claims"][2] == {
        **{"side": "candidate", "text": "Take 50 mg.", "start": 32, "end": 43, "verdict": "contradicted"},
        **{"score": 0.02, "evidence": {"text": "Take 15 mg with food.", "start": 0, "end": 21}},
        "reason": CLAIMS[2].reason,
    }
    assert found.summary["claims"][3]["side"] == "source"
    for shown in (str(found), Page(found._repr_html_()).text):
        assert re.search(r"contradicted\s+0.02\s+candidate:?\s+Take 50 mg.", shown)
        assert CLAIMS[2].reason in shown
        assert shown.count("Take 15 mg with food.") == 3
    with pytest.raises(tg.SettingsError, match="no matrix"):
        found.save(tmp_path / "claims.png")


def test_claims_survive_storage():
    findings = Findings.of_claims(CLAIMS, against="source")
    back = Findings.of_details(json.loads(json.dumps(findings.details())))
    assert (back.claims, back.unsupported, back.missing) == (CLAIMS, findings.unsupported, findings.missing)


def test_text_stays_text_and_a_page_loads_nothing(command, tmp_path):
    done = command("explain", HOSTILE, "Fine.", "-m", "chrf", "--out", "new/page.html")
    assert "\x1b" not in done.out
    assert "[bold]\\x1b[2J" in done.out
    html = (tmp_path / "new/page.html").read_text(encoding="utf-8")
    for page in (Page(html), Page(tg.explain(HOSTILE, "Fine.", "chrf")._repr_html_())):
        assert HOSTILE in page.text
        assert not [tag for tag, attributes in page.tags if tag == "script" or {"src", "href"} & attributes.keys()]
        assert ("div", {"class": "shaded", "dir": "auto"}) in page.tags
    assert "url(" not in html


def test_colour_shades_the_words_and_brackets_do_without_it(command, monkeypatch):
    asked = "explain", "We saw a volcano at noon", "We saw a cat at noon", "-m", "wer"
    plain = command(*asked).out
    assert "We saw a [[volcano]] at noon" in plain
    assert "\x1b" not in plain
    monkeypatch.setattr("rich.console.Console._environ", {"FORCE_COLOR": "1", "TERM": "xterm-256color"})
    assert re.search(r"We saw a .*48;[\d;]+mvolcano", command(*asked).out)


def test_a_long_list_says_how_much_is_not_shown():
    found = tg.explain(" ".join(f"Extra{n} words." for n in range(25)), "Nothing alike.", "chrf")
    assert len(found.unsupported) == 25
    assert "and 15 more" in str(found)


@pytest.mark.parametrize("metric", ["chrf", f"bertscore:model={TINY}"])
def test_a_picture_has_a_cell_for_each_pair_of_tokens(tmp_path, metric):
    tg.explain("a $b^$ c d e f g h", "a b", metric).save(tmp_path / "matrix.png")
    height, width, _ = imread(tmp_path / "matrix.png").shape
    assert height > 1.5 * width
    with pytest.raises(tg.InputError, match="at most 2,000"):
        tg.explain("a " * 2001, "a", metric).save(tmp_path / "matrix.png")


def test_a_picture_without_matplotlib_gives_the_install_command(command, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    done = command("explain", "a", "b", "--out", "matrix.png")
    assert done.status == 2
    assert "pip install 'textgauge[plot]'" in done.err
