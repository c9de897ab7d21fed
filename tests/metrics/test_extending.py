"""A metric from another package, as docs/extending.md has it."""

import ast
import json
import math
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import pytest
from support import ROOT

import textgauge as tg

EXAMPLE = ROOT / "examples/extension"
ENTRIES = tomllib.loads((EXAMPLE / "pyproject.toml").read_text())["project"]["entry-points"]["textgauge.metrics"]


@pytest.fixture
def install(tmp_path, monkeypatch):
    def add(entries):
        (folder := tmp_path / "site/added-1.dist-info").mkdir(parents=True)
        (folder / "METADATA").write_text("Name: added\nVersion: 1\n")
        lines = [f"{name} = {place}" for name, place in entries.items()]
        (folder / "entry_points.txt").write_text("\n".join(["[textgauge.metrics]", *lines]))
        monkeypatch.syspath_prepend(folder.parent)
        monkeypatch.syspath_prepend(EXAMPLE)

    return add


def made(*, types=None, decorate=True, **members):
    members = {"kind": "made", "needs": (), "measure": lambda *_: tg.Outcome((1,))} | members
    metric = type("Made", (tg.RowMetric,), members | {"__annotations__": types or {}})
    return (dataclass(frozen=True, kw_only=True)(metric) if decorate else metric)()


def test_the_page_shows_the_example_as_it_is():
    assert (EXAMPLE / "repetition.py").read_text() in (ROOT / "docs/extending.md").read_text()


def test_an_installed_metric_is_listed_scored_stored_and_gated(install, command):
    install(ENTRIES)
    Path("rows.csv").write_text("candidate\nno no no no no\nit is fine\nyes\n")
    assert "order=<integer>" in command("metrics", "repetition").out
    done = command("score", "rows.csv", "-m", "repetition", "--out", "run", "--format", "jsonl")
    assert [json.loads(line)["repetition"] for line in done.out.splitlines()] == [0.75, 0, None]
    assert tg.load_run("run").summary["scores"]["repetition"]["value"] == 0.375
    assert command("compare", "run", "rows.csv").status == 0
    assert "from 1 up" in command("score", "rows.csv", "-m", "repetition:order=0").err


@pytest.mark.parametrize("place", ["absent:Metric", "json:loads", "repetition:Repetition"])
def test_a_broken_package_costs_only_its_own_metric(install, command, place):
    install(ENTRIES | {"broken": place, "exact": place})
    assert tg.score("a b", "a b", ["repetition", "exact"]).names == ("repetition", "exact")
    with pytest.raises(tg.SettingsError, match=f"{place} cannot be loaded"):
        tg.score("a", "a", "broken")
    listed = command("metrics")
    assert "repetition" in listed.out
    assert "cannot be loaded" in listed.err


def test_counts_are_pooled_and_one_that_is_not_finite_is_unscored():
    pooled = made(
        width=2,
        measure=lambda _, row: tg.Outcome((float(row.candidate), len(row.candidate))),
        aggregate=lambda _, sums, rows: sums[..., :1] / sums[..., 1:],
    )
    result = tg.score(["1", "007", "inf"], metrics=pooled)
    assert (result.summary["scores"]["made"]["value"], math.isnan(result["made"][2])) == (2, True)


def test_the_cache_follows_fields_that_were_not_declared(tmp_path):
    metric = made(measure=lambda _, row: tg.Outcome((len(row.question) + row.columns["n"],)))
    for question, n in (("a", 1), ("aa", 1), ("aa", 2)):
        result = tg.score("x", None, metric, questions=[question], columns={"n": [n]}, cache=tmp_path)
        assert result["made"][0] == len(question) + n


@pytest.mark.parametrize(
    ("members", "words"),
    [
        ({"kind": "My metric"}, "needs a name in lower case"),
        ({"n": 1, "types": {"n": int}}, "Made.n is not a setting"),
        ({"n": tg.setting(1, ""), "types": {"n": int}, "decorate": False}, "Put @dataclass"),
        ({"n": tg.setting((), ""), "types": {"n": Sequence[int]}}, "cannot hold Made.n"),
        ({"n": tg.setting(1, ""), "types": {"n": Literal[1, 2]}}, "cannot hold Made.n"),
        ({"n": tg.setting(1, ""), "types": {"n": int | None}}, "cannot hold Made.n"),
        ({"measure": lambda *_: 0.5}, "returned 0.5 for the row with id 1"),
        ({"measure": lambda *_: tg.Outcome((1, 2))}, "Outcome of 1 number"),
        ({"measure": lambda *_: tg.Outcome((1,), "a note")}, "notes in another tuple"),
    ],
)
def test_a_newcomers_slip_is_named(members, words):
    with pytest.raises(tg.SettingsError, match=words):
        tg.score("a", None, made(**members))


def test_type_checkers_see_every_public_name():
    tree = ast.parse(Path(tg.__file__).with_suffix(".pyi").read_text())
    exported = {node.name for node in ast.walk(tree) if isinstance(node, ast.alias) and node.asname == node.name}
    assert exported >= set(tg.__all__) - {"__version__"}
