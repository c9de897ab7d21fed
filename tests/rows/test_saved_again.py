"""Other tools' exports give the same rows after a trip through pandas."""

import warnings
from pathlib import Path

import pandas as pd
import pytest

import textgauge as tg
from textgauge.rows import read_data

DATA = Path(__file__).parents[1] / "data" / "inputs"


def texts(data):
    return [(row.question, row.candidate, row.references, row.source) for row in read_data(data)]


@pytest.mark.parametrize("name", ["ragas.csv", "ground_truths.csv", "langsmith.csv"])
def test_an_export_is_the_same_as_a_data_frame_and_as_pandas_saves_it(name, tmp_path):
    frame = pd.read_csv(DATA / name)
    frame.to_csv(tmp_path / "a.csv")
    frame.to_excel(tmp_path / "a.xlsx")
    frame.to_parquet(tmp_path / "a.parquet")
    frame.to_json(tmp_path / "a.jsonl", orient="records", lines=True)
    for data in (frame, *tmp_path.iterdir()):
        assert texts(data) == texts(DATA / name)


def test_a_reference_that_spells_a_list_stays_one_text_in_a_data_frame():
    assert texts(pd.DataFrame({"candidate": ["x"], "reference": ["['a', 'b']"]}))[0][2] == ("['a', 'b']",)


def test_the_bars_between_deepevals_passages_part_them_and_those_of_a_table_do_not(read):
    table = "| day | opens |\n|---|---|\n| Monday | 7 |"
    rows = read(f'actual_output,retrieval_context\na,It opens at 7.|Towels are free.\nb,"{table}"\n', "a.csv")
    assert [row.passages for row in rows] == [("It opens at 7.", "Towels are free."), (table,)]


def test_a_gate_does_not_say_that_it_took_an_answer_which_it_refused():
    gate = tg.Gate({"metrics": ["terms:forbidden=zzz"], "accept": ["terms >= 1"]})
    with warnings.catch_warnings():
        warnings.filterwarnings("error", ".*was taken as the candidate")
        assert [one.decision for one in gate.decide([{"question": "q", "answer": "gold"}])] == ["undecided"]
