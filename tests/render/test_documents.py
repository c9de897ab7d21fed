"""One document in each medium: plain text, Markdown, a notebook and a plot."""

import html
import io
import pickle
import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from matplotlib import pyplot

import textgauge as tg
from textgauge.analysis.training import TrainingResult
from textgauge.core.explanation import ScoredSpan
from textgauge.render.ci import GITHUB_LIMIT_BYTES, as_markdown, job_summary
from textgauge.render.document import Table
from textgauge.render.documents.calibration_tables import rounded
from textgauge.render.row_listing import Gap, marked_text

GITHUB = MarkdownIt("commonmark").enable(["table", "strikethrough"])
TOPIC = "<img src=x> $\\frac$ \x1b[2J"


@pytest.fixture
def results(answers):
    def scored(loss):
        rows = [row | {"topic": TOPIC if row["topic"] == "billing" else "post"} for row in answers(60, loss)]
        return tg.score(rows, metrics="token_f1", by="topic", threads=1)

    old, new = scored(1), scored(5)
    with pytest.warns(tg.TextgaugeWarning):
        calibration = tg.calibrate(new, "stars", by="topic")
    yield {"run": new, "comparison": tg.compare(old, new, by="topic"), "calibration": calibration}
    pyplot.close("all")


def test_text_notebook_and_plot_show_the_summarys_figures_and_keep_text_as_text(results):
    (change,) = results["comparison"].summary["comparisons"]
    figures = {
        "run": ("{:.4f}", results["run"].summary["by"]["topic"]["post"]["scores"]["token_f1"]),
        "comparison": ("{:+.4f}", change | {"value": change["delta"]}),
        "calibration": ("{:.3f}", results["calibration"].summary["scores"]["token_f1"]["spearman"]),
    }
    for kind, (form, figure) in figures.items():
        # A copy has no rows, and must still show itself.
        result = pickle.loads(pickle.dumps(results[kind]))
        value, low, high = (form.format(figure[key]) for key in ("value", "low", "high"))
        notebook = result._repr_html_()
        for shown in str(result), html.unescape(notebook).replace("−", "-"):
            assert value in shown and f"{low} to {high}" in shown and "<img src=x> $\\frac$ \\x1b[2J" in shown
        assert not re.search("<img|<script|\x1b", notebook)
        drawn = result.plot()
        drawn.savefig(io.BytesIO(), format="raw", dpi=10)
        lines = [list(line.get_xdata()) for axes in drawn.axes for line in axes.lines]
        assert [figure["low"], figure["high"]] in lines and [figure["value"]] in lines


def test_a_slice_column_may_have_the_name_of_a_heading():
    rows = [{"candidate": "a" if n % 4 else "b", "reference": "a", "value": ("low", "high")[n % 2]} for n in range(8)]
    run = tg.score(rows, metrics="exact", by="value", threads=1)
    for shown in str(run), " ".join(re.sub("<[^>]*>", " ", run._repr_html_()).split()):
        assert re.search(r"low +0\.5000 ", shown) and re.search(r"high +1\.0000 ", shown)


def test_a_plot_names_the_characters_that_no_font_has(answers):
    # No font has a character that Unicode has not assigned.
    rows = [row | {"topic": f"{row['topic']}\u0378"} for row in answers(8, 3)]
    with pytest.warns(tg.TextgaugeWarning, match="No installed font has \u0378"):
        pyplot.close(tg.score(rows, metrics="token_f1", by="topic", threads=1).plot())


def test_a_histogram_counts_every_row(results):
    shares, edges, _ = results["run"].plot().axes[0].patches[0].get_data()
    values = results["run"]["token_f1"]
    assert sum(shares) == pytest.approx(100) and edges[0] <= values.min()
    assert shares[-1] == pytest.approx(100 * (values >= edges[-2]).mean())


@given(st.text("\\|`*_[]()<>&#!~$;a 1\n", min_size=1).filter(str.strip))
def test_any_cell_of_markdown_renders_as_itself(text):
    tokens = GITHUB.parse(as_markdown([Table("", ["a", "b"], [[text, "end"]])]))
    cells = [child.content for token in tokens for child in token.children or ()]
    assert cells == ["a", "b", " ".join(text.splitlines()).strip(), "end"]


def test_a_job_summary_keeps_within_githubs_limit_and_says_so():
    verdict = {"verdict": "fail", "gates": [{"verdict": "fail", "reason": "It fell."}]}
    page = job_summary("compare", verdict, [], [Table("", ["text"], [["雨" * 150]] * 3000)], GITHUB_LIMIT_BYTES)
    assert 0.99 * GITHUB_LIMIT_BYTES < len(page.encode()) <= GITHUB_LIMIT_BYTES
    assert ("It fell." in page[:60], "left out" in page[-100:]) == (True, True)


@settings(max_examples=25)
@given(st.lists(st.integers(0, 30_000), min_size=2, max_size=80, unique=True), st.randoms())
def test_a_shortened_text_keeps_its_worst_mark_and_counts_what_it_hides(edges, chance):
    text = "".join(map(chr, range(0x100, 0x100 + 30_000)))
    edges.sort()
    marks = [ScoredSpan(start, end, 0) for start, end in zip(edges[::2], edges[1::2], strict=False)]
    chance.shuffle(marks)
    pieces = marked_text("candidate", text, "ins", marks).pieces
    rebuilt = "".join(" " * piece.characters if isinstance(piece, Gap) else piece[0] for piece in pieces)
    assert all(shown in (own, " ") for shown, own in zip(rebuilt, text, strict=True))
    assert len(rebuilt.replace(" ", "")) == 4000
    marked = "".join(piece[0] for piece in pieces if not isinstance(piece, Gap) and piece[1])
    assert set(marked) == {letter for mark in marks for letter in rebuilt[mark.start : mark.end]} - {" "}
    assert text[marks[0].start] in marked
    hidden = sum(not rebuilt[mark.start : mark.end].strip(" ") for mark in marks)
    assert sum(piece.marks for piece in pieces if isinstance(piece, Gap)) == hidden


def test_a_page_rounds_thresholds_and_nothing_else():
    said = "Accept rouge.1 >= 0.81318681318 and reject < -12345.678901 on 1,234,567 rows of v1.234567."
    assert rounded(said) == "Accept rouge.1 >= 0.8132 and reject < -12350 on 1,234,567 rows of v1.234567."


def test_a_trained_model_is_offered_in_pythons_own_spelling():
    held_out = {"measure": "accuracy", "rows": 40, "figures": {"trained": 0.9}, "helped": True}
    training = TrainingResult(folder=Path("my-judge"), summary={"task": "judge", "held_out": held_out})
    assert str(training).endswith('Use it with: metrics="judge:model=my-judge"')
