"""Exports, as DuckDB and a CSV reader load them."""

import csv
import json
from datetime import date, datetime
from pathlib import Path

import duckdb
import pyarrow.parquet as pq
import pytest
import sacrebleu
from support import DATA

TABLES = ("scores", "totals", "slices", "items", "runs", "metrics", "dates")


@pytest.fixture
def export(command):
    """Export, and give a function that queries the tables."""

    def write(*words, format="parquet"):
        done = command("export", *words, "--out", "star", "--format", format)
        assert done.status == 0, done.err
        database = duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False})
        for name in TABLES:
            database.execute(f"create table {name} as from 'star/{name}.{format}'")
        return lambda query: database.execute(query).fetchall()

    return write


@pytest.mark.parametrize("format", ["parquet", "csv"])
def test_the_star_joins_and_has_sacrebleus_values(stored, answers, export, format):
    sides = {"old": answers(30, 2), "new": answers(20, 5)}
    for name, rows in sides.items():
        stored(name, rows, "-m", "bleu", "-m", "chrf", "--by", "topic", "--tag", f"prompt={name}")
    ask = export("old", "new", format=format)
    joined = (
        "scores join items using (item_key) join runs using (run_key) join metrics using (metric_key) "
        "join dates using (date_key)"
    )
    assert ask(f"select count(*) from {joined}") == ask("select count(*) from scores") == [(100,)]
    for name, rows in sides.items():
        mine = f"where tag_prompt = '{name}' and score"
        found = dict(ask(f"select id, value from {joined} {mine} = 'chrf'"))
        assert found == pytest.approx(
            {row["id"]: sacrebleu.sentence_chrf(row["candidate"], [row["reference"]]).score for row in rows}
        )
        for table, some in ("totals", rows), ("(from slices where slice = 'billing')", rows[::2]):
            corpus = sacrebleu.corpus_bleu([row["candidate"] for row in some], [[row["reference"] for row in some]])
            query = (
                f"select value from {table} join runs using (run_key) join metrics using (metric_key) {mine} = 'bleu'"
            )
            assert ask(query) == [(pytest.approx(corpus.score),)]
    assert ask("select count(*) = max(date) - min(date) + 1, count(*) >= 365 from dates") == [(True, True)]


def test_unscored_is_null_and_never_passes(export):
    ask = export(DATA / "run-v1", "--min", "bertscore.f1=0.1")
    rows = "scores join items using (item_key) join metrics using (metric_key)"
    found = ask(f"select id, value is null, passed from {rows} where score = 'bertscore.f1' order by item_key")
    assert [row[1:] for row in found] == [(False, True), (False, False), (True, False), (False, True)]
    assert ask(f"select distinct passed from {rows} where score = 'bertscore.recall'") == [(None,)]
    assert "no reference" in ask("select scoring_notes from items where id = 'c'")[0][0]


def test_own_columns_get_the_type_that_all_their_values_have(stored, export):
    columns = {
        "count": (["3", 4, ""], [3, 4, None]),
        "price": (["4.50", 2, 1e-7], [4.5, 2.0, 1e-7]),
        "fine": (["TRUE", False, None], [True, False, None]),
        "day": (["2024-02-29", None, ""], [date(2024, 2, 29), None, None]),
        "at": (["2024-03-01T01:30:00+02:00", None, None], [datetime(2024, 2, 29, 23, 30), None, None]),
        "no_day": (["2023-02-29", None, None], ["2023-02-29", None, None]),
        "zip": (["90210", "10001", "02134"], ["90210", "10001", "02134"]),
        "order": ([12345678901234567890, 1, None], ["12345678901234567890", "1", None]),
        "mixed": ([1, True, "n/a"], ["1", "true", "n/a"]),
        "labels": ([["é", 1], [], None], ['["é", 1]', "[]", None]),
    }
    rows = [
        {"candidate": "a", "references": ["a", "b"][: i + 1]} | {k: v[0][i] for k, v in columns.items()}
        for i in range(3)
    ]
    rows[1] |= {"meta": {"user": {"age": 7}}, "Item_Key": "mine", "DAY": "other"}
    export(stored("run", rows))
    found = pq.read_table("star/items.parquet").to_pydict()
    expected = {name: values for name, (_, values) in columns.items()} | {"reference_2": [None, "b", "b"]}
    expected |= {"meta.user.age": [None, 7, None], "Item_Key_2": [None, "mine", None], "DAY_2": [None, "other", None]}
    assert repr({name: found[name] for name in expected}) == repr(expected)


def test_text_stays_text_in_a_spreadsheet(stored, export, awkward):
    texts = [*awkward, "+1+1", "-A1", "@x", "\t=1"]
    run = stored("=run", [{"id": t, "candidate": t, "reference": "a", "=own": t} for t in texts])
    assert export(run)('select candidate, "=own" from items') == [(text, text) for text in texts]
    export(run, "--by", "=own", format="csv")
    for name in TABLES:
        assert Path(f"star/{name}.csv").read_bytes().startswith(b"\xef\xbb\xbf")
        with Path(f"star/{name}.csv").open(encoding="utf-8-sig", newline="") as file:
            cells = [cell for row in csv.reader(file) for cell in row]
        assert [cell for cell in cells if cell.lstrip().startswith(("=", "+", "-", "@"))] == []
        assert name != "items" or set(texts) <= {cell.removeprefix("'") for cell in cells}


def test_csv_cuts_what_no_cell_holds_and_says_so(stored, command, export):
    run = stored("run", [{"candidate": "😀" * 20_000, "reference": "a"}], "-m", "exact")
    assert "are cut to fit a cell (1)" in command("export", run, "--out", "star", "--format", "csv").err
    assert export(run, format="csv")("select candidate from items") == [("😀" * 16_000 + "… [cut]",)]
    assert export(run)("select length(candidate) from items") == [(20_000,)]


def test_scores_that_do_not_compare_are_kept_apart(stored, answers, command):
    runs = stored("a", answers(3, 1)), stored("b", answers(3, 1), "-m", "chrf:word_order=2")
    assert "chrf with 2 signatures" in command("export", *runs, "--out", "star").err
    assert pq.read_table("star/scores.parquet")["metric_key"].to_pylist() == [1, 1, 1, 2, 2, 2]


def test_only_its_own_files_are_replaced(stored, answers, command, export):
    def files():
        return {path.name: path.read_bytes() for path in Path("star").iterdir()}

    small, large = stored("small", answers(3, 1)), stored("large", answers(5, 1))
    Path("star").mkdir()
    Path("star/items.csv").write_text("mine")
    export(small)
    assert export(large)("select count(*) from items") == [(5,)]
    Path("star/runs.parquet").write_text("edited")
    before = files()
    for format, message in ("csv", "items.csv was not written by"), ("parquet", "runs.parquet has been changed"):
        done = command("export", small, "--out", "star", "--format", format)
        assert done.status == 2 and message in done.err and files() == before
    done = command("export", small, "--out", "small.jsonl")
    assert done.status == 2 and "Cannot write the tables" in done.err


def test_an_unfinished_run_writes_nothing(stored, answers, command):
    manifest = Path(stored("run", answers(3, 1)), "manifest.json")
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"finished": None, "summary": None}))
    done = command("export", "run", "--out", "star")
    assert done.status == 2 and "unfinished" in done.err and not Path("star").exists()
